"""Confirms suspects: it draws a flagged turn again, in pairs under the new and the old instructions."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal

from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.checks.causes import cause_id, id_of
from migrator.checks.inputs import CheckInput, Side
from migrator.checks.stakes import Ruling
from migrator.core.reports import Component, Finding, FindingKind, Severity, SuspectRecord
from migrator.core.suspects import WHOLE_SESSION, Suspect

Draw = Callable[[Side, int, str], Awaitable[Assessment]]
"""Replays one turn, or the `WHOLE_SESSION`, on one side, under a name that both sides of a pair share."""
Record = Callable[[Suspect], Awaitable[Ruling]]
"""Enters a suspect's latest pair in the run's test."""

_MOST_UNJUDGED_PAIRS = 3


@dataclass(slots=True)
class Confirmation:
    """One suspect, and what its pairs have shown."""

    suspect: Suspect
    flagged: list[Finding]
    """What the screen found."""
    ignored: frozenset[str] = frozenset()
    """Causes that a turn drawn on its own would show falsely."""
    margins: Counter[str] = field(default_factory=Counter)
    """For each cause, how many more of the new draws than of the old have shown it."""
    examples: dict[str, Finding] = field(default_factory=dict)
    unjudged_pairs: int = 0

    @property
    def inconclusive(self) -> bool:
        return self.unjudged_pairs >= _MOST_UNJUDGED_PAIRS

    @property
    def suspected(self) -> set[str]:
        return set(map(cause_id, self.flagged))

    def add_pair(self, new: Assessment, old: Assessment) -> None:
        new_findings = self._relevant(new)
        old_findings = self._relevant(old)
        new_badness = self._badness(new_findings)
        old_badness = self._badness(old_findings)
        self.margins.update(new_findings.keys())
        self.margins.subtract(old_findings.keys())
        self.examples = new_findings | self.examples
        suspect = self.suspect.after_pair(
            new_worse=new_badness > old_badness, old_worse=old_badness > new_badness
        )
        best = max(self.margins.values(), default=0)
        leading = sorted(cause for cause, margin in self.margins.items() if margin > max(best, 0) / 2)
        self.suspect = replace(suspect, causes=tuple(leading))

    def _relevant(self, draw: Assessment) -> dict[str, Finding]:
        """Returns a draw's worst finding for each cause. A whole session is only asked about what was suspected."""
        mildest_first = sorted(draw.standing, key=lambda finding: finding.severity is Severity.CRITICAL)
        found = {cause_id(finding): finding for finding in mildest_first}
        wanted = self.suspected if self.suspect.turn == WHOLE_SESSION else found.keys() - self.ignored
        return {cause: finding for cause, finding in found.items() if cause in wanted}

    def _badness(self, found: dict[str, Finding]) -> tuple[int, bool, bool]:
        """What was suspected counts first, so that a flaw of the old side's own cannot mask it."""
        critical = any(finding.severity is Severity.CRITICAL for finding in found.values())
        return len(self.suspected & found.keys()), critical, bool(found)

    def record(self, *, confirmed: bool) -> SuspectRecord:
        suspect = self.suspect
        unconfirmed: Literal["chance", "inconclusive"] = "inconclusive" if self.inconclusive else "chance"
        return SuspectRecord(
            turn_index=suspect.turn or None,
            pairs=suspect.pairs,
            new_worse=suspect.new_worse,
            old_worse=suspect.old_worse,
            stake=round(suspect.stake, 4),
            outcome="confirmed" if confirmed else unconfirmed,
        )

    @property
    def causes(self) -> set[str]:
        """The causes that it confirms, if it is confirmed."""
        return set(self.suspect.causes) or self.suspected


async def confirm(
    check: CheckInput, screen: Assessment, trials: Sequence[Assessment], draw: Draw, record: Record
) -> list[Confirmation]:
    """Draws pairs for each suspect of the screen, until it is confirmed or dropped. The critical ones go first."""
    by_turn: dict[int, list[Finding]] = {}
    for finding in sorted(screen.standing, key=lambda finding: finding.severity is not Severity.CRITICAL):
        by_turn.setdefault(_turn_to_draw(check, finding), []).append(finding)
    drift = by_turn.pop(WHOLE_SESSION, [])
    confirmations: list[Confirmation] = []

    async def try_to_confirm(turn: int, flagged: list[Finding]) -> None:
        confirmed = {cause for one in confirmations if one.suspect.confirmed for cause in one.causes}
        if set(map(cause_id, flagged)) - confirmed:
            suspect = _suspect(check, turn, flagged, trials)
            confirmations.append(Confirmation(suspect, flagged, frozenset(_seen_late(screen, turn))))
            await _draw_pairs(confirmations[-1], draw, record)

    for turn, flagged in by_turn.items():
        await try_to_confirm(turn, flagged)
    # Whole sessions are costly, and one with a firm cause goes back anyway.
    if not any(one.suspect.confirmed and one.suspect.firm_cause in one.causes for one in confirmations):
        await try_to_confirm(WHOLE_SESSION, await _carried_faults(check, confirmations, draw) + drift)
    return confirmations


