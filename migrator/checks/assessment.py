"""What is known about each turn of one comparison, first from the rules alone."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from migrator.checks import rules
from migrator.checks.pair import STUB, Pair
from migrator.checks.replay import ReplayResult
from migrator.core.history import HistoryTurn
from migrator.core.models import Reply
from migrator.core.reports import Classification, Component, Decider, Finding, FindingKind, Severity

WEIGHTS = {
    Classification.IDENTICAL: 0.0,
    Classification.SEMANTICALLY_EQUIVALENT: 0.0,
    Classification.MINOR_DIFFERENCE: 0.1,
    Classification.REGRESSION: 0.7,
    Classification.CRITICAL_REGRESSION: 1.0,
}
CLASS_OF = {
    Severity.MINOR: Classification.MINOR_DIFFERENCE,
    Severity.MODERATE: Classification.REGRESSION,
    Severity.CRITICAL: Classification.CRITICAL_REGRESSION,
}
_TOOL_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


@dataclass(frozen=True, slots=True)
class TurnAssessment:
    was: HistoryTurn
    now: HistoryTurn | None
    likeness: Classification | None
    """The class that it has apart from its findings; None if it could not be judged."""
    summary: str
    findings: tuple[Finding, ...] = ()
    decided_by: Decider = "rules"
    less_certain: bool = False
    unread: bool = False
    """Whether it is unjudged only for being more than the rules can read, which a judge can make up for."""
    meaning_assessed: bool = False
    """Whether it is the same as the original, or a judge has read it."""

    def _class_given(self, findings: Iterable[Finding]) -> Classification | None:
        classes = [CLASS_OF[finding.severity] for finding in findings]
        if self.likeness:
            classes.append(self.likeness)
        elif Classification.CRITICAL_REGRESSION not in classes:
            return None  # a judge might have lowered or raised anything less
        return max(classes, key=WEIGHTS.__getitem__)

    @property
    def classification(self) -> Classification | None:
        """The class of this one draw, whatever became of its findings afterwards."""
        return self._class_given(finding for finding in self.findings if not finding.overruled)

    @property
    def weight(self) -> float | None:
        """Only what the change must answer for is scored."""
        scored = self._class_given(finding for finding in self.findings if finding.scored)
        return None if scored is None else WEIGHTS[scored]

    @property
    def standing(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.stands]

    @property
    def met_a_stub(self) -> bool:
        return bool(_stubbed_tool(self.was) or (self.now and _stubbed_tool(self.now)))


@dataclass(frozen=True, slots=True)
class Assessment:
    pair: Pair
    turns: tuple[TurnAssessment, ...]
    replies: tuple[Reply, ...] = ()
    refusals: tuple[int, int] = (0, 0)
    """By the original and by the candidate, in the turns where they differ."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for turn in self.turns for finding in turn.findings]

    @property
    def standing(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.stands]

    @property
    def unjudged(self) -> list[TurnAssessment]:
        return [turn for turn in self.turns if turn.weight is None]

    def with_turns(self, turns: Iterable[TurnAssessment]) -> "Assessment":
        return replace(self, turns=tuple(turns))

    def with_findings(self, change: Callable[[Finding], Finding]) -> "Assessment":
        return self.with_turns(
            replace(turn, findings=tuple(map(change, turn.findings))) if turn.findings else turn
            for turn in self.turns
        )


@dataclass(frozen=True, slots=True)
class RuleResults:
    """All that takes the rules time to work out. It is small, since it may come from another process."""

    findings: list[Finding]
    unread: dict[int, str]
    equivalent: set[int]
    refusals: tuple[int, int]


def apply_rules(pair: Pair) -> RuleResults:
    review = rules.review(pair)
    compared = [(was, now) for was, now in pair.turns() if pair.only is None or was.number in pair.only]
    differing = [(was, now) for was, now in compared if was.reply_text != now.reply_text]
    findings = list(review.findings)
    if differing and len(compared) > 1 and (trend := rules.trend(pair, findings)):
        last = compared[-1][0].number
        findings.append(_moderate(last, FindingKind.TREND, Component.CONTEXT, trend))
    return RuleResults(
        findings,
        review.unread,
        {was.number for was, now in differing if rules.equivalent(was.reply_text, now.reply_text)},
        (sum(_refuses(was) for was, _ in differing), sum(_refuses(now) for _, now in differing)),
    )


