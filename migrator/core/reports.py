"""The outcome of comparing a session's recording with its replay."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from migrator.core.assurance import Assurance
from migrator.core.manifests import Manifest
from migrator.core.values import Frozen, JsonObject
from migrator.text import plural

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
    accepted: bool = Field(default=False, description="Its cause was accepted, so it is not scored.")
    overruled: bool = Field(default=False, description="The judge found no fault in it, so it is not scored.")
    confirmation: Literal["confirmed", "chance"] | None = Field(
        default=None, description="Null where no pairs were drawn, as in `compare`. Chance is not scored."
    )
    cause: str | None = Field(default=None, description="The id of its cause, if it stands or was accepted.")
    shared_by_control: bool = Field(
        default=False,
        description="The old instructions fail alike. Only reports from before `suspects` set it.",
    )

    @property
    def dismissed(self) -> bool:
        """Whether it turned out not to be the change's doing, or no fault at all."""
        return self.overruled or self.confirmation == "chance" or self.shared_by_control

    @property
    def scored(self) -> bool:
        return not (self.dismissed or self.expected or self.accepted)

    @property
    def stands(self) -> bool:
        """Whether the change must answer for it. A critical finding stands even if it was intended."""
        if self.dismissed or self.accepted or self.severity is Severity.MINOR:
            return False
        return self.severity is Severity.CRITICAL or not self.expected

    @property
    def remarks(self) -> list[str]:
        """What became of it, in words to show beside its severity."""
        marks = {
            "expected": self.expected,
            "accepted": self.accepted,
            "overruled by the judge": self.overruled,
            "confirmed": self.confirmation == "confirmed",
            "chance": self.confirmation == "chance",
            "the old instructions do it too": self.shared_by_control,
        }
        return [mark for mark, applies in marks.items() if applies]


class Cause(Frozen):
    id: str = Field(description="The same for the same cause in any run, so a runbook can accept it.")
    summary: str = Field(description="It never quotes a conversation.")
    firm: bool = Field(description="Whether it is a critical finding, for which a session is rolled back.")
    explained_by: Literal["diff", "expect"] | None = None

    @property
    def explanation(self) -> str:
        """Says what in the change accounts for it, if anything does."""
        return _EXPLANATIONS.get(self.explained_by or "", "")


_EXPLANATIONS = {"diff": "The change to the instructions mentions it.", "expect": "`expect` mentions it."}


class SuspectRecord(Frozen):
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
    chance: bool = Field(default=False, description="It was flagged, and fresh pairs did not bear that out.")

    @property
    def word(self) -> str:
        """The class, short enough for a strip of turns."""
        return "chance" if self.chance else _WORDS[self.comparison_classification]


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
        found = [finding for finding in self.regression_inventory if finding.stands]
        return sorted(found, key=lambda f: (f.expected, f.severity is not Severity.CRITICAL, f.turn_index))