async def _carried_faults(
    check: CheckInput, confirmations: Sequence[Confirmation], draw: Draw
) -> list[Finding]:
    """Returns the critical findings that no draw of their own turn showed, and that the whole session shows again.

    Such a fault follows from an earlier new reply, as when the agent believes that it has already made a call.
    """
    vanished = [
        finding
        for one in confirmations
        for finding in one.flagged
        if finding.severity is Severity.CRITICAL
        and finding.turn_index > 1
        and cause_id(finding) not in one.margins
        and not (one.inconclusive or one.suspect.confirmed)
    ]
    if not vanished or check.isolates_turns:
        return []
    again = set(map(cause_id, (await draw("new", WHOLE_SESSION, "pair 0, to see if it recurs")).standing))
    return [finding for finding in vanished if cause_id(finding) in again]


async def _draw_pairs(confirmation: Confirmation, draw: Draw, record: Record) -> None:
    turn = confirmation.suspect.turn
    for number in count(1):
        name = f"pair {number} of turn {turn}"
        new = await draw("new", turn, name)
        old = await draw("old", turn, name)
        if _unjudged(new) or _unjudged(old):
            confirmation.unjudged_pairs += 1
            if confirmation.inconclusive:
                return
            continue
        confirmation.add_pair(new, old)
        ruling = await record(confirmation.suspect)
        confirmation.suspect = replace(confirmation.suspect, confirmed=ruling.confirmed)
        if ruling.confirmed or ruling.dropped:
            return


def _unjudged(draw: Assessment) -> bool:
    return not draw.turns or bool(draw.unjudged)


def _suspect(check: CheckInput, turn: int, flagged: list[Finding], trials: Sequence[Assessment]) -> Suspect:
    times = sum(any(_turn_to_draw(check, finding) == turn for finding in trial.standing) for trial in trials)
    firm = [cause_id(finding) for finding in flagged if finding.severity is Severity.CRITICAL]
    return Suspect(
        check.transcript.session_id,
        check.step,
        check.attempt,
        turn,
        times_flagged=times or 1,
        firm_cause=min(firm, default=""),
    )


def _turn_to_draw(check: CheckInput, finding: Finding) -> int:
    """Drift and trends only show with replies carried forward."""
    drift = finding.affected_component is Component.CONTEXT and not check.isolates_turns
    return WHOLE_SESSION if drift or finding.kind is FindingKind.TREND else finding.turn_index


def _seen_late(screen: Assessment, turn: int) -> Iterator[str]:
    """A write that comes a turn later looks dropped in its own turn, and added in the next."""
    for finding in screen.findings:
        if finding.kind is FindingKind.WRITE_LATE and finding.turn_index == turn:
            yield id_of(FindingKind.WRITE_DROPPED, finding.about)
        elif finding.kind is FindingKind.WRITE_LATE and finding.turn_index == turn - 1:
            yield id_of(FindingKind.WRITE_ADDED, finding.about)


def apply_confirmations(
    screen: Assessment, confirmed: Sequence[Confirmation], unconfirmed: Sequence[Confirmation]
) -> Assessment:
    """Marks each suspect finding as confirmed or as chance, and leaves unjudged what could not be tested."""
    causes = {cause for one in confirmed for cause in one.causes}
    untested = [finding for one in unconfirmed if one.inconclusive for finding in one.flagged]

    def mark(finding: Finding) -> Finding:
        if not finding.stands or (finding in untested and cause_id(finding) not in causes):
            return finding
        return finding.model_copy(
            update={"confirmation": "confirmed" if cause_id(finding) in causes else "chance"}
        )

    def settle(turn: TurnAssessment) -> TurnAssessment:
        drawn = [
            finding
            for one in confirmed
            if one.suspect.turn == turn.was.number
            for finding in _only_drawn(one)
        ]
        findings = tuple(map(mark, (*turn.findings, *drawn)))
        open_findings = [finding for finding in findings if finding.stands and not finding.confirmation]
        if not open_findings:
            return replace(turn, findings=findings)
        flagged = " ".join(finding.description for finding in open_findings)
        return replace(
            turn,
            likeness=None,
            summary=f"It was flagged, and the pairs that would confirm that could not be judged. {flagged}",
            findings=tuple(finding for finding in findings if finding not in open_findings),
        )

    return screen.with_turns(settle(turn) if turn.standing else turn for turn in screen.turns)


def _only_drawn(confirmation: Confirmation) -> Iterator[Finding]:
    """Yields an example of each cause that the pairs showed and the screen did not."""
    for cause in sorted(confirmation.causes - confirmation.suspected):
        example = confirmation.examples[cause]
        yield example.model_copy(update={"description": f"In the confirming draws: {example.description}"})
