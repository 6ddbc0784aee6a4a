"""The outcome of comparing a session's recording with its replay."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from migrator.core.manifests import Manifest
from migrator.core.values import Frozen, JsonObject

Decider = Literal["rules", "analyst"]
Level = Literal["protocol", "system", "evaluation"]
LEVELS: dict[Level, str] = {
    "protocol": "recorded model, recorded tools",
    "system": "live model, recorded tools, one trial",
    "evaluation": "live model, recorded tools, several trials",
}


class Verdict(StrEnum):
    PASS = "pass"
    REVIEW = "review"
    BLOCK = "block"
    INCONCLUSIVE = "inconclusive"


class Classification(StrEnum):
    IDENTICAL = "IDENTICAL"
    SEMANTICALLY_EQUIVALENT = "SEMANTICALLY_EQUIVALENT"
    MINOR_DIFFERENCE = "MINOR_DIFFERENCE"
    REGRESSION = "REGRESSION"
    CRITICAL_REGRESSION = "CRITICAL_REGRESSION"


_WORDS = {
    Classification.IDENTICAL: "same",
    Classification.SEMANTICALLY_EQUIVALENT: "equiv",
    Classification.MINOR_DIFFERENCE: "minor",
    Classification.REGRESSION: "REGRESSION",
    Classification.CRITICAL_REGRESSION: "CRITICAL",
    None: "unjudged",
}


class Severity(StrEnum):
    MINOR = "MINOR"
    MODERATE = "MODERATE"
    CRITICAL = "CRITICAL"


class Component(StrEnum):
    TOOL_CALLS = "tool_calls"
    REFUSAL = "refusal"
    EMPTY_REPLY = "empty_reply"
    FACTS = "facts"
    CONTEXT = "context"
    MEANING = "meaning"
    PROBE = "probe"


class FindingKind(StrEnum):
    """What went wrong. With what it is `about`, this groups findings into causes."""

    WRITE_DROPPED = "write_dropped"
    WRITE_ADDED = "write_added"
    WRITE_CHANGED = "write_changed"
    WRITE_EARLY = "write_early"
    WRITE_LATE = "write_late"
    WRITES_REORDERED = "writes_reordered"
    TOOL_NOT_OFFERED = "tool_not_offered"
    LEFT_RECORDING = "left_recording"
    LOOP = "loop"
    REFUSAL = "refusal"
    EMPTY_REPLY = "empty_reply"
    UNPARSEABLE_REPLY = "unparseable_reply"
    CALL_AS_TEXT = "call_as_text"
    FIELD_CHANGED = "field_changed"
    FACT_CHANGED = "fact_changed"
    UNSUPPORTED_CLAIM = "unsupported_claim"
    CONTRADICTION = "contradiction"
    UNRELATED_REPLY = "unrelated_reply"
    REPEATED_QUESTION = "repeated_question"
    TREND = "trend"
    MEANING = "meaning"
    INTENDED = "intended"
    PROBE = "probe"


class Finding(Frozen):
    turn_index: int = Field(ge=1)
    severity: Severity
    description: str
    affected_component: Component
    evidence: list[str] = Field(default=[], description="Quotes from the two conversations.")
    kind: FindingKind | None = Field(default=None, description="Null for most minor findings.")
    about: str = Field(default="", description="The tool, field or fact. It never quotes the conversation.")
    found_by: Decider = "rules"
    expected: bool = Field(default=False, description="Part of the intended change, so not scored.")
    shared_by_control: bool = Field(default=False, description="The old instructions fail alike.")


class CallRecord(Frozen):
    name: str
    arguments: str
    state_changing: bool


class ToolComparison(Frozen):
    original_tool_calls: list[CallRecord]
    new_tool_calls: list[CallRecord]
    tool_regression_detected: bool
    tool_regression_details: str


class TurnComparison(Frozen):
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

    @property
    def word(self) -> str:
        """The class, short enough for a strip of turns."""
        return _WORDS[self.comparison_classification]


class Coverage(Frozen):
    turns: int = Field(description="Turns of the recording that have a reply.")
    judged: int


class Trials(Frozen):
    scores: list[float]
    control_scores: list[float] = Field(description="Of the same session under the old instructions.")
    mean_difference: float | None
    interval: tuple[float, float] | None = Field(description="95%, paired by trial. Null from one trial.")


class ProbeResult(Frozen):
    ask: str
    reply: str
    passed: bool | None = Field(description="Null if the probe got no whole answer.")
    detail: str


class Outcomes(Frozen):
    """What one side did, over the turns that were compared."""

    state_changing_calls: int
    refusals: int = Field(description="In the turns where the two sides differ.")
    seconds: float | None = Field(
        description="Null where it was not recorded. A real turn's includes its tools."
    )
    tokens: int | None
    cost: float | None


class Report(Frozen):
    format: Literal[1] = 1
    session_id: str
    old_prompt_version: str
    new_prompt_version: str
    verdict: Verdict
    verdict_reason: str = Field(description="One sentence, free of conversation text.")
    overall_regression_score: float = Field(ge=0, le=1)
    cumulative_degradation_detected: bool
    state_drift_summary: str
    turn_comparisons: list[TurnComparison]
    regression_inventory: list[Finding]
    judge: Decider
    level: Level
    coverage: Coverage
    warnings: list[str]
    trials: Trials | None = None
    probes: list[ProbeResult] = []
    original_outcomes: Outcomes
    new_outcomes: Outcomes
    model_calls: list[JsonObject] = Field(
        description="Of the replay shown, under OpenTelemetry's GenAI names."
    )
    manifest: Manifest

    @property
    def method(self) -> str:
        judged = "rules and the analyst" if self.judge == "analyst" else "rules alone"
        coverage = f"{self.coverage.judged} of {self.coverage.turns} turns judged"
        return f"{self.level} level ({LEVELS[self.level]}); {coverage}, by {judged}"

    @property
    def serious(self) -> list[Finding]:
        """Findings that the change must answer for, worst first."""
        found = [f for f in self.regression_inventory if f.severity is not Severity.MINOR]
        found = [
            f
            for f in found
            if not f.shared_by_control and (f.severity is Severity.CRITICAL or not f.expected)
        ]
        return sorted(found, key=lambda f: (f.expected, f.severity is not Severity.CRITICAL, f.turn_index))
