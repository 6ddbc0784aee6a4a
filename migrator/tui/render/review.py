"""Draws the review screen's list of causes and holds, and the facts about the one that is selected."""

from collections.abc import Collection, Iterator

from textual.content import Content

from migrator.core.causes import RunCause
from migrator.core.holds import Hold, HoldKind
from migrator.text import first_few, plural
from migrator.tui.render import causes, holds, runs, signals
from migrator.tui.render.columns import Column
from migrator.tui.render.rows import Row, note, row, section
from migrator.tui.render.text import BAD, MUTED, WARN, as_sentence, joined, line
from migrator.views.runs import RunView

QUEUE_COLUMNS = (Column("KIND"), Column("SESSIONS", align_right=True, hide_below=44), Column("WHAT"))
_MOST_NAMED = 8


def queue_cells(item: RunCause | Hold) -> tuple[Content, ...]:
    if isinstance(item, RunCause):
        kind = line(causes.cause_kind(item), causes.cause_colour(item))
        return kind, line(f"{len(item.session_ids):,}"), line(item.cause.summary)
    sessions = line("1") if item.session_id else line("all", MUTED)
    kind = line("hold", BAD if item.kind in holds.BLOCKING_HOLDS else WARN)
    return kind, sessions, joined(item.session_id, holds.HOLD_TITLES[item.kind], by=" ")


def describe_mix(items: Collection[RunCause | Hold]) -> Content | None:
    """Count the causes and the holds, such as "2 causes, 1 hold", if the list has both."""
    cause_count = sum(isinstance(item, RunCause) for item in items)
    hold_count = len(items) - cause_count
    if not (cause_count and hold_count):
        return None
    return line(f"{plural(cause_count, 'cause')}, {plural(hold_count, 'hold')}")


def item_title(item: RunCause | Hold) -> str:
    if isinstance(item, RunCause):
        return f"Cause {item.id}"
    return f"Hold {item.id}"


def item_rows(item: RunCause | Hold, now: float) -> Iterator[Row]:
    """Yield what a cause or a hold is about, for a narrow pane."""
    if isinstance(item, Hold):
        yield row(line(as_sentence(item.detail), "bold"))
        if not item.session_id:
            yield note(f"It holds up {holds.describe_what_is_stopped(item, now)}.")
        if item.kind is HoldKind.REHEARSAL:
            yield note("It lifts once every cause is accepted.")
        return
    yield row(line(as_sentence(item.cause.summary), "bold"))
    yield row(joined(causes.cause_label(item), item.outcome if item.decision else None))
    if item.cause.explanation:
        yield note(item.cause.explanation)
    yield note(first_few(item.session_ids, _MOST_NAMED))


def whole_run_rows(view: RunView, *, narrow: bool) -> Iterator[Row]:
    """Yield the evidence for a hold on the whole run: its signals, its failed checks and its steps."""
    if view.watches or view.metrics:
        yield from signals.signal_sections(view.signals, narrow=narrow)
    yield from holds.failed_checks_section(view, narrow=narrow)
    yield from section("Steps so far", runs.step_history_rows(view, narrow=narrow))
