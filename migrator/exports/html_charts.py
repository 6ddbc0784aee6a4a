"""Draws a report's charts in HTML: signals over time as inline SVG, and the scores as bars."""

from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from migrator.exports.html_tags import table, tag
from migrator.exports.report_blocks import ChartGroup, ChartSeries, ScoreHistogram, TimeChart
from migrator.text import printable

_TALLEST_BAR_PIXELS = 96
_VIEW_BOX = "0 0 320 150"
_LEFT = 48
_RIGHT = 316
_TOP = 10
_BOTTOM = 128
_SIDE_CLASSES = ("changed", "control")


def draw_charts(group: ChartGroup) -> Iterator[Element]:
    """Yields the charts side by side and then, folded away, their figures."""
    yield tag("div", *map(_chart, group.charts), css_class="charts")
    tables = (tag("div", tag("h4", title), table(figures)) for title, figures in group.figures)
    summary = tag("summary", "The figures in these charts")
    yield tag("details", summary, tag("div", *tables, css_class="charts"), css_class="more")


def _chart(chart: TimeChart) -> Element:
    svg = tag("svg", *_axes(chart), viewBox=_VIEW_BOX, role="img")
    svg.set("aria-label", printable(f"{chart.title}, from {chart.times[0]} to {chart.times[-1]} UTC"))
    legend = tag("p", css_class="legend")
    lines = []
    for series, side in zip(chart.series, _SIDE_CLASSES, strict=False):
        lines.append(tag("g", *_line(series, chart.top), css_class=side))
        legend.append(tag("span", series.name, css_class=side))
    svg.extend(reversed(lines))  # so that the change is drawn over its control
    return tag("figure", tag("figcaption", chart.title), svg, legend)


def _axes(chart: TimeChart) -> Iterator[Element]:
    for y, label in ((_TOP, chart.top_label), (_BOTTOM, "0")):
        yield tag("path", d=f"M{_LEFT} {y}H{_RIGHT}", css_class="grid")
        yield tag("text", label, x=str(_LEFT - 6), y=str(y + 4), css_class="end")
    yield tag("text", chart.times[0], x=str(_LEFT), y=str(_BOTTOM + 17))
    yield tag("text", chart.times[-1], x=str(_RIGHT), y=str(_BOTTOM + 17), css_class="end")


def _line(series: ChartSeries, top: float) -> Iterator[Element]:
    """Yields a dot for each value, and lines between neighbours. A part with no turn leaves a gap."""
    width = (_RIGHT - _LEFT) / len(series.values)
    for _, stretch in groupby(enumerate(series.values), key=lambda point: point[1] is None):
        points = [
            (f"{_LEFT + (index + 0.5) * width:.1f}", f"{_BOTTOM - value / top * (_BOTTOM - _TOP):.1f}")
            for index, value in stretch
            if value is not None
        ]
        if len(points) > 1:
            yield tag("polyline", points=" ".join(map(",".join, points)))
        for x, y in points:
            yield tag("circle", cx=x, cy=y, r="3")


def draw_histogram(histogram: ScoreHistogram) -> Element:
    figure = tag("figure", css_class="histogram")
    for label, count in zip(histogram.labels, histogram.counts, strict=True):
        pixels = 0
        if count:
            pixels = max(2, round(_TALLEST_BAR_PIXELS * count / max(histogram.counts)))
        bar = tag("i", style=f"height:{pixels}px")
        figure.append(tag("div", f"{count:,}" if count else "", bar, tag("small", label)))
    return figure
