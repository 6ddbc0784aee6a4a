"""Gathers and redacts what a report says about live signals and outside metrics."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from migrator.core.signals import Control, WatchResult
from migrator.exports.redaction import Redact
from migrator.exports.report_blocks import ChartSeries, TimeChart
from migrator.views.signals import ComparisonRow, ComparisonView, MetricRow, SignalChart, SignalsView

_DAY_SECONDS = 86400
_TOP_OF_AN_EMPTY_CHART = 1.0


@dataclass(frozen=True, slots=True)
class ComparisonTable:
    """One comparison, as a report shows it."""

    title: str
    notes: list[str]
    """Sentences on what was compared, and on what was left out."""
    headings: tuple[str, ...]
    rows: list[ComparisonRow]
    charts: list[TimeChart]
    chart_note: str
    """Says how to read the charts, or why there are none."""


@dataclass(frozen=True, slots=True)
class SignalReport:
    """The part of a report that is about live traffic. It is empty for a replay."""

    comparisons: list[ComparisonTable] = field(default_factory=list)
    metrics: list[MetricRow] = field(default_factory=list)
    why_none: str = ""
    """Says why a run has no comparison."""


def gather_signals(signals: SignalsView, redact: Redact) -> SignalReport:
    return SignalReport(
        [_comparison_table(comparison, redact) for comparison in signals.comparisons],
        [replace(row, name=redact(row.name), text=redact(row.text)) for row in signals.metric_rows],
        signals.why_none,
    )


def _comparison_table(comparison: ComparisonView, redact: Redact) -> ComparisonTable:
    drawable = (chart for chart in comparison.charts() if _has_values(chart.changed))
    charts = [_time_chart(chart, comparison, redact) for chart in drawable]
    return ComparisonTable(
        title=comparison.title,
        notes=[f"{note.capitalize()}." for note in (comparison.summary, *comparison.caveats)],
        headings=comparison.headings,
        rows=[replace(row, name=redact(row.name)) for row in comparison.rows()],
        charts=charts,
        chart_note=_chart_note(comparison.result, charts),
    )


def _chart_note(result: WatchResult, charts: list[TimeChart]) -> str:
    if result.sessions and not result.history:
        return "There is no chart: the release that watched this run kept only the totals."
    if not charts:
        return ""
    note = "Each point is an equal part of the period, in UTC. A gap is a part with no turn."
    if result.control is Control.BEFORE:
        note += " The control's turns from before the period are not drawn."
    return note


def _has_values(values: list[float | None]) -> bool:
    return any(value is not None for value in values)


def _time_chart(chart: SignalChart, comparison: ComparisonView, redact: Redact) -> TimeChart:
    series = []
    for name, values in zip(comparison.headings[1:3], (chart.changed, chart.control), strict=True):
        if _has_values(values):
            labels = ["no turn" if value is None else chart.format_value(value) for value in values]
            series.append(ChartSeries(name, values, labels))
    title = redact(chart.row.name)
    if chart.row.gates:
        title += ", share of turns"
    top = chart.highest or _TOP_OF_AN_EMPTY_CHART
    return TimeChart(
        title, _times(comparison.result, len(chart.changed)), series, top, chart.format_value(top)
    )


def _times(result: WatchResult, parts: int) -> list[str]:
    """Returns the bounds of the period's parts, precise enough to tell them apart."""
    length = result.looked_at - result.since
    bounds = [datetime.fromtimestamp(result.since + length * part / parts, UTC) for part in range(parts + 1)]
    if length >= _DAY_SECONDS:
        return [f"{bound:%b %d %H:%M}" for bound in bounds]
    if length < parts:
        return [f"{bound:%H:%M:%S.%f}"[:-4] for bound in bounds]
    return [f"{bound:%H:%M:%S}" for bound in bounds]
