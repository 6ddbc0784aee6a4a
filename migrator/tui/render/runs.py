"""Draws a run at a glance: its title bar, its steps, its limits and its events."""

import re
from collections.abc import Iterator

from textual.content import Content

from migrator.core.audit import Event
from migrator.core.costs import format_cost
from migrator.core.labels import LEFT_ALONE
from migrator.core.migration import Migration
from migrator.core.moves import MoveState
from migrator.core.runs import Run, RunStatus
from migrator.core.steps import MoveLabel, NewSessions
from migrator.text import format_duration, plural
from migrator.tui.render.rows import Row, row, spread
from migrator.tui.render.text import (
    ACTIVE,
    BAD,
    GOOD,
    MUTED,
    STATE_COLOURS,
    WARN,
    badge,
    clock_time,
    joined,
    line,
    progress_bar,
)
from migrator.views.runs import RunCharts, RunHeader, RunView, StepView, describe_moves, state_word

# Both are by `StepView.state`, which is empty for a step that has not begun.
_STEP_MARKS = {
    "done": ("done", GOOD),
    "now": ("NOW", f"bold {ACTIVE}"),
    "ended": ("ended", WARN),
    "": ("·", MUTED),
}
_STEP_NAME_STYLES = {"now": "bold", "": MUTED}

_CHECKLIST_WIDTH = 25
"""What a step's name and its summary share in the side panel."""
_NARROWEST_BAR = 4

_SEAL = re.compile(r"(?:^from |[,;] )sha256:[0-9a-f]+")
_REVERTED_COUNT = re.compile(r"^([\d,]+ sessions?) reverted")
_EVENT_COLOURS = {"held": WARN, "rollback_due": BAD, **STATE_COLOURS}


def change_label(migration: Migration, charts: RunCharts | None = None) -> Content:
    """Show `old → new`. The digests are added if `charts` is given and the run makes just one change."""
    old = line(migration.old_label)
    new = line(migration.new.label)
    if charts and len(charts.changes) == 1:
        old_instructions, new_instructions = charts.changes[0]
        old += Content.styled(f" {old_instructions.digest[:6]}", MUTED)
        new += Content.styled(f" {new_instructions.digest[:6]}", MUTED)
    return joined(old, new, by=" → ")


def progress_line(run: Run, view: RunView | None, bar_width: int) -> Content:
    """Show the run's status, and how many of its sessions have moved once they have been counted."""
    colour = STATE_COLOURS[run.status]
    status = badge(run.status, colour)
    if view is None:
        return joined(status, line("counting…", MUTED), by="  ")
    if run.runbook.is_rehearsal:
        return joined(status, line("a rehearsal, which moves no session", MUTED), by="  ")
    moved = line(describe_moves(view.counts))
    return joined(status, progress_bar(view.moved, view.cohort, bar_width, colour), moved, by="  ")


def state_counts_line(view: RunView) -> Content:
    counts = view.display_counts.items()
    return joined(*(line(f"{count:,} {state_word(state)}", STATE_COLOURS[state]) for state, count in counts))


def driver_label(header: RunHeader, *, wide: bool) -> Content | None:
    """Show whether the run's driver is alive. Returns None for a run that needs no driver."""
    if not header.run.status.needs_driver:
        return None
    if header.lease is None:
        return line("no driver", f"bold {BAD}")
    if not header.driver_alive:
        return line("driver dead", f"bold {BAD}")
    if not wide:
        return line("driver ok", MUTED)
    since_renewal = format_duration(header.read_at - header.lease.renewed_at)
    return line(f"driver ok on {header.lease.host}, seen {since_renewal} ago", MUTED)


def checklist_rows(view: RunView, charts: RunCharts) -> Iterator[Row]:
    """Yield the runbook's steps as a checklist, with a bar for each stage of the current wave."""
    for step in view.steps:
        mark = line(*_STEP_MARKS[step.state])
        name = line(step.step, _STEP_NAME_STYLES.get(step.state, ""))
        yield spread(mark.truncate(6, pad=True) + name, _step_summary(step, view.read_at))
        total = sum(step.counts.values())
        if step.state == "now" and total:
            for stage, count in charts.stages.items():
                label = Content.styled(f"{'':6}{stage:<9}", MUTED)
                yield spread(label + progress_bar(count, total, 9), line(f"{count:,}", MUTED))


