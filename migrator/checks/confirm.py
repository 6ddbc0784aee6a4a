"""Confirms suspects: replays each flagged turn again, in pairs, under the new and the old instructions.

A suspect is a turn that the first replay, the screen, flagged. That may be chance, so it counts against the change only
if the new side keeps coming out worse. `significance` decides when there are enough pairs to say so.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal

from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.checks.causes import cause_id, cause_id_for
from migrator.checks.inputs import CheckInput, Side
from migrator.checks.significance import SuspectStatus
from migrator.core.findings import Component, Finding, FindingKind, Severity
from migrator.core.reports import SuspectRecord
from migrator.core.suspects import WHOLE_SESSION, Suspect

DrawAgain = Callable[[Side, int, str], Awaitable[Assessment]]
"""Replays one turn, or the `WHOLE_SESSION`, on one side, under a name that both sides of a pair share."""
RecordPair = Callable[[Suspect], Awaitable[SuspectStatus]]
"""Adds a suspect's latest pair to the run's evidence, and says whether the suspect is now confirmed or dropped."""

_MOST_UNJUDGED_PAIRS = 3


@dataclass(slots=True)
class Confirmation:
    """The attempt to confirm one suspect, with what its pairs have shown so far."""

    suspect: Suspect
    flagged: list[Finding]
    """The findings of the screen that made it a suspect."""
    ignored: frozenset[str] = frozenset()
    """The causes to leave out, because a turn that is drawn on its own would show them falsely."""
    margins: Counter[str] = field(default_factory=Counter)
    """For each cause, how many more of the new draws than of the old have shown it."""
    examples: dict[str, Finding] = field(default_factory=dict)
    """For each cause, the first finding that a new draw showed of it."""
    shown_by_old: Counter[str] = field(default_factory=Counter)
    """For each cause, how many of the old draws have shown it."""
    unjudged_pairs: int = 0
    plugin_fault: str = ""
    """Says which check from a plug-in left a pair unjudged, if one did."""

    @property
    def inconclusive(self) -> bool:
        return self.unjudged_pairs >= _MOST_UNJUDGED_PAIRS

    @property
    def suspected(self) -> set[str]:
        """The ids of the causes that the screen found."""
        return set(map(cause_id, self.flagged))

    def add_pair(self, new: Assessment, old: Assessment) -> None:
        """Count which side of a pair was worse, and update the causes that the pairs point to."""
        new_findings = self._findings_by_cause(new)
        old_findings = self._findings_by_cause(old)
        new_badness = self._badness(new_findings)
        old_badness = self._badness(old_findings)
        self.margins.update(new_findings.keys())
        self.margins.subtract(old_findings.keys())
        self.shown_by_old.update(old_findings.keys())
        self.examples = new_findings | self.examples
        suspect = self.suspect.after_pair(
            new_worse=new_badness > old_badness, old_worse=old_badness > new_badness
        )
        best = max(self.margins.values(), default=0)
        leading = sorted(cause for cause, margin in self.margins.items() if margin > max(best, 0) / 2)
        self.suspect = replace(suspect, causes=tuple(leading))

    def _findings_by_cause(self, draw: Assessment) -> dict[str, Finding]:
        """Return a draw's worst finding for each cause. In a whole session, only the suspected causes count."""
        mildest_first = sorted(
            draw.standing_findings, key=lambda finding: finding.severity is Severity.CRITICAL
        )
        found = {cause_id(finding): finding for finding in mildest_first}
        wanted = found.keys() - self.ignored
        if self.suspect.turn == WHOLE_SESSION:
            wanted = self.suspected
        return {cause: finding for cause, finding in found.items() if cause in wanted}

    def _badness(self, found: dict[str, Finding]) -> tuple[int, bool, bool]:
        """Rank a draw. What was suspected counts first, so that another flaw of the old side cannot mask it."""
        critical = any(finding.severity is Severity.CRITICAL for finding in found.values())
        return len(self.suspected & found.keys()), critical, bool(found)

    def is_shared_by_control(self, finding: Finding) -> bool:
        """Return whether most old draws have a plug-in's finding too, as when it forbids what was always said."""
        if not finding.check or finding not in self.flagged:
            return False
        return self.shown_by_old[cause_id(finding)] > self.suspect.pairs / 2

    def to_record(self, *, confirmed: bool) -> SuspectRecord:
        """Return the suspect as a report shows it."""
        suspect = self.suspect
        outcome: Literal["confirmed", "chance", "inconclusive"] = "chance"
        if confirmed:
            outcome = "confirmed"
        elif self.inconclusive:
            outcome = "inconclusive"
        return SuspectRecord(
            turn_index=suspect.turn or None,
            pairs=suspect.pairs,
            new_worse=suspect.new_worse,
            old_worse=suspect.old_worse,
            stake=round(suspect.stake, 4),
            outcome=outcome,
        )

    @property
    def causes(self) -> set[str]:
        """The causes that it confirms, if it is confirmed."""
        return set(self.suspect.causes) or self.suspected


