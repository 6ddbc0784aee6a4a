"""Draws a session's timeline: a line for each turn, move and rollback."""

from collections.abc import Mapping
from datetime import date, datetime

from textual.content import Content

from migrator.core.runs import Run
from migrator.tui.render.columns import Column
from migrator.tui.render.home_lists import instructions_label
from migrator.tui.render.text import ACTIVE, BAD, MUTED, WARN, clock_time, joined, line
from migrator.views.timelines import PinChange, PinChangeKind, Timeline, TimelineTurn

TIMELINE_COLUMNS = (
    Column("TURN", align_right=True),
    Column("AT"),
    Column("INSTRUCTIONS"),
    Column("RUN"),
    Column("WHAT HAPPENED"),
)
_UNKNOWN = line("-", MUTED)


def name_instructions_in(timeline: Timeline, runs: Mapping[str, Run]) -> dict[str, str]:
    """Map the digests in a timeline to the names that its runs give them."""
    names: dict[str, str] = {}
    for change in timeline.changes:
        migration = runs[change.run_id].migration
        if change.kind is PinChangeKind.MOVED and change.digest and change.replaced:
            names.setdefault(change.replaced, migration.old_label)
            names[change.digest] = migration.new.label
    for turn in timeline.turns:
        if turn.digest and turn.run_id and turn.run_id in runs:
            names.setdefault(turn.digest, runs[turn.run_id].migration.new.label)
    return names


def timeline_cells(entry: TimelineTurn | PinChange, names: Mapping[str, str]) -> tuple[Content, ...]:
    instructions = instructions_label(entry.digest, names) if entry.digest else _UNKNOWN
    run = line(entry.run_id) if entry.run_id else _UNKNOWN
    if isinstance(entry, TimelineTurn):
        number = line(entry.number) if entry.number else _UNKNOWN
        return number, _time_cell(entry.at), instructions, run, _describe_turn(entry)
    if entry.kind is PinChangeKind.ROLLED_BACK:
        what = joined(line(f"rolled back by {entry.actor}", "bold $accent"), entry.reason, by=": ")
        return line("←", "bold $accent"), _time_cell(entry.at), instructions, run, what
    words = "moved" if entry.kind is PinChangeKind.MOVED else "started on the run's change"
    return line("→", f"bold {ACTIVE}"), _time_cell(entry.at), instructions, run, line(words, f"bold {ACTIVE}")


def _time_cell(at: float | None) -> Content:
    if at is None:
        return _UNKNOWN
    if date.fromtimestamp(at) == date.today():
        return line(clock_time(at), MUTED)
    return line(datetime.fromtimestamp(at).strftime("%b %d %H:%M"), MUTED)


def _describe_turn(turn: TimelineTurn) -> Content:
    """Say what went wrong, who answered, what was called and what was asked. A narrow screen cuts the end."""
    remark = turn.remark if turn.at else ""  # the dashes say as much, and an import has many such turns
    return joined(
        line(remark, f"bold {BAD}" if turn.failed else WARN),
        line(" → ".join(turn.agents), "$accent"),
        line(", ".join(f"{call.name}()" for call in turn.calls), "$secondary"),
        line(turn.user_text, MUTED),
    )
