"""Defines the parts of a runbook that say how sessions are checked: `snapshot`, `replay` and `probes`."""

from typing import Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from migrator.core.assurance import ENOUGH_CLEAN_SESSIONS
from migrator.core.findings import Decider
from migrator.core.quantities import Percent, Sample, Share
from migrator.core.runbook_fields import Count, NonBlankText, Score, as_text_list
from migrator.core.values import Frozen


class SnapshotPolicy(Frozen):
    """The completeness scores below which an analyst's summary goes to review, or halts the run."""

    review_below: Score = 0.8
    halt_below: Score = 0.6

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.halt_below > self.review_below:
            raise ValueError(
                f"`halt_below` ({self.halt_below:g}) must be at most `review_below` ({self.review_below:g})"
            )
        return self


class ReplayPolicy(Frozen):
    """How sessions are replayed, and the regression scores above which they go to review or are blocked."""

    sample: Sample = Field(
        default=Share("100"), description="The share of moved sessions to replay, or `auto`."
    )
    trials: Count = Field(default=1, le=50)
    review_above: Score = 0.3
    block_above: Score = 0.6
    inconclusive_above: Percent = Field(
        default=Share("20"), description="The run holds if more of a step's checks are inconclusive."
    )
    judge: Decider | None = Field(default=None, description="By default the analyst, if there is one.")
    history: Literal["replayed", "recorded"] = "replayed"
    vary_prompt: bool = Field(
        default=True,
        description="When confirming a suspect, end each prompt with a random line, so that replies vary.",
    )

    @property
    def samples_any(self) -> bool:
        """Whether any moved session is replayed, which is so unless `sample` is 0%."""
        return not isinstance(self.sample, Share) or bool(self.sample.fraction)

    def sample_of(self, total: int) -> int:
        """Returns how many of `total` sessions to replay, when all of them are known in advance."""
        if isinstance(self.sample, Share):
            return self.sample.of(total)
        return min(total, ENOUGH_CLEAN_SESSIONS)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.review_above > self.block_above:
            raise ValueError(
                f"`review_above` ({self.review_above:g}) must be at most `block_above` ({self.block_above:g})"
            )
        return self


class Probe(Frozen):
    """A question to ask in a replay, with text that the reply must or must not contain."""

    ask: NonBlankText
    includes: list[NonBlankText] = []
    excludes: list[NonBlankText] = []
    agent: NonBlankText | None = Field(
        default=None,
        exclude_if=lambda agent: agent is None,
        description="The agent to ask. By default, the one that would get the session's next turn.",
    )

    _texts = field_validator("includes", "excludes", mode="before")(as_text_list)

    @model_validator(mode="after")
    def _check_can_fail(self) -> Self:
        if not self.includes and not self.excludes:
            raise ValueError("a probe needs `includes` or `excludes`, or it could never fail")
        return self
