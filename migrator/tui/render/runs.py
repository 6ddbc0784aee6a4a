"""A run at a glance: its masthead, its runbook as a checklist, the gate and the limits."""

from collections.abc import Iterator

from textual.content import Content

from migrator.core.moves import MoveState
from migrator.core.runbook import Migration, ReplayPolicy
from migrator.core.runs import Event, Run, RunStatus
from migrator.text import plural, span
from migrator.tui.render.rows import BLANK, Row, note, row, spread
from migrator.tui.render.text import (
    ACTIVE,
    BAD,
    FAINT,
    GOOD,
    MUTED,
    TONES,
    WARN,
    badge,
    bar,
    clock,
    joined,
    line,
)
from migrator.views.runs import RunCharts, RunHeader, RunView, StepView, describe_moves

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HISTOGRAM_HEIGHT = 3
_MARKS = {
    "done": ("done", GOOD),
    "now": ("NOW", f"bold {ACTIVE}"),
    "ended": ("ended", WARN),
    "": ("·", MUTED),
}


def change(migration: Migration, figures: RunCharts | None = None) -> Content:
    """With the digests, if there are `figures` and the run makes just one change."""
    sides = [line(migration.old.label), line(migration.new.label)]
    if figures and len(figures.changes) == 1:
        digests = (Content.styled(f" {side.digest[:6]}", MUTED) for side in figures.changes[0])
        sides = [label + digest for label, digest in zip(sides, digests, strict=True)]
    return joined(*sides, by=" → ")


def progress(run: Run, view: RunView | None, width: int) -> Content:
    status = badge(run.status, TONES[run.status])
    if view is None:
        return joined(status, line("counting…", MUTED), by="  ")
    moved = line(describe_moves(view.counts))
    return joined(status, bar(view.moved, view.cohort, width, TONES[run.status]), moved, by="  ")


def states(view: RunView) -> Content:
    return joined(
        *(line(f"{count:,} {state}", TONES[state]) for state, count in view.counts_in_words.items())
    )


def driver(pulse: RunHeader, *, wide: bool) -> Content | None:
    if not pulse.run.status.driven:
        return None
    if pulse.lease is None or not pulse.driver_alive:
        return line("driver dead" if pulse.lease else "no driver", f"bold {BAD}")
    beat = span(pulse.read_at - pulse.lease.renewed_at)
    return line(f"driver ok on {pulse.lease.host}, seen {beat} ago" if wide else "driver ok", MUTED)


def checklist(view: RunView, figures: RunCharts) -> Iterator[Row]:
    for step in view.steps:
        mark = line(*_MARKS[step.state])
        name = line(step.step, {"now": "bold", "": MUTED}.get(step.state, ""))
        yield spread(mark.truncate(6, pad=True) + name, _outcome(step, view.read_at))
        if step.state == "now" and (total := sum(step.counts.values())):
            for stage, count in figures.stages.items():
                label = Content.styled(f"{'':6}{stage:<9}", MUTED)
                yield spread(label + bar(count, total, 9), line(f"{count:,}", MUTED))


def _outcome(step: StepView, now: float) -> Content:
    if step.record is None:
        return Content()
    if total := sum(step.counts.values()):
        returned = 0 if step.moved else step.counts.get(MoveState.REVERTED, 0)
        return line(f"{returned:,} returned" if returned else f"{step.moved:,} of {total:,}", MUTED)
    done, total = step.progress(now)
    if step.state == "now" and done < total:
        return bar(done, total, 10)
    if step.tally.mean is not None:
        return line(f"mean {step.tally.mean:.2f}", MUTED)
    if step.tally.total or step.record.note == str(step.tally):
        return line("unchecked", WARN)
    return line(step.record.note, MUTED).truncate(14, ellipsis=True)


def steps_taken(view: RunView) -> Iterator[Row]:
    for step in view.steps:
        yield row(line(*_MARKS[step.state]), line(step.step), line(step.note, MUTED), widths=(5, 16))


