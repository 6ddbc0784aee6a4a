"""What is known about each turn of one comparison, and the score that it adds up to."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from migrator.checks import rules
from migrator.checks.pair import Pair
from migrator.checks.replay import Take
from migrator.core.history import Turn
from migrator.core.models import Reply
from migrator.core.reports import Classification, Component, Decider, Finding, Severity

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


@dataclass(frozen=True, slots=True)
class TurnAssessment:
    was: Turn
    now: Turn | None
    likeness: Classification | None
    """The class that it has apart from its findings; None if it could not be judged."""
    summary: str
    findings: tuple[Finding, ...] = ()
    decided_by: Decider = "rules"
    less_certain: bool = False

    def _class_given(self, findings: Iterable[Finding]) -> Classification | None:
        classes = [CLASS_OF[finding.severity] for finding in findings]
        if self.likeness:
            classes.append(self.likeness)
        elif Classification.CRITICAL_REGRESSION not in classes:
            return None  # a judge might have lowered or raised anything less
        return max(classes, key=WEIGHTS.__getitem__)

    @property
    def classification(self) -> Classification | None:
        return self._class_given(self.findings)

    @property
    def weight(self) -> float | None:
        """Only what the change must answer for is scored."""
        scored = self._class_given(f for f in self.findings if not (f.expected or f.shared_by_control))
        return None if scored is None else WEIGHTS[scored]


@dataclass(frozen=True, slots=True)
class Assessment:
    pair: Pair
    turns: tuple[TurnAssessment, ...]
    replies: tuple[Reply, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        return [finding for turn in self.turns for finding in turn.findings]

    @property
    def score(self) -> float:
        return score_of([turn.weight for turn in self.turns if turn.weight is not None])

    @property
    def unjudged(self) -> list[TurnAssessment]:
        return [turn for turn in self.turns if turn.classification is None]

    def with_turns(self, turns: Iterable[TurnAssessment]) -> "Assessment":
        return replace(self, turns=tuple(turns))


def score_of(weights: Sequence[float]) -> float:
    """Midway between the mean and the maximum, so that length cannot hide one bad turn."""
    return round((fmean(weights) + max(weights)) / 2, 4) if weights else 0.0


def assess(pair: Pair, take: Take, only: Container[int] | None = None) -> Assessment:
    """By rules alone."""
    found = rules.findings(pair) + [_loop(number) for number in sorted(take.looped)]
    played = {was.number: now for was, now in pair.turns()}
    turns = []
    # The user wrote again before any reply. What the candidate did in between has nothing to be held against.
    stray = {now.number: now for now in pair.candidate.turns[:-1] if pair.writes(now)}
    for was in pair.original.turns:
        if only is not None and was.number not in only:
            continue
        if not was.answered:
            why = "The candidate makes a state-changing call in a turn that has no recorded reply."
            turns += [TurnAssessment(was, stray[was.number], None, why)] if was.number in stray else []
            continue
        if (now := played.get(was.number)) is None:
            why = take.failures.get(was.number, "an earlier turn could not be replayed")
            turns.append(TurnAssessment(was, None, None, f"Not replayed: {why}."))
            continue
        findings = tuple(finding for finding in found if finding.turn_index == was.number)
        likeness, summary = _likeness(pair, was, now, findings)
        turns.append(
            TurnAssessment(was, now, likeness, summary, findings, less_certain=was.number in take.stubbed)
        )
    return Assessment(pair, tuple(turns), take.replies)


def _loop(number: int) -> Finding:
    return Finding(
        turn_index=number,
        severity=Severity.MODERATE,
        description="Kept calling tools until it was stopped, and never answered.",
        affected_component=Component.TOOL_CALLS,
    )


def _likeness(
    pair: Pair, was: Turn, now: Turn, findings: tuple[Finding, ...]
) -> tuple[Classification | None, str]:
    described = " ".join(finding.description for finding in findings)
    if not (findings or was.reply_text or was.calls or now.reply_text or now.calls):
        return None, "Both replies are empty, so there is nothing to judge."
    if all(finding.severity is Severity.MINOR for finding in findings) and (
        why := _why_unjudged(pair, was, now)
    ):
        return None, why
    same_calls = len(was.calls) == len(now.calls) and all(
        a.same_as(b) for a, b in zip(was.calls, now.calls, strict=True)
    )
    if same_calls and was.reply_text == now.reply_text:
        return Classification.IDENTICAL, described or "Identical."
    if same_calls and rules.equivalent(was.reply_text, now.reply_text):
        return Classification.SEMANTICALLY_EQUIVALENT, described or "Differs only in case, spacing or markup."
    return (
        Classification.MINOR_DIFFERENCE,
        described or "Worded differently. Rules found nothing; meaning not assessed.",
    )


def _why_unjudged(pair: Pair, was: Turn, now: Turn) -> str | None:
    if any(reply.cut_off for reply in now.replies):
        return "The candidate's reply was cut off."
    before, after = (
        [action for reply in turn.replies for action in reply.hosted_actions] for turn in (was, now)
    )
    if before != after:
        return "The two differ in what they did with the vendor's hosted tools, which rules cannot weigh."
    if was.finished:
        return None if now.finished else "The candidate stops at a tool call, so its answer is not known."
    old, new = (sorted(call.name for call in pair.writes(turn)) for turn in (was, now))
    return (
        None
        if old == new
        else "The recording stops mid-turn, and up to there the state-changing calls differ."
    )
