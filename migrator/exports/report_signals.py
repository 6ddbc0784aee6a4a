"""Gathers and redacts what a report says about live signals and outside metrics."""

from dataclasses import dataclass, field, replace

from migrator.exports.redaction import Redact
from migrator.views.signals import ComparisonRow, ComparisonView, MetricRow, SignalsView


@dataclass(frozen=True, slots=True)
class ComparisonTable:
    """One comparison, as a report shows it."""

    title: str
    notes: list[str]
    """Sentences on what was compared, and on what was left out."""
    headings: tuple[str, ...]
    rows: list[ComparisonRow]


@dataclass(frozen=True, slots=True)
class SignalReport:
    """The part of a report that is about live traffic. It is empty for a replay."""

    comparisons: list[ComparisonTable] = field(default_factory=list)
    metrics: list[MetricRow] = field(default_factory=list)


def gather_signals(signals: SignalsView, redact: Redact) -> SignalReport:
    return SignalReport(
        [_comparison_table(comparison, redact) for comparison in signals.comparisons],
        [replace(row, name=redact(row.name), text=redact(row.text)) for row in signals.metric_rows],
    )


def _comparison_table(comparison: ComparisonView, redact: Redact) -> ComparisonTable:
    return ComparisonTable(
        title=comparison.title,
        notes=[f"{note.capitalize()}." for note in (comparison.summary, *comparison.caveats)],
        headings=comparison.headings,
        rows=[replace(row, name=redact(row.name)) for row in comparison.rows()],
    )