async def confirm_suspects(
    check: CheckInput,
    screen: Assessment,
    trials: Sequence[Assessment],
    draw: DrawAgain,
    record_pair: RecordPair,
) -> list[Confirmation]:
    """Draw pairs for each suspect of the screen, until it is confirmed or dropped. The critical ones go first."""
    by_turn: dict[int, list[Finding]] = {}
    for finding in sorted(
        screen.standing_findings, key=lambda finding: finding.severity is not Severity.CRITICAL
    ):
        by_turn.setdefault(_turn_to_draw(check, finding), []).append(finding)
    drift = by_turn.pop(WHOLE_SESSION, [])
    confirmations: list[Confirmation] = []

    async def confirm_suspect(turn: int, flagged: list[Finding]) -> None:
        confirmed = _causes_confirmed_by([each for each in confirmations if each.suspect.confirmed])
        if confirmed.issuperset(map(cause_id, flagged)):
            return
        suspect = _new_suspect(check, turn, flagged, trials)
        confirmation = Confirmation(suspect, flagged, frozenset(_causes_of_late_writes(screen, turn)))
        confirmations.append(confirmation)
        await _draw_pairs(confirmation, draw, record_pair)

    for turn, flagged in by_turn.items():
        await confirm_suspect(turn, flagged)
    # Whole sessions are costly to draw, and a session with a confirmed firm cause is rolled back anyway.
    if not any(each.suspect.confirmed and each.suspect.firm_cause in each.causes for each in confirmations):
        carried_over = await _faults_from_earlier_replies(check, confirmations, draw)
        await confirm_suspect(WHOLE_SESSION, carried_over + drift)
    return confirmations


def _causes_confirmed_by(confirmations: Sequence[Confirmation]) -> set[str]:
    return {cause for confirmation in confirmations for cause in confirmation.causes}


async def _faults_from_earlier_replies(
    check: CheckInput, confirmations: Sequence[Confirmation], draw: DrawAgain
) -> list[Finding]:
    """Return the critical findings that no draw of their own turn showed, and that the whole session shows again.

    Such a fault follows from an earlier new reply, as when the agent believes that it has already made a call.
    """
    vanished = []
    for confirmation in confirmations:
        if confirmation.inconclusive or confirmation.suspect.confirmed:
            continue
        for finding in confirmation.flagged:
            could_follow = finding.severity is Severity.CRITICAL and finding.turn_index > 1
            if could_follow and cause_id(finding) not in confirmation.margins:
                vanished.append(finding)
    if not vanished or check.isolates_turns:
        return []
    whole_session = await draw("new", WHOLE_SESSION, "pair 0, to see if it recurs")
    again = set(map(cause_id, whole_session.standing_findings))
    return [finding for finding in vanished if cause_id(finding) in again]


async def _draw_pairs(confirmation: Confirmation, draw: DrawAgain, record_pair: RecordPair) -> None:
    """Draw pairs until the suspect is confirmed or dropped, or too many pairs could not be judged."""
    turn = confirmation.suspect.turn
    for number in count(1):
        name = f"pair {number} of turn {turn}"
        new = await draw("new", turn, name)
        old = await draw("old", turn, name)
        if _is_unjudged(new) or _is_unjudged(old) or (_was_filtered(new) and _was_filtered(old)):
            confirmation.unjudged_pairs += 1
            faults = (turn.plugin_fault for turn in (*new.turns, *old.turns))
            confirmation.plugin_fault = next(filter(None, faults), confirmation.plugin_fault)
            if confirmation.inconclusive:
                return
            continue
        confirmation.add_pair(new, old)
        status = await record_pair(confirmation.suspect)
        confirmation.suspect = replace(confirmation.suspect, confirmed=status.confirmed)
        if status.confirmed or status.dropped:
            return


