"""Draws the gate panel, which shows how the latest checks scored against the runbook's thresholds."""

from collections.abc import Iterator

from textual.content import Content

from migrator.core.reports import Verdict
from migrator.tui.render.charts import sparkline
from migrator.tui.render.rows import BLANK, Row, note, spread
from migrator.tui.render.text import BAD, FAINT, MUTED, STATE_COLOURS, WARN, joined, line
from migrator.views.runs import RunCharts, RunView, verdict_word


def last_checked_step(view: RunView) -> int | None:
    """Return the index of the last step that has finished a check, if any has."""
    return max((index for index, step in enumerate(view.steps) if step.tally.total), default=None)


def gate_title(view: RunView) -> Content:
    index = last_checked_step(view)
    if index is None:
        return line("Gate")
    return joined("Gate", line(view.steps[index].step))


def gate_rows(view: RunView, charts: RunCharts) -> Iterator[Row]:
    """Yield the thresholds, and the scores and counts of the last step that has finished a check."""
    policy = view.run.runbook.replay
    thresholds = (
        spread(line("review above", MUTED), f"{policy.review_above:.2f}"),
        spread(line("block above", MUTED), f"{policy.block_above:.2f}"),
    )
    index = last_checked_step(view)
    if index is None:
        yield note("Nothing has been checked.")
        yield from thresholds
        return
    tally = view.steps[index].tally
    mean = line("none", WARN)
    if tally.mean is not None:
        mean = line(f"{tally.mean:.2f}")
    yield spread(line("mean regression", MUTED), mean)
    yield from thresholds
    yield spread(line("passed", MUTED), f"{tally.passed:,} of {tally.total:,}")
    yield _problem_count_row("with a firm cause", tally.critical, BAD)
    yield _problem_count_row("inconclusive", tally.inconclusive, WARN)
    yield spread(line("suspects, by chance", MUTED), f"{tally.by_chance:,}")
    if histogram := charts.histograms.get(index):
        yield BLANK
        yield from _histogram_rows(histogram)


def _problem_count_row(label: str, count: int, colour: str) -> Row:
    style = f"bold {colour}" if count else ""
    return spread(line(label, MUTED), line(f"{count:,}", style))


def _histogram_rows(histogram: dict[Verdict, list[int]]) -> Iterator[Row]:
    """Draw a line for each verdict, given how many of its scores fall in each tenth from 0 to 1."""
    highest = max(map(max, histogram.values()))
    for verdict in (Verdict.BLOCK, Verdict.REVIEW, Verdict.PASS):
        if counts := histogram.get(verdict):
            colour = STATE_COLOURS[verdict]
            bars = sparkline([count or None for count in counts], highest, colour, bar_width=2)
            yield spread(line(verdict_word(verdict), colour), bars)
    yield spread(line("score", MUTED), Content.assemble(("0 ", MUTED), ("─" * 16, FAINT), (" 1", MUTED)))
