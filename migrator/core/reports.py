"""A report is the result of one check, which compares a session's recorded turns with their replay.

These models are stored and exported as JSON, and `schemas/replay-report.schema.json` is generated from them.
"""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from migrator.core.assurance import Assurance
from migrator.core.manifests import Manifest
from migrator.core.values import Frozen, JsonObject
from migrator.text import plural

Decider = Literal["rules", "analyst"]
"""Who judged a turn or made a finding: the built-in rules, or the analyst model."""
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


class Severity(StrEnum):
    """How bad a finding is. A minor finding never becomes a cause."""

    MINOR = "MINOR"
    MODERATE = "MODERATE"
    CRITICAL = "CRITICAL"


class Component(StrEnum):
    """The part of the agent's behaviour that a finding is about."""

    TOOL_CALLS = "tool_calls"
    REFUSAL = "refusal"
    EMPTY_REPLY = "empty_reply"
    FACTS = "facts"
    CONTEXT = "context"
    MEANING = "meaning"
    PROBE = "probe"


class FindingKind(StrEnum):
    """What went wrong. Findings with the same kind and `about` share a cause. A write is a state-changing tool call."""

    WRITE_DROPPED = "write_dropped"
    WRITE_ADDED = "write_added"
    WRITE_CHANGED = "write_changed"
    WRITE_EARLY = "write_early"
    WRITE_LATE = "write_late"
    WRITES_REORDERED = "writes_reordered"
    TOOL_NOT_OFFERED = "tool_not_offered"
    LEFT_RECORDING = "left_recording"
    """The agent made a call that the recording has no result for, so what follows cannot be compared."""
    LOOP = "loop"
    """The agent kept calling tools, and never answered."""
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
    """The replies get worse as the session goes on."""
    MEANING = "meaning"
    """The judge found the reply worse."""
    INTENDED = "intended"
    """The judge found a change that was intended, but is critical."""
    PROBE = "probe"


class Finding(Frozen):
    """One problem that a check found in one turn."""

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
    cause: str | None = Field(
        default=None, description="The id of its cause, if it counts against the change or was accepted."
    )
    shared_by_control: bool = Field(
        default=False,
        description="The old instructions fail in the same way. Only old reports, without `suspects`, set it.",
    )

    @property
    def dismissed(self) -> bool:
        """Whether it turned out to be no fault at all, or not to be caused by the change."""
        return self.overruled or self.confirmation == "chance" or self.shared_by_control

    @property
    def scored(self) -> bool:
        """Whether it adds to the regression score."""
        return not (self.dismissed or self.expected or self.accepted)

    @property
    def stands(self) -> bool:
        """Whether it counts against the change. A critical finding does so even if it was intended."""
        if self.dismissed or self.accepted or self.severity is Severity.MINOR:
            return False
        return self.severity is Severity.CRITICAL or not self.expected

    @property
    def remarks(self) -> list[str]:
        """Lists what became of the finding, in words to show beside its severity."""
        remarks = {
            "expected": self.expected,
            "accepted": self.accepted,
            "overruled by the judge": self.overruled,
            "confirmed": self.confirmation == "confirmed",
            "chance": self.confirmation == "chance",
            "the old instructions do it too": self.shared_by_control,
        }
        return [remark for remark, applies in remarks.items() if applies]


class Cause(Frozen):
    """A group of confirmed findings of one kind about one thing, such as a tool that is no longer called."""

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
        found = [finding for finding in self.regression_inventory if finding.stands]
        return sorted(found, key=lambda f: (f.expected, f.severity is not Severity.CRITICAL, f.turn_index))
