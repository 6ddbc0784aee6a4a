"""Draws the gate panel, which shows how the latest checks scored against the runbook's thresholds."""

from collections.abc import Iterator

from textual.content import Content

from migrator.core.runbook import ReplayPolicy
from migrator.tui.render.rows import BLANK, Row, note, row, spread
from migrator.tui.render.text import BAD, FAINT, GOOD, MUTED, WARN, joined, line
from migrator.views.runs import RunCharts, RunView

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HISTOGRAM_HEIGHT = 3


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
        mean = line(f"{tally.mean:.2f}", _score_colour(tally.mean, policy))
    yield spread(line("mean regression", MUTED), mean)
    yield from thresholds
    yield spread(line("passed", MUTED), f"{tally.passed:,} of {tally.total:,}")
    yield _problem_count_row("firm cause", tally.critical, BAD)
    yield _problem_count_row("inconclusive", tally.inconclusive, WARN)
    yield spread(line("suspects, by chance", MUTED), f"{tally.by_chance:,}")
    if counts := charts.histograms.get(index):
        yield BLANK
        yield from _histogram_rows(counts, policy)


def _problem_count_row(label: str, count: int, colour: str) -> Row:
    style = f"bold {colour}" if count else ""
    return spread(line(label, MUTED), line(f"{count:,}", style))


def _score_colour(score: float, policy: ReplayPolicy) -> str:
    if score > policy.block_above:
        return BAD
    if score > policy.review_above:
        return WARN
    return GOOD


def _histogram_rows(counts: list[int], policy: ReplayPolicy) -> Iterator[Row]:
    """Draw a histogram of scores, given how many fall in each tenth from 0 to 1."""
    heights = [_bar_height(count, max(counts)) for count in counts]
    for level in reversed(range(_HISTOGRAM_HEIGHT)):
        bars = []
        for tenth, height in enumerate(heights):
            block = _BLOCKS[max(0, min(8, height - 8 * level))]
            bars.append((f"{block}{block} ", _score_colour((tenth + 0.5) / 10, policy)))
        yield row(Content.assemble(*bars), wrap=False)
    axis = ("─" * 9, FAINT)
    yield row(Content.assemble(("0 ", MUTED), axis, (" score ", MUTED), axis, (" 1", MUTED)))


def _bar_height(count: int, largest: int) -> int:
    """Return a bar's height in eighths of a line. One session still shows beside a thousand."""
    if not count:
        return 0
    return max(1, round(count / largest * 8 * _HISTOGRAM_HEIGHT))
