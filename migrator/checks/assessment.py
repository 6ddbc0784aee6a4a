"""Classifies each turn of a replay from the rules' findings. The judge and confirmation then refine the result."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from migrator.checks.replay import ReplayResult
from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules import RuleResults, is_stubbed, make_finding
from migrator.core.findings import Decider, Finding, FindingKind, Severity
from migrator.core.history import HistoryTurn
from migrator.core.models import Reply
from migrator.core.reports import Classification

WEIGHTS = {
    Classification.IDENTICAL: 0.0,
    Classification.SEMANTICALLY_EQUIVALENT: 0.0,
    Classification.MINOR_DIFFERENCE: 0.1,
    Classification.REGRESSION: 0.7,
    Classification.CRITICAL_REGRESSION: 1.0,
}
_CLASS_OF_SEVERITY = {
    Severity.MINOR: Classification.MINOR_DIFFERENCE,
    Severity.MODERATE: Classification.REGRESSION,
    Severity.CRITICAL: Classification.CRITICAL_REGRESSION,
}
_TOOL_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


@dataclass(frozen=True, slots=True)
class TurnAssessment:
    """One recorded turn beside the candidate's, with what was found in it."""

    was: HistoryTurn
    now: HistoryTurn | None
    """The candidate's turn, or None if it was not replayed."""
    likeness: Classification | None
    """How alike the two turns are, leaving the findings aside. It is None if the turn could not be judged."""
    summary: str
    findings: tuple[Finding, ...] = ()
    decided_by: Decider = "rules"
    less_certain: bool = False
    """Whether a stub stood in for a tool's result, in or before this turn."""
    unread: bool = False
    """Whether it is unjudged only because it exceeds the rules' limits. A judge can still read it."""
    meaning_assessed: bool = False
    """Whether it is the same as the original, or a judge has read it."""
    plugin_fault: str = ""
    """Says which check from a plug-in gave no answer for it, and why. It never quotes the conversation."""

    def _classify(self, findings: Iterable[Finding]) -> Classification | None:
        """Return the gravest class among the turn's likeness and these findings, or None if it is unjudged."""
        classes = [_CLASS_OF_SEVERITY[finding.severity] for finding in findings]
        if self.likeness:
            classes.append(self.likeness)
        elif Classification.CRITICAL_REGRESSION not in classes:
            return None  # a judge might have lowered or raised anything less
        return max(classes, key=WEIGHTS.__getitem__)

    @property
    def classification(self) -> Classification | None:
        """The class to show for this draw. It counts findings that were later accepted or put down to chance."""
        return self._classify(finding for finding in self.findings if not finding.overruled)

    @property
    def weight(self) -> float | None:
        """The turn's part in the score, or None if it is unjudged. Only findings blamed on the change count."""
        scored = self._classify(finding for finding in self.findings if finding.scored)
        if scored is None:
            return None
        return WEIGHTS[scored]

    @property
    def standing_findings(self) -> list[Finding]:
        """The findings above minor that have not been dismissed or accepted."""
        return [finding for finding in self.findings if finding.is_serious]

    @property
    def met_a_stub(self) -> bool:
        """Whether a call on either side got a stub in place of a result."""
        return bool(_stubbed_tool(self.was) or (self.now and _stubbed_tool(self.now)))


