"""One session of a run: its line in the table, and its card."""

from collections.abc import Iterator

from textual.content import Content

from migrator.core.moves import IN_FORCE, UNAPPLIED, MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import Check, CheckKind, Run
from migrator.text import span
from migrator.tui.render import replays, snapshots
from migrator.tui.render.columns import ID_WIDTH, Column
from migrator.tui.render.rows import Row, fact
from migrator.tui.render.text import MUTED, TONES, WARN, clock, joined, line, sentence, word
from migrator.views.runs import MoveDetail, MoveRow

COLUMNS = (
    Column("SESSION", least=ID_WIDTH - 1),
    Column("STATE", least=8),
    Column("ON"),
    Column("TURNS", right=True, needs=96),
    Column("COMPLETE", right=True, needs=72),
    Column("REGRESS", right=True),
    Column("NOTE"),
)
_NOTHING = line("-", MUTED)


def cells(row: MoveRow, run: Run) -> tuple[Content, ...]:
    move = row.move
    return (
        line(move.session_id),
        word(row.state_word),
        _NOTHING
        if move.state is MoveState.BLOCKED
        else line("new")
        if move.state in IN_FORCE
        else line("old", MUTED),
        line(move.turns),
        _completeness(row, run),
        _score(row),
        _note(row),
    )


def _completeness(row: MoveRow, run: Run) -> Content:
    if row.extracted:
        return line("extracted", MUTED)
    if row.completeness is None:
        return _NOTHING
    low = row.completeness < run.runbook.snapshot.review_below
    return line(f"{row.completeness:.2f}", WARN if low else "")


def _score(row: MoveRow) -> Content:
    """A number only for a replay that reached a verdict. Once a session has moved, its rehearsal does not count."""
    check = row.check
    if check is None or check.verdict is None or (check.kind is CheckKind.REHEARSE and row.move.applied_at):
        return _NOTHING
    if check.verdict is Verdict.INCONCLUSIVE:
        return line("?", WARN)
    if check.verdict is Verdict.PASS:
        return line(f"{check.score:.2f}") if check.turns else _NOTHING
    return line(f"{check.score:.2f}", f"bold {TONES[check.verdict]}")


def _note(row: MoveRow) -> Content:
    move, check = row.move, row.check
    if check and check.verdict is None:
        return line("rehearsing…" if check.kind is CheckKind.REHEARSE else "checking…", MUTED)
    if move.reason:
        return line(move.reason, "" if move.state in (MoveState.FLAGGED, MoveState.REVIEW) else MUTED)
    if check and check.verdict and move.state in UNAPPLIED:
        if check.verdict is Verdict.PASS:
            return line("rehearsal passed", MUTED)
        return line(f"rehearsal: {check.note}", TONES[check.verdict])
    return line("not yet served" if move.state in IN_FORCE and not row.served else "", MUTED)


def card(evidence: MoveDetail, run: Run, now: float, *, wrap: bool = False) -> Iterator[Row]:
    """The most telling lines first, since a small terminal shows only those."""
    row, report, summary = evidence.row, evidence.report, evidence.summary
    found = report.serious[0] if report and report.serious else None
    lines = {
        "State": joined(word(row.state_word), _whereabouts(row, run, now), row.move.reason),
        "Replay": replays.strip(report) if report and replays.stops(report) else _unreplayed(evidence.check),
        "Finding": found
        and line(f"Turn {found.turn_index}: {found.description}", replays.severity_tone(found)),
        "Snapshot": snapshots.brief(evidence.snapshot) if evidence.snapshot else line("none yet", MUTED),
        "Intent": summary and line(summary.user_intent),
        "Pending": summary and line("; ".join(a.description for a in summary.pending_actions) or "nothing"),
    }
    return (fact(label, value, width=9, wrap=wrap) for label, value in lines.items() if value)


def _whereabouts(row: MoveRow, run: Run, now: float) -> str:
    move, migration = row.move, run.migration
    if move.state is MoveState.BLOCKED:
        return ""
    if move.state in IN_FORCE and move.applied_at:
        served = "" if row.served else ", not yet served"
        return f"on {migration.new.label} since {clock(move.applied_at)}{served}"
    waited = f", waiting for {span(now - move.deferred_at)}" if move.deferred_at and run.status.open else ""
    return f"on {migration.old.label}{waited}"


def _unreplayed(check: Check | None) -> Content:
    if check is None:
        return line("not replayed", MUTED)
    return line(sentence(check.note), WARN) if check.verdict else line("under way", MUTED)