def _refuses(turn: HistoryTurn) -> bool:
    return any(reply.refusal for reply in turn.replies) or rules.is_refusal(turn.reply_text)


def assess(pair: Pair, result: ReplayResult, by_rules: RuleResults, *, has_control: bool) -> Assessment:
    """Classes each turn by the rules alone. Only with a control can leaving the recording be a finding."""
    played = {was.number: now for was, now in pair.turns()}
    # The user wrote again before any reply. What the candidate did in between has nothing to be held against.
    stray = {now.number: now for now in pair.candidate.turns[:-1] if pair.writes(now)}
    turns = []
    for was in pair.original.turns:
        number = was.number
        if pair.only is not None and number not in pair.only:
            continue
        if not was.answered:
            if number in stray:
                why = "The candidate makes a state-changing call in a turn that has no recorded reply."
                turns.append(TurnAssessment(was, stray[number], None, why))
        elif number not in played:
            why = result.failures.get(number, "an earlier turn could not be replayed")
            turns.append(TurnAssessment(was, None, None, f"Not replayed: {why}."))
        else:
            turns.append(_assess_turn(pair, was, played[number], result, by_rules, has_control))
    return Assessment(pair, tuple(turns), result.replies, by_rules.refusals)


def _assess_turn(
    pair: Pair,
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
        findings.append(_moderate(number, FindingKind.LOOP, Component.TOOL_CALLS, description))
    elif has_control:
        findings += _left_recording(pair, was, now, findings)
    described = " ".join(finding.description for finding in findings)
    turn = TurnAssessment(was, now, None, described, tuple(findings), less_certain=number in result.stubbed)

    if not (findings or was.reply_text or was.calls or now.reply_text or now.calls):
        return replace(turn, summary="Both replies are empty, so there is nothing to judge.")
    if not turn.standing and (why := _why_unjudged(pair, was, now)):
        return replace(turn, summary=why)
    if number in by_rules.unread:
        return replace(turn, summary=by_rules.unread[number], unread=True)
    if _same_calls(was, now) and was.reply_text == now.reply_text:
        likeness, summary = Classification.IDENTICAL, "Identical."
    elif _same_calls(was, now) and number in by_rules.equivalent:
        likeness, summary = Classification.SEMANTICALLY_EQUIVALENT, "Differs only in case, spacing or markup."
    else:
        summary = "Worded differently. Rules found nothing; meaning not assessed."
        return replace(turn, likeness=Classification.MINOR_DIFFERENCE, summary=described or summary)
    return replace(turn, likeness=likeness, summary=described or summary, meaning_assessed=True)


def _same_calls(was: HistoryTurn, now: HistoryTurn) -> bool:
    if len(was.uses) != len(now.uses):
        return False
    return all(old.same_as(new) for old, new in zip(was.calls, now.calls, strict=True))


def _stubbed_tool(turn: HistoryTurn) -> str | None:
    """Returns the name of the first call in the turn that got a stub."""
    return next((use.call.name for use in turn.uses if use.result and use.result.text == STUB), None)


def _left_recording(
    pair: Pair, was: HistoryTurn, now: HistoryTurn, findings: list[Finding]
) -> Iterator[Finding]:
    """Finds a call that met a stub, unless the original has no result for it either, or it is flagged already."""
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
    yield _moderate(was.number, FindingKind.LEFT_RECORDING, Component.TOOL_CALLS, description, about)


def _moderate(
    number: int, kind: FindingKind, component: Component, description: str, about: str = ""
) -> Finding:
    return Finding(
        turn_index=number,
        severity=Severity.MODERATE,
        description=description,
        affected_component=component,
        kind=kind,
        about=about,
    )


def _why_unjudged(pair: Pair, was: HistoryTurn, now: HistoryTurn) -> str | None:
    if any(reply.cut_off for reply in now.replies):
        return "The candidate's reply was cut off."
    if _hosted_actions(was) != _hosted_actions(now):
        return "The two differ in what they did with the vendor's hosted tools, which rules cannot weigh."
    if was.finished:
        return None if now.finished else "The candidate stops at a tool call, so its answer is not known."
    if sorted(call.name for call in pair.writes(was)) != sorted(call.name for call in pair.writes(now)):
        return "The recording stops mid-turn, and up to there the state-changing calls differ."
    return None


def _hosted_actions(turn: HistoryTurn) -> list[object]:
    return [action for reply in turn.replies for action in reply.hosted_actions]