def _is_unjudged(draw: Assessment) -> bool:
    return not draw.turns or bool(draw.unjudged)


def _was_filtered(draw: Assessment) -> bool:
    """Return whether the provider's filter stopped a reply, so that the draw does not show what the model would say."""
    return any(reply.finish == "refusal" and not reply.message.refusal for reply in draw.replies)


def _new_suspect(
    check: CheckInput, turn: int, flagged: list[Finding], trials: Sequence[Assessment]
) -> Suspect:
    times = 0
    for trial in trials:
        if any(_turn_to_draw(check, finding) == turn for finding in trial.standing_findings):
            times += 1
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
    """Return the finding's turn, or `WHOLE_SESSION` for drift and trends, which need replies carried forward."""
    drift = finding.affected_component is Component.CONTEXT and not check.isolates_turns
    if drift or finding.kind is FindingKind.TREND:
        return WHOLE_SESSION
    return finding.turn_index


def _causes_of_late_writes(screen: Assessment, turn: int) -> Iterator[str]:
    """Yield the causes that a late write would be mistaken for, if this turn were drawn on its own.

    A write that comes a turn later looks dropped in its own turn, and added in the next.
    """
    for finding in screen.findings:
        if finding.kind is FindingKind.WRITE_LATE and finding.turn_index == turn:
            yield cause_id_for(FindingKind.WRITE_DROPPED, finding.about)
        elif finding.kind is FindingKind.WRITE_LATE and finding.turn_index == turn - 1:
            yield cause_id_for(FindingKind.WRITE_ADDED, finding.about)


def apply_confirmations(
    screen: Assessment, confirmations: Sequence[Confirmation], is_confirmed: Callable[[Suspect], bool]
) -> Assessment:
    """Mark each suspected finding as confirmed or as chance. A turn whose pairs could not be judged becomes unjudged."""
    if not confirmations:
        return screen
    confirmed = []
    untested: list[Finding] = []
    for confirmation in confirmations:
        if is_confirmed(confirmation.suspect):
            confirmed.append(confirmation)
        elif confirmation.inconclusive:
            untested += confirmation.flagged
    causes = _causes_confirmed_by(confirmed)

    def mark(finding: Finding) -> Finding:
        if not finding.is_serious:
            return finding
        if cause_id(finding) in causes:
            return finding.model_copy(update={"confirmation": "confirmed"})
        if finding in untested:
            return finding
        shared = any(confirmation.is_shared_by_control(finding) for confirmation in confirmations)
        return finding.model_copy(update={"confirmation": "chance", "shared_by_control": shared})

    def settle(turn: TurnAssessment) -> TurnAssessment:
        if not turn.standing_findings:
            return turn
        findings = list(turn.findings)
        for confirmation in confirmed:
            if confirmation.suspect.turn == turn.was.number:
                findings += _findings_only_in_pairs(confirmation)
        for confirmation in confirmations:
            if confirmation.inconclusive and confirmation.suspect.turn == turn.was.number:
                turn = replace(turn, plugin_fault=turn.plugin_fault or confirmation.plugin_fault)
        return _with_marked_findings(turn, tuple(map(mark, findings)))

    return screen.with_turns(map(settle, screen.turns))


def _with_marked_findings(turn: TurnAssessment, findings: tuple[Finding, ...]) -> TurnAssessment:
    """Give a turn these findings. Any that stand and have no mark are taken out, and make the turn unjudged."""
    untested = [finding for finding in findings if finding.is_serious and not finding.confirmation]
    if not untested:
        return replace(turn, findings=findings)
    flagged = " ".join(finding.description for finding in untested)
    return replace(
        turn,
        likeness=None,
        summary=f"It was flagged, and the pairs that would confirm that could not be judged. {flagged}",
        findings=tuple(finding for finding in findings if finding not in untested),
    )


def _findings_only_in_pairs(confirmation: Confirmation) -> Iterator[Finding]:
    """Yield an example of each cause that the pairs showed and the screen did not."""
    for cause in sorted(confirmation.causes - confirmation.suspected):
        example = confirmation.examples[cause]
        yield example.model_copy(update={"description": f"When replayed again: {example.description}"})
