"""A plan says what a run would do. It is worked out before anything is written."""

from dataclasses import dataclass, field
from typing import Literal

from migrator.core.instructions import Instructions
from migrator.core.migration import Migration
from migrator.core.session_filter import LeftOut


@dataclass(frozen=True, slots=True)
class PreflightWarning:
    """Something that could go wrong if one session moved, found without calling a model."""

    session_id: str
    kind: Literal[
        "unfilled_slot",
        "removed_tool",
        "pending_call",
        "signed_thinking",
        "broken_history",
        "paired_by_order",
        "stored_prompt",
        "partial_copy",
        "unreadable",
        "unhooked",
    ]
    detail: str


@dataclass(frozen=True, slots=True)
class CohortMember:
    """One session of a cohort, with the digest of the instructions that it is on now."""

    id: str
    digest: str
    turns: int


@dataclass(frozen=True, slots=True)
class Cohort:
    """The sessions that a run would move, with counts of those that it would leave alone."""

    surveyed_at: float
    members: list[CohortMember]
    """The sessions, in the order in which they move."""
    changes: dict[str, tuple[Instructions, Instructions]]
    """The old and new instructions, by each digest that a member or the target's default moves from."""
    default_moves: bool
    """Whether the change also applies to the default that new sessions get."""
    unpinned: list[str]
    """The ids of the sessions that have no pin yet. They count as being on the default."""
    on_other_instructions: int
    """How many sessions are on instructions that match neither `from` nor `to`."""
    already_there: int
    """How many sessions are on the new instructions already."""
    dormant: int
    """How many sessions are left out because they were not active within `active_within`."""
    unhooked: dict[str, int]
    """How many turns did not go through the hook, by session, in the whole target."""
    handovers: dict[str, int] = field(default_factory=dict)
    """The handover notes that members have from earlier runs, each with how many have it, commonest first."""
    left_out: dict[LeftOut, list[str]] = field(default_factory=dict)
    """The ids of the sessions on `from` that the runbook's `ids`, `where` or `exclude` keeps out, by reason."""
    missing_ids: list[str] = field(default_factory=list)
    """The runbook's `ids` that the target does not have."""
    lacking: dict[str, int] = field(default_factory=dict)
    """How many members do not have it, for each attribute in `exclude` that some lack."""
    attribute_values: dict[str, set[str]] = field(default_factory=dict)
    """The values that the target's sessions have, for each attribute that the runbook names."""
    sessions_on: dict[str, int] = field(default_factory=dict)
    """How many sessions are on each digest in use. The default's is among them, even with none."""
    from_indexes: dict[str, list[int]] = field(default_factory=dict)
    """The positions in `from` of the files that it matches, for each digest in use that matches any."""


@dataclass(frozen=True, slots=True)
class NearMiss:
    """The instructions in use that are nearest to a file in `from` which matches none."""

    digest: str
    sessions: int
    diff: list[str]
    """A few lines of the diff from the file to these instructions."""
    only_spacing: bool
    """Whether the prompts differ in nothing but spaces and line breaks, which a diff hardly shows."""


@dataclass(frozen=True, slots=True)
class FromFile:
    """One file in a runbook's `from`, with how many sessions are on it and how many of those are in the cohort."""

    file: str
    sessions: int
    members: int
    nearest: NearMiss | None


@dataclass(frozen=True, slots=True)
class Estimate:
    """The model calls, tokens and cost that a run would take if its change is harmless.

    It leaves out second tries at a malformed summary.
    """

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """None unless every model that is used has prices."""
    confirming_calls: int = 0
    """How many of the calls are for confirming suspects. The real number depends on how much the model varies."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Everything that `migrator plan` shows: the cohort, its waves, the risks and the cost."""

    migration: Migration
    production: bool
    cohort: Cohort
    sizes: dict[int, int]
    """The number of sessions in each rehearsal and wave, by the index of its step."""
    concerns: list[PreflightWarning]
    estimate: Estimate
    notes: list[str]
    """Warnings that do not keep the run from starting."""
    obstacles: list[str]
    """Problems that must be fixed before the run can start."""
    refused: bool = False
    """Whether an obstacle is that the change would not be made as written, or lacks the staging pass that it requires."""
    first_default: Instructions | None = None
    """The instructions that the run first makes the default, if the target has none for `switch_default` to switch."""
    origins: list[FromFile] = field(default_factory=list)

    @property
    def is_clear(self) -> bool:
        """Whether there is nothing to warn of, so that a plan may say that it found nothing."""
        has_near_miss = any(origin.nearest for origin in self.origins)
        return not (self.concerns or self.notes or self.obstacles or has_near_miss)
