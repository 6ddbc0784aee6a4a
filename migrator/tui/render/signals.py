"""Draws a run's live signals and outside metrics."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from textual.content import Content

from migrator.text import format_duration
from migrator.tui.render.charts import sparkline
from migrator.tui.render.rows import BLANK, Row, note, row, section
from migrator.tui.render.text import ACTIVE, BAD, GOOD, MUTED, WARN, as_sentence, joined, line
from migrator.views.signals import (
    SIGNALS_LEGEND,
    ComparisonRow,
    ComparisonView,
    MetricRow,
    SignalChart,
    SignalsView,
    Standing,
)

# No alarm is not a pass, so it is not green.
_STYLES = {
    Standing.HARM: f"bold {BAD}",
    Standing.WORSE: f"bold {WARN}",
    Standing.UNKNOWN: WARN,
    Standing.NO_ALARM: "",
    Standing.SHOWN: MUTED,
    Standing.PASS: GOOD,
}
_WIDEST_COLUMN = 24


def panel_title(signals: SignalsView) -> Content:
    if not signals.watches:
        return line("Signals")
    return joined("Signals", signals.comparisons[-1].title)


def panel_subtitle(signals: SignalsView) -> Content | None:
    """Show what the watch is waiting for, or else the concerns that an earlier comparison had."""
    if signals.waiting_for:
        return line(f"waiting for {signals.waiting_for}", WARN)
    if any(result.concerns for result in signals.watches[:-1]):
        return line(signals.warning, WARN)
    return None


def panel_rows(signals: SignalsView, most: int) -> list[Row]:
    """Return the latest comparison and the metrics in at most `most` lines. Those that need attention come first."""
    listed: list[tuple[Standing, Row]] = []
    if signals.watches:
        latest = signals.comparisons[-1]
        signal_rows = list(latest.rows(with_p95=False))
        first, *drawn = _table(latest, signal_rows, wrap=False)
        listed += zip((signal.standing for signal in signal_rows), drawn, strict=True)
        listed += [(Standing.UNKNOWN, row(line(caveat, WARN), wrap=False)) for caveat in latest.caveats]
    else:
        first = note(signals.why_none)
    listed += [(metric.standing, _metric_row(metric, wrap=False)) for metric in signals.metric_rows]
    if len(listed) < most:
        return [first, *(drawn_row for _, drawn_row in listed)]
    listed.sort(key=lambda pair: list(Standing).index(pair[0]))
    shown = [drawn_row for _, drawn_row in listed[: most - 2]]
    return [first, *shown, note(f"And {len(listed) - len(shown):,} more on the outcome screen.")]


def chart_rows(comparison: ComparisonView, *, most: int | None = None, wide: bool = False) -> list[Row]:
    """Return a table of the signals over time, with each one's evidence of harm. The worst `most` are kept."""
    charts = sorted(comparison.charts(), key=lambda chart: list(Standing).index(chart.row.standing))
    if not charts:
        return []
    period = format_duration(comparison.result.looked_at - comparison.result.since)
    _, changed, control, *_ = comparison.headings
    titles = (f"OVER {period}", changed.upper(), control.upper(), "TALLEST BAR", "EVIDENCE")
    table = [tuple(line(title, MUTED) for title in titles)]
    table += [_chart_cells(chart, bar_width=2 if wide else 1) for chart in charts]
    *columns, _ = zip(*table, strict=True)
    widths = tuple(min(_WIDEST_COLUMN, max(cell.cell_length for cell in column)) for column in columns)
    # Rows that are left out count towards the widths, so that the charts line up with the table above them.
    heading, *rows = (row(*cells, widths=widths, wrap=False, gap=2) for cells in table)
    return [heading, *rows[:most]]


def _chart_cells(chart: SignalChart, bar_width: int) -> tuple[Content, ...]:
    standing = chart.row.standing
    colour = _STYLES[standing] if standing.is_concern else ACTIVE
    evidence = line("not judged" if chart.row.gates else "does not gate", MUTED)
    if chart.evidence is not None and chart.threshold is not None:
        amount = f"{chart.evidence:,.1f} of" if chart.evidence < chart.threshold else "reached"
        evidence = line(f"{amount} {chart.threshold:,.0f}", _STYLES[standing])
    return (
        line(chart.row.name),
        sparkline(chart.changed, chart.highest, colour, bar_width),
        sparkline(chart.control, chart.highest, MUTED, bar_width),
        line(chart.scale, MUTED),
        evidence,
    )


def signal_sections(signals: SignalsView, *, narrow: bool = False) -> Iterator[Row]:
    """Yield every comparison in full, and then the metrics. A narrow pane gets a list, and no table or chart."""
    if signals.why_none:
        yield from section("Signals", [note(signals.why_none)])
    for comparison in signals.comparisons:
        rows = [note(as_sentence(comparison.summary), "")]
        if signal_rows := list(comparison.rows()):
            drawn = _list(signal_rows) if narrow else _table(comparison, signal_rows, wrap=True)
            rows += [BLANK, *drawn]
        if not narrow and (charts := chart_rows(comparison)):
            rows += [BLANK, *charts]
        rows += [note(as_sentence(caveat), WARN) for caveat in comparison.caveats]
        yield from section(f"Signals {comparison.title}", rows, _heading_colour(comparison))
    if signals.waiting_for:
        yield note(f"Waiting for {signals.waiting_for}.", WARN)
    if any(result.sessions for result in signals.watches):
        yield from (BLANK, note(SIGNALS_LEGEND))
    yield from section("Outside metrics", (_metric_row(metric, wrap=True) for metric in signals.metric_rows))


def _heading_colour(comparison: ComparisonView) -> str:
    if comparison.result.harmed:
        return BAD
    return WARN if comparison.result.concerns else MUTED


def _table(comparison: ComparisonView, signals: Sequence[ComparisonRow], *, wrap: bool) -> Iterator[Row]:
    """Yield the headings and a row for each signal or, with no signals, one row that says why."""
    if not signals:
        yield note(as_sentence(comparison.summary))
        return
    name, changed, control, _, finding = (heading.upper() for heading in comparison.headings)
    columns = zip((name, changed, control), *(signal.cells for signal in signals), strict=False)
    widths = tuple(min(_WIDEST_COLUMN, max(map(cell_len, column))) for column in columns)
    headings = (line(heading, MUTED) for heading in (name, changed, control, finding))
    yield row(*headings, widths=widths, wrap=False, gap=2)
    for signal in signals:
        style = _STYLES[signal.standing]
        on_change = line(signal.changed, style if signal.standing.is_concern else "")
        yield row(signal.name, on_change, signal.control, _finding(signal), widths=widths, wrap=wrap, gap=2)


def _list(signals: Sequence[ComparisonRow]) -> Iterator[Row]:
    """Yield each signal's two sides, with its finding underneath."""
    for signal in signals:
        yield row(joined(line(signal.name, "bold"), f"{signal.changed} against {signal.control}", by=": "))
        yield row("", _finding(signal), widths=(1,))


def _finding(signal: ComparisonRow) -> Content:
    no_gate = None if signal.gates else line("does not gate", MUTED)
    return joined(line(signal.finding, _STYLES[signal.standing]), no_gate)


def _metric_row(metric: MetricRow, *, wrap: bool) -> Row:
    return row(joined(line("metric", MUTED), line(metric.text, _STYLES[metric.standing]), by=" "), wrap=wrap)