def step_strip(run: Run) -> Row:
    """The checklist on one line, for a narrow terminal."""
    steps, undone = run.runbook.steps, run.status is RunStatus.ROLLED_BACK
    dots = Content().join(
        Content.styled(
            *(
                ("●", MUTED if undone else GOOD)
                if n < run.step
                else ("◉", ACTIVE)
                if n == run.step
                else ("○", MUTED)
            )
        )
        for n in range(len(steps))
    )
    if run.current is None:
        return row(
            joined(
                dots,
                line(f"all {plural(len(steps), 'step')} {'undone' if undone else 'done'}", MUTED),
                by=" ",
            )
        )
    now = joined(line(f"step {run.step + 1} of {len(steps)}:", MUTED), line(run.current, "bold"), by=" ")
    later = ", ".join(map(str, steps[run.step + 1 :])) if run.status.open else ""
    return row(joined(dots, now, line(f"then {later}", MUTED) if later else None, by="  "), wrap=False)


def latest_gate(view: RunView) -> int | None:
    """The last step that has finished a check."""
    return max((number for number, step in enumerate(view.steps) if step.tally.total), default=None)


def gate_title(view: RunView) -> Content:
    number = latest_gate(view)
    return joined("Gate", None if number is None else line(view.steps[number].step))


def gate(view: RunView, figures: RunCharts) -> Iterator[Row]:
    policy = view.run.runbook.replay
    limits = (
        spread(line("review above", MUTED), f"{policy.review_above:.2f}"),
        spread(line("block above", MUTED), f"{policy.block_above:.2f}"),
    )
    if (number := latest_gate(view)) is None:
        yield from (note("Nothing has been checked."), *limits)
        return
    tally = view.steps[number].tally
    mean = (
        line("none", WARN)
        if tally.mean is None
        else line(f"{tally.mean:.2f}", score_tone(tally.mean, policy))
    )
    yield spread(line("mean regression", MUTED), mean)
    yield from limits
    yield spread(line("passed", MUTED), f"{tally.passed:,} of {tally.total:,}")
    for label, count, tone in (
        ("firm cause", tally.critical, BAD),
        ("inconclusive", tally.inconclusive, WARN),
    ):
        yield spread(line(label, MUTED), line(f"{count:,}", f"bold {tone}" if count else ""))
    yield spread(line("suspects, by chance", MUTED), f"{tally.by_chance:,}")
    if counts := figures.histograms.get(number):
        yield from (BLANK, *histogram(counts, policy))


def score_tone(score: float, policy: ReplayPolicy) -> str:
    return BAD if score > policy.block_above else WARN if score > policy.review_above else GOOD


def histogram(counts: list[int], policy: ReplayPolicy) -> Iterator[Row]:
    """One session still shows beside a thousand."""
    eighths = [count and max(1, round(count / max(counts) * 8 * _HISTOGRAM_HEIGHT)) for count in counts]
    tones = [score_tone((tenth + 0.5) / 10, policy) for tenth in range(len(counts))]
    for level in reversed(range(_HISTOGRAM_HEIGHT)):
        blocks = (_BLOCKS[max(0, min(8, height - 8 * level))] for height in eighths)
        yield row(
            Content.assemble(*((f"{b * 2} ", tone) for b, tone in zip(blocks, tones, strict=True))),
            wrap=False,
        )
    yield row(
        Content.assemble(("0 ", MUTED), ("─" * 9, FAINT), (" score ", MUTED), ("─" * 9, FAINT), (" 1", MUTED))
    )


def limits(run: Run, now: float) -> Iterator[Row]:
    allowed = run.runbook.limits
    calls = f" of {allowed.model_calls * run.allowances:,}" if allowed.model_calls else ""
    yield spread(line("model calls", MUTED), f"{run.model_calls:,}{calls}")
    if run.cost or allowed.cost:
        cost = f" of {allowed.cost * run.allowances:,.2f}" if allowed.cost else ""
        yield spread(line("cost", MUTED), f"{run.cost:,.2f}{cost}")
    if (closes := run.window[1]) and run.status.open:
        yield spread(line("window", MUTED), f"closes in {span(closes - now)}" if closes > now else "closed")
    yield spread(line("snapshots kept", MUTED), span(run.runbook.keep))


def event_cells(event: Event) -> tuple[Content, Content, Content, Content]:
    tone = TONES.get(event.kind) or {"held": WARN, "rollback_due": BAD}.get(event.kind, "")
    who = "" if event.actor == "driver" else f"by {event.actor}"
    detail = joined(event.detail, line(who, "bold"), line(event.reason, "italic"))
    subject = line(event.session_id) if event.session_id else line(event.run_id, MUTED)
    return line(clock(event.at), MUTED), subject, line(event.kind.replace("_", " "), tone), detail