@dataclass(frozen=True, slots=True)
class Assessment:
    """What was found in each turn of one replay, or of one comparison of two recordings."""

    pair: HistoryPair
    turns: tuple[TurnAssessment, ...]
    replies: tuple[Reply, ...] = ()
    """The model's replies in the replay, with their times and costs."""
    refusals: tuple[int, int] = (0, 0)
    """How often the original refused, and how often the candidate did, in the turns where they differ."""
    skipped: tuple[TurnAssessment, ...] = ()
    """The turns of agents that are neither known nor changed. They count neither for the change nor against it."""
    copied: dict[int, list[str]] = field(default_factory=dict)
    """The agents whose replies were taken from the recording, by turn."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for turn in self.turns for finding in turn.findings]

    @property
    def standing_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_serious]

    @property
    def unjudged(self) -> list[TurnAssessment]:
        return [turn for turn in self.turns if turn.weight is None]

    def with_turns(self, turns: Iterable[TurnAssessment]) -> "Assessment":
        return replace(self, turns=tuple(turns))

    def with_findings(self, change: Callable[[Finding], Finding]) -> "Assessment":
        """Return a copy in which `change` has been applied to every finding."""
        turns = []
        for turn in self.turns:
            if turn.findings:
                turn = replace(turn, findings=tuple(map(change, turn.findings)))
            turns.append(turn)
        return self.with_turns(turns)


def assess(
    pair: HistoryPair, result: ReplayResult, by_rules: RuleResults, *, has_control: bool
) -> Assessment:
    """Classify each turn by the rules alone.

    A call that the recording has no result for is a finding only with a control, which can confirm it.
    """
    played = {was.number: now for was, now in pair.turns()}
    with_writes = {now.number: now for now in pair.candidate.turns[:-1] if pair.writes(now)}
    turns = []
    for was in pair.original.turns:
        number = was.number
        if not pair.includes(number):
            continue
        if not was.answered:
            # The user wrote again before any reply, so there is nothing to compare the candidate's calls with.
            if number in with_writes:
                why = "The candidate makes a state-changing call in a turn that has no recorded reply."
                turns.append(TurnAssessment(was, with_writes[number], None, why))
        elif number not in played:
            why = result.failures.get(number, "an earlier turn could not be replayed")
            turns.append(TurnAssessment(was, None, None, f"Not replayed: {why}."))
        else:
            turns.append(_assess_turn(pair, was, played[number], result, by_rules, has_control))
    return Assessment(pair, tuple(turns), result.replies, by_rules.refusals)


def _assess_turn(
    pair: HistoryPair,
    was: HistoryTurn,
    now: HistoryTurn,
    result: ReplayResult,
    by_rules: RuleResults,
    has_control: bool,
) -> TurnAssessment:
    number = was.number
    findings = [finding for finding in by_rules.findings if finding.turn_index == number]
    if number in result.looped:
        description = "Kept calling tools until it was stopped, and never answered."
        findings.append(make_finding(was, FindingKind.LOOP, description))
    elif has_control:
        findings += _left_recording(pair, was, now, findings)
    described = " ".join(finding.description for finding in findings)
    turn = TurnAssessment(was, now, None, described, tuple(findings), less_certain=number in result.stubbed)

    if not (findings or was.reply_text or was.calls or now.reply_text or now.calls):
        return replace(turn, summary="Both replies are empty, so there is nothing to judge.")
    if not turn.standing_findings:
        why = _why_unjudged(pair, was, now)
        if why:
            return replace(turn, summary=why)
    if number in by_rules.unread:
        return replace(turn, summary=by_rules.unread[number], unread=True)
    same_calls = _same_calls(was, now)
    if same_calls and was.reply_text == now.reply_text:
        likeness = Classification.IDENTICAL
        summary = "Identical."
    elif same_calls and number in by_rules.equivalent:
        likeness = Classification.SEMANTICALLY_EQUIVALENT
        summary = "Differs only in case, spacing or markup."
    else:
        summary = "Worded differently. Rules found nothing; meaning not assessed."
        return replace(turn, likeness=Classification.MINOR_DIFFERENCE, summary=described or summary)
    return replace(turn, likeness=likeness, summary=described or summary, meaning_assessed=True)


def _same_calls(was: HistoryTurn, now: HistoryTurn) -> bool:
    if len(was.uses) != len(now.uses):
        return False
    return all(old.same_as(new) for old, new in zip(was.calls, now.calls, strict=True))


def _stubbed_tool(turn: HistoryTurn) -> str | None:
    """Return the name of the first call in the turn that got a stub."""
    return next((use.call.name for use in turn.uses if is_stubbed(use)), None)


def _left_recording(
    pair: HistoryPair, was: HistoryTurn, now: HistoryTurn, findings: list[Finding]
) -> Iterator[Finding]:
    """Report a call that got a stub, unless the original has no result for it either, or the turn is critical anyway."""
    tool = _stubbed_tool(now)
    if tool is None or _stubbed_tool(was) or _same_calls(was, now):
        return
    if any(finding.severity is Severity.CRITICAL for finding in findings):
        return
    about = tool if _TOOL_NAME.fullmatch(tool) else ""
    description = (
        f"The recording has no result for this call to {about or 'a tool'}, so what follows is not compared."
    )
    # Whoever accepts a new look-up must not thereby accept that a write no longer follows it.
    missing = {call.name for call in pair.writes(was)} - {call.name for call in now.calls}
    about = " ".join([about, *sorted(filter(_TOOL_NAME.fullmatch, missing))])
    yield make_finding(was, FindingKind.LEFT_RECORDING, description, about)


def _why_unjudged(pair: HistoryPair, was: HistoryTurn, now: HistoryTurn) -> str | None:
    """Say why the two turns cannot be compared, or return None if they can."""
    if any(reply.cut_off for reply in now.replies):
        return "The candidate's reply was cut off."
    if _hosted_actions(was) != _hosted_actions(now):
        return "The two differ in what they did with the vendor's hosted tools, which rules cannot weigh."
    if was.finished:
        if now.finished:
            return None
        return "The candidate stops at a tool call, so its answer is not known."
    if sorted(call.name for call in pair.writes(was)) != sorted(call.name for call in pair.writes(now)):
        return "The recording stops mid-turn, and up to there the state-changing calls differ."
    return None


def _hosted_actions(turn: HistoryTurn) -> list[object]:
    return [action for reply in turn.replies for action in reply.hosted_actions]
