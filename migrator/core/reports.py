"""A report is the result of one check, which compares a session's recorded turns with their replay.

These models are stored and exported as JSON, and `schemas/replay-report.schema.json` is generated from them.
"""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from migrator.core.assurance import Assurance
from migrator.core.findings import Cause, Decider, Finding, Severity
from migrator.core.manifests import Manifest
from migrator.core.values import Frozen, JsonObject
from migrator.text import plural

Level = Literal["protocol", "system", "evaluation"]
"""How much of a check was live. `LEVELS` explains each."""
LEVELS: dict[Level, str] = {
    "protocol": "recorded model, recorded tools",
    "system": "live model, recorded tools, one trial",
    "evaluation": "live model, recorded tools, several trials",
}


class Verdict(StrEnum):
    """The result of one check."""

    PASS = "pass"
    """Nothing counts against the change. `Assurance` says how much that proves."""
    REVIEW = "review"
    """The score is above `review_above`, or there is a critical finding."""
    BLOCK = "block"
    """The score is above `block_above`."""
    INCONCLUSIVE = "inconclusive"
    """The check could not run, or could not judge every turn. This never counts as a pass."""


# Says how a replayed turn compares with the recorded one. It must have no docstring: pydantic would copy that into
# the schema in the judge's prompt, and the replies in existing stores and bundles are keyed by that prompt.
class Classification(StrEnum):
    IDENTICAL = "IDENTICAL"
    SEMANTICALLY_EQUIVALENT = "SEMANTICALLY_EQUIVALENT"
    MINOR_DIFFERENCE = "MINOR_DIFFERENCE"
    REGRESSION = "REGRESSION"
    CRITICAL_REGRESSION = "CRITICAL_REGRESSION"


_SHORT_LABELS = {
    Classification.IDENTICAL: "same",
    Classification.SEMANTICALLY_EQUIVALENT: "equiv",
    Classification.MINOR_DIFFERENCE: "minor",
    Classification.REGRESSION: "REGRESSION",
    Classification.CRITICAL_REGRESSION: "CRITICAL",
    None: "unjudged",
}


class SuspectRecord(Frozen):
    """The result of replaying one flagged turn again in pairs, under the new instructions and under the old."""

    turn_index: int | None = Field(
        description="Null for drift or a trend, which take pairs of whole sessions."
    )
    pairs: int
    new_worse: int = Field(description="Pairs in which only the draw under the new instructions was flagged.")
    old_worse: int
    stake: float
    outcome: Literal["confirmed", "chance", "inconclusive"]

    def __str__(self) -> str:
        place = f"turn {self.turn_index}" if self.turn_index else "whole session"
        counts = f"new was worse in {self.new_worse} of {plural(self.pairs, 'pair')}, old in {self.old_worse}"
        return f"{place}: {self.outcome}; {counts}"


class CallRecord(Frozen):
    """One tool call, as a report shows it."""

    name: str
    arguments: str
    state_changing: bool


class ToolComparison(Frozen):
    """The tool calls of one turn, in the recording and in the replay."""

    original_tool_calls: list[CallRecord]
    new_tool_calls: list[CallRecord]
    tool_regression_detected: bool
    tool_regression_details: str


class TurnComparison(Frozen):
    """One turn of the recording beside its replay, with the judgement on how they differ."""

    turn_index: int = Field(ge=1)
    user_input: str
    original_output: str
    new_output: str
    comparison_classification: Classification | None = Field(description="Null if it could not be judged.")
    decided_by: Decider | None
    difference_summary: str
    tool_call_comparison: ToolComparison
    state_drift_detected: bool
    state_drift_details: str
    less_certain: bool = Field(description="A stub stood in for a tool's result, in or before this turn.")
    chance: bool = Field(
        default=False, description="It was flagged, but replaying it in pairs did not confirm that."
    )

    @property
    def word(self) -> str:
        """Returns a one-word label for its classification."""
        if self.chance:
            return "chance"
        return _SHORT_LABELS[self.comparison_classification]


class Coverage(Frozen):
    """How many of a session's turns the check could judge."""

    turns: int = Field(description="Turns of the recording that have a reply.")
    judged: int


class Trials(Frozen):
    """The scores of a session that was replayed several times."""

    scores: list[float]
    control_scores: list[float] = Field(description="Of the same session under the old instructions.")
    mean_difference: float | None
    interval: tuple[float, float] | None = Field(description="95%, paired by trial. Null from one trial.")


class ProbeResult(Frozen):
    """The agent's reply to one of the runbook's probes, and whether it passed."""

    ask: str
    reply: str
    passed: bool | None = Field(description="Null if the probe got no whole answer.")
    detail: str


class Outcomes(Frozen):
    """Totals for the recording or for the replay, over the turns that were compared."""

    state_changing_calls: int
    refusals: int = Field(description="In the turns where the two sides differ.")
    seconds: float | None = Field(
        description="Null where it was not recorded. A real turn's includes its tools."
    )
    tokens: int | None
    cost: float | None


class Report(Frozen):
    """The result of checking one session: the verdict, the findings, and a comparison of each turn."""

    format: Literal[1] = 1
    session_id: str
    old_prompt_version: str
    new_prompt_version: str
    verdict: Verdict
    verdict_reason: str = Field(description="One sentence, free of conversation text.")
    assurance: Assurance | None = Field(
        default=None, description="What a pass means. Null for other verdicts."
    )
    overall_regression_score: float = Field(ge=0, le=1)
    cumulative_degradation_detected: bool
    state_drift_summary: str
    turn_comparisons: list[TurnComparison]
    regression_inventory: list[Finding]
    suspects: list[SuspectRecord] = []
    causes: list[Cause] = []
    judge: Decider
    level: Level
    coverage: Coverage
    warnings: list[str]
    trials: Trials | None = None
    probes: list[ProbeResult] = []
    original_outcomes: Outcomes
    new_outcomes: Outcomes
    model_calls: list[JsonObject] = Field(
        description="The calls of the replay that is shown, under OpenTelemetry's GenAI names."
    )
    manifest: Manifest

    @property
    def method(self) -> str:
        """Says at which level the session was checked, how many turns were judged, and by whom."""
        judged = "rules and the analyst" if self.judge == "analyst" else "rules alone"
        coverage = f"{self.coverage.judged} of {self.coverage.turns} turns judged"
        return f"{self.level} level ({LEVELS[self.level]}); {coverage}, by {judged}"

    @property
    def serious(self) -> list[Finding]:
        """Lists the findings that count against the change, worst first."""
        found = [finding for finding in self.regression_inventory if finding.is_serious]
        return sorted(found, key=lambda f: (f.expected, f.severity is not Severity.CRITICAL, f.turn_index))
