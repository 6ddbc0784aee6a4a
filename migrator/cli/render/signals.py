"""Formats what a run's watches and outside metrics found."""

from collections.abc import Iterator

from migrator.cli.render.layout import table
from migrator.views.signals import SIGNALS_LEGEND, SignalsView


def render_signals(signals: SignalsView) -> Iterator[str]:
    """Yields a table for each comparison and then the outside metrics, each after an empty line."""
    for comparison in signals.comparisons:
        yield ""
        yield f"SIGNALS {comparison.title}"
        yield f"  {comparison.summary}"
        if rows := [row.cells for row in comparison.rows()]:
            yield from table([[heading.upper() for heading in comparison.headings], *rows], "  ")
        yield from (f"  {caveat}" for caveat in comparison.caveats)
    if any(result.sessions for result in signals.watches):
        yield f"  {SIGNALS_LEGEND}"
    if signals.metrics:
        yield ""
        yield "OUTSIDE METRICS, which all gate"
        yield from table(([row.text] for row in signals.metric_rows), "  ")
