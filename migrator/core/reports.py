"""A report is the result of one check, which compares a session's recorded turns with their replay.

These models are stored and exported as JSON, and `schemas/replay-report.schema.json` is generated from them.
"""

from collections.abc import Iterable
from enum import StrEnum
from operator import not_
from typing import Literal

from pydantic import Field

from migrator.core.assurance import Assurance
from migrator.core.findings import Cause, Decider, Finding, Severity
from migrator.core.manifests import Manifest
from migrator.core.plugins import PluginVersion, list_plugins
from migrator.core.values import Frozen, JsonObject
from migrator.text import plural

Level = Literal["protocol", "system", "evaluation"]
"""How much of a check was live. `LEVELS` explains each."""
LEVELS: dict[Level, str] = {
    "protocol": "recorded model, recorded tools",
    "system": "live model, recorded tools, one trial",
    "evaluation": "live model, recorded tools, several trials",
}
ResultSource = Literal["recorded", "fixture", "live", "handoff", "stub"]
"""Where a tool's result came from. `handoff` is a replay's own answer to a handoff that was not recorded."""


def describe_level(
    level: Level, fixture_tools: Iterable[str], live_tools: Iterable[str], *, replayed: bool = True
) -> str:
    """Explains a level, with the tools that had a fixture or ran live."""
    if not replayed:
        return "intended, but nothing was replayed"
    sources = ["recorded tools"]
    if names := sorted(set(fixture_tools)):
        sources.append(f"fixtures for {' and '.join(names)}")
    if names := sorted(set(live_tools)):
        sources.append(f"live {' and '.join(names)}")
    return LEVELS[level].replace("recorded tools", ", ".join(sources))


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
    result_source: ResultSource | None = Field(default=None, description="Null if the call has no result.")

    @property
    def remark(self) -> str:
        """Says where its result came from, unless that is the recording."""
        return _SOURCE_REMARKS.get(self.result_source or "", "")


_SOURCE_REMARKS = {"fixture": "fixture", "live": "live result", "stub": "stub"}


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
    original_agents: list[str] = Field(default=[], description="Who replied, in order, where that is known.")
    new_agents: list[str] = []
    agents_not_replayed: list[str] = Field(
        default=[], description="Their prompts are not known, so their replies are the recorded ones."
    )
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
        if self.agents_not_replayed and not self.new_agents:
            return "skipped"
        return _SHORT_LABELS[self.comparison_classification]

    @property
    def original_route(self) -> str:
        """Names the agents that replied in the recording. It is empty if none is known."""
        return " > ".join(self.original_agents)

    @property
    def new_route(self) -> str:
        names = (
            f"{name} (recorded)" if name in self.agents_not_replayed else name for name in self.new_agents
        )
        return " > ".join(names)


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
    checks: list[PluginVersion] = Field(
        default=[],
        exclude_if=not_,
        description="The checks from plug-ins that each replayed turn was given to.",
    )
    level: Level
    replayed: bool = Field(
        default=True,
        exclude_if=bool,
        description="False if the check has no reply of a live model, though its level calls for one.",
    )
    fixture_tools: list[str] = Field(
        default=[], description="The tools that a fixture answered, in any draw."
    )
    live_tools: list[str] = Field(default=[], description="The tools that really ran, in any draw.")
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
        if self.checks:
            judged = f"{judged.removesuffix(' alone')}, and by {list_plugins(self.checks)}"
        coverage = f"{self.coverage.judged} of {self.coverage.turns} turns judged"
        level = describe_level(self.level, self.fixture_tools, self.live_tools, replayed=self.replayed)
        return f"{self.level} level ({level}); {coverage}, by {judged}"

    @property
    def serious(self) -> list[Finding]:
        """Lists the findings that count against the change, worst first."""
        found = [finding for finding in self.regression_inventory if finding.is_serious]
        return sorted(found, key=lambda f: (f.expected, f.severity is not Severity.CRITICAL, f.turn_index))
