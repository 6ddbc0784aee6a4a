"""Draws one session of a run: its line in the table, and the card below the table."""

import re
from collections.abc import Iterator

from textual.content import Content

from migrator.core.checks import Check, CheckKind
from migrator.core.moves import IN_FORCE, UNAPPLIED, MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import Run
from migrator.text import format_duration
from migrator.tui.render import replays, snapshots
from migrator.tui.render.columns import ID_WIDTH, Column
from migrator.tui.render.rows import Row, fact
from migrator.tui.render.text import (
    BAD,
    MUTED,
    WARN,
    as_sentence,
    clock_time,
    joined,
    line,
    state_label,
)
from migrator.views.runs import MoveDetail, MoveRow

MOVE_COLUMNS = (
    Column("SESSION", min_width=ID_WIDTH - 1),
    Column("STATE", min_width=8),
    Column("ON"),
    Column("TURNS", align_right=True, hide_below=96),
    Column("COMPLETE", align_right=True, hide_below=84),
    Column("REGRESS", align_right=True),
    Column("NOTE"),
)
_NOTHING = line("-", MUTED)
_SCORE_AND_PLACE = re.compile(r"^regression [\d.]+ is above [\d.]+ \((.+?)\)")


def move_cells(row: MoveRow, run: Run) -> tuple[Content, ...]:
    move = row.move
    return (
        line(move.session_id, _verdict_colour(row)),
        state_label(row.display_state),
        _old_or_new_cell(move.state),
        line(move.turns),
        _completeness_cell(row, run),
        _score_cell(row),
        _note_cell(row, run),
    )


def _verdict_colour(row: MoveRow) -> str:
    """Return the colour of a session whose check counts against the change, and otherwise none."""
    check = row.check
    if check is None or check.verdict in (None, Verdict.PASS) or row.move.state is MoveState.VERIFIED:
        return ""
    return BAD if check.critical or check.verdict is Verdict.BLOCK else WARN


def _old_or_new_cell(state: MoveState) -> Content:
    if state is MoveState.BLOCKED:
        return _NOTHING
    if state in IN_FORCE:
        return line("new")
    return line("old", MUTED)


def _completeness_cell(row: MoveRow, run: Run) -> Content:
    if row.extracted:
        return line("extracted", MUTED)
    if row.completeness is None:
        return _NOTHING
    low = row.completeness < run.runbook.snapshot.review_below
    return line(f"{row.completeness:.2f}", WARN if low else "")


def _score_cell(row: MoveRow) -> Content:
    """Show the regression score, but only of a replay that reached a verdict.

    Once a session has moved, the score of its rehearsal is no longer shown.
    """
    check = row.check
    if check is None or check.verdict is None or (check.kind is CheckKind.REHEARSE and row.move.applied_at):
        return _NOTHING
    if check.verdict is Verdict.INCONCLUSIVE:
        return line("?", WARN)
    if check.verdict is Verdict.PASS and not check.turns:
        return _NOTHING
    if colour := _verdict_colour(row):
        return line(f"{check.score:.2f}", f"bold {colour}")
    return line(f"{check.score:.2f}", MUTED)


def _note_cell(row: MoveRow, run: Run) -> Content:
    move = row.move
    check = row.check
    if check and check.verdict is None:
        return line(_describe_unfinished(check, run), MUTED)
    if move.reason:
        needs_a_person = move.state in (MoveState.FLAGGED, MoveState.REVIEW)
        return line(_without_score(move.reason), _verdict_colour(row) or ("" if needs_a_person else MUTED))
    if check and check.verdict and move.state in UNAPPLIED:
        if check.verdict is Verdict.PASS:
            return line("rehearsal passed", MUTED)
        return line(f"rehearsal, {_without_score(check.note)}", _verdict_colour(row))
    if move.state in IN_FORCE and not row.served:
        return line("not yet served", MUTED)
    return Content()


def _describe_unfinished(check: Check, run: Run) -> str:
    """Say what is happening to a check that has no verdict. None runs in a run that is paused or has ended."""
    if not run.status.open:
        return "its check never ran"
    if not run.status.needs_driver:
        return "its check is waiting"
    return "rehearsing…" if check.kind is CheckKind.REHEARSE else "checking…"


def _without_score(reason: str) -> str:
    """Keep only the turn and the fault of a reason that opens with the score, which has a column of its own."""
    return _SCORE_AND_PLACE.sub(r"\1", reason)


def card_rows(detail: MoveDetail, run: Run, now: float, *, wrap: bool = False) -> Iterator[Row]:
    """Yield a few lines about one session. The most useful come first, since a small terminal cuts the rest."""
    row = detail.row
    values = {
        "State": joined(state_label(row.display_state), _describe_pin(row, run, now), row.move.reason),
        "Replay": _replay_line(detail, run),
    }
    if detail.report and detail.report.serious:
        finding = detail.report.serious[0]
        text = f"Turn {finding.turn_index}: {finding.description}"
        values["Finding"] = line(text, replays.severity_colour(finding))
    if detail.snapshot:
        values["Snapshot"] = snapshots.snapshot_line(detail.snapshot)
    else:
        values["Snapshot"] = line("none yet", MUTED)
    if detail.summary:
        pending = "; ".join(action.description for action in detail.summary.pending_actions)
        values["Intent"] = line(detail.summary.user_intent)
        values["Pending"] = line(pending or "nothing")
    return (fact(label, value, width=9, wrap=wrap) for label, value in values.items() if value)


def _describe_pin(row: MoveRow, run: Run, now: float) -> str:
    """Say which instructions the session is on, and since when or for how long it has waited to move."""
    move = row.move
    if move.state is MoveState.BLOCKED:
        return ""
    if move.state in IN_FORCE and move.applied_at:
        text = f"on {run.migration.new.label} since {clock_time(move.applied_at)}"
        if not row.served:
            text += ", not yet served"
        return text
    text = f"on {run.migration.old_label}"
    if move.deferred_at and run.status.open:
        text += f", waiting for {format_duration(now - move.deferred_at)}"
    return text


def _replay_line(detail: MoveDetail, run: Run) -> Content:
    """Show the replayed turns, or why there are none."""
    if detail.report and replays.list_items(detail.report):
        return replays.item_strip(detail.report)
    if detail.check is None:
        return line("not replayed", MUTED)
    if detail.check.verdict:
        return line(as_sentence(detail.check.note), WARN)
    return line(_describe_unfinished(detail.check, run), MUTED)