def _step_summary(step: StepView, now: float) -> Content:
    """Show a step's progress or result in a few characters."""
    if step.record is None or isinstance(step.step, NewSessions):
        return Content()
    if isinstance(step.step, MoveLabel):
        return line("left alone" if LEFT_ALONE in step.record.note else "", WARN)
    if sessions := sum(step.counts.values()):
        reverted = step.counts.get(MoveState.REVERTED, 0)
        if reverted and not step.moved:
            return line(f"{reverted:,} rolled back", MUTED)
        return line(f"{step.moved:,} of {sessions:,}", MUTED)
    done, total = step.progress(now)
    room = _CHECKLIST_WIDTH - len(str(step.step))
    if step.state == "now" and done < total:
        return progress_bar(done, total, max(_NARROWEST_BAR, min(room, 10)))
    if step.tally.mean is not None:
        return line(f"mean {step.tally.mean:.2f}", MUTED)
    if step.tally.total or step.brief_note == str(step.tally):
        return line("unchecked", WARN)
    # The outcome screen has every note in full, and half of one says nothing.
    return line(step.record.note if len(step.record.note) <= room else "", MUTED)


def step_history_rows(view: RunView, *, narrow: bool = False) -> Iterator[Row]:
    """Yield each step with its note. In a narrow pane the note has no column of its own."""
    widths = (5, max([16, *(len(str(step.step)) for step in view.steps)]))
    for step in view.steps:
        mark = line(*_STEP_MARKS[step.state])
        cells = (line(step.step), line(step.brief_note, MUTED))
        yield row(mark, joined(*cells), widths=widths[:1]) if narrow else row(mark, *cells, widths=widths)


def step_strip(run: Run) -> Row:
    """Return the checklist on one line, for a narrow terminal."""
    steps = run.runbook.steps
    dots = Content().join(_step_dot(run, index) for index in range(len(steps)))
    if run.current is None:
        ending = "rolled back" if run.status is RunStatus.ROLLED_BACK else "done"
        return row(joined(dots, line(f"all {plural(len(steps), 'step')} {ending}", MUTED), by=" "))
    ended = "" if run.status.open else "ended at "
    position = line(f"{ended}step {run.step + 1} of {len(steps)}:", MUTED)
    parts = [dots, joined(position, line(run.current, "bold"), by=" ")]
    later = ", ".join(map(str, steps[run.step + 1 :]))
    if later and run.status.open:
        parts.append(line(f"then {later}", MUTED))
    return row(joined(*parts, by="  "), wrap=False)


def _step_dot(run: Run, index: int) -> Content:
    if index > run.step:
        return Content.styled("○", MUTED)
    if index == run.step:
        return Content.styled("◉", ACTIVE if run.status.open else WARN)
    if run.status is RunStatus.ROLLED_BACK:
        return Content.styled("●", MUTED)
    return Content.styled("●", GOOD)


def limit_rows(run: Run, now: float) -> Iterator[Row]:
    """Yield what the run has spent of its limits, when its window closes, and how long snapshots are kept."""
    allowed = run.runbook.limits
    calls = f"{run.model_calls:,}"
    if allowed.model_calls:
        calls += f" of {allowed.model_calls * run.allowances:,}"
    yield spread(line("model calls", MUTED), calls)
    currency = run.migration.currency
    if allowed.cost:
        limit = format_cost(allowed.cost * run.allowances, currency)
        yield spread(line("cost", MUTED), f"{format_cost(run.cost, '')} of {limit}")
    elif run.cost:
        yield spread(line("cost", MUTED), format_cost(run.cost, currency))
    closes_at = run.window[1]
    if closes_at and run.status.open:
        window = f"closes in {format_duration(closes_at - now)}" if closes_at > now else "closed"
        yield spread(line("window", MUTED), window)
    yield spread(line("snapshots kept", MUTED), format_duration(run.runbook.keep))


def event_cells(event: Event, *, as_stored: bool = False) -> tuple[Content, Content, Content, Content]:
    """Return an audit event's time, subject, kind and detail. The detail is tidied for a list, unless `as_stored`."""
    subject = line(event.session_id) if event.session_id else line(event.run_id, MUTED)
    kind = line(state_word(event.kind), _EVENT_COLOURS.get(event.kind, ""))
    actor = None
    if event.actor != "driver":
        actor = line(f"by {event.actor}", "bold")
    text = event.detail if as_stored else _tidy_detail(event.detail)
    detail = joined(text, actor, line(event.reason, "italic"))
    return line(clock_time(event.at), MUTED), subject, kind, detail


def _tidy_detail(detail: str) -> str:
    """Drop the digests that only `verify` reads, and call a rollback what the rest of the console does."""
    text = _SEAL.sub("", detail).lstrip(",; ")
    text = text.replace(" (reverted): ", ": ")
    return _REVERTED_COUNT.sub(r"\1 rolled back", text)
