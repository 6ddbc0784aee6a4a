"""Puts a report in order, as the one list of blocks that both Markdown and HTML draw.

A run's report opens with what a manager needs, and goes on to the detail.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from migrator.core.audit import DRIVER, Event
from migrator.core.manifests import Manifest
from migrator.core.reports import Report, Verdict
from migrator.exports.report_blocks import (
    Block,
    ChartGroup,
    FactList,
    ReportHeading,
    ReportTable,
    ScoreHistogram,
    Sentence,
    Tone,
)
from migrator.exports.report_data import CauseRow, CheckEntry, ReportData, RunOpening
from migrator.exports.report_signals import SignalReport
from migrator.text import plural
from migrator.views.runs import verdict_word
from migrator.views.signals import SIGNALS_LEGEND, Standing

_TONES: dict[Standing, Tone] = {
    Standing.HARM: "harm",
    Standing.WORSE: "worse",
    Standing.UNKNOWN: "unknown",
    Standing.PASS: "pass",
}
_IN_THE_OPENING = ("Reason", "Rules out", "Signals", "Waiting for")
_FACTS_WITH_CODE = ("Method", "Label", "Skipped")
_GATES = "Only a signal that gates can block the run."
_EVENTS_THAT_NAME_A_CAUSE = ("cause", "decided")
_KINDS_OF_CAUSE = (
    "A cause is a difference that showed again when it was replayed under both instructions."
    " A firm one is critical. A soft one waits for a person to judge it."
)


@dataclass(frozen=True, slots=True)
class CheckList:
    """The checks, worst first. HTML has room for their turns, and Markdown for the findings of those that failed."""

    entries: list[CheckEntry]
    currency: str

    def outcomes(self, report: Report) -> ReportTable:
        """Returns each total of a check, such as tokens, before and after."""
        before = dict(report.original_outcomes)
        after = dict(report.new_outcomes)
        labels = {name: name.replace("_", " ") for name in before}
        if report.original_outcomes.cost or report.new_outcomes.cost:
            labels["cost"] = f"cost ({self.currency or 'no currency is set'})"
        rows = [(label, _number(before[name]), _number(after[name])) for name, label in labels.items()]
        if report.probes:
            passed = sum(probe.passed is True for probe in report.probes)
            rows.append(("probes passed", "not asked", f"{passed} of {len(report.probes)}"))
        return ReportTable(("Outcome", "Before", "After"), rows)


@dataclass(frozen=True, slots=True)
class EventTimeline:
    """The run's part of the audit log."""

    table: ReportTable


OutlineBlock = Block | CheckList | EventTimeline


def outline(data: ReportData) -> Iterator[OutlineBlock]:
    """Yields the whole report, from its title to the note on redaction."""
    yield ReportHeading(data.title, 1)
    if data.opening:
        yield from _opening(data, data.opening)
        yield ReportHeading("About the run")
        facts = {label: fact for label, fact in data.facts.items() if label not in _IN_THE_OPENING}
        yield FactList(facts, _FACTS_WITH_CODE)
        yield from _manifests("Manifest", data.manifests)
    else:
        yield FactList(data.facts, _FACTS_WITH_CODE)
        yield from _check_totals(data)
        if data.causes:
            yield ReportHeading("Causes")
            yield from _causes(data.causes)
        yield from _manifests("What changed", data.manifests)
    if any(bins := data.score_histogram):
        yield ReportHeading("Regression scores")
        yield Sentence("How many checks had each score, from 0 (no harm found) to 1.", "muted")
        yield ScoreHistogram(bins)
    if data.entries:
        yield ReportHeading("Checks, the worst first")
        yield CheckList(data.entries, data.currency)
    if data.timeline:
        yield ReportHeading("Timeline")
        yield EventTimeline(ReportTable(("When (UTC)", "Who", "What"), list(map(_event_row, data.timeline))))
    yield Sentence(data.redaction_note, "muted")


def _opening(data: ReportData, opening: RunOpening) -> Iterator[Block]:
    yield Sentence(opening.subtitle, "muted")
    yield ReportHeading("What changed")
    yield from opening.changes
    yield ReportHeading("Verdict")
    yield from opening.verdict
    yield from _check_totals(data)
    yield ReportHeading("Causes and decisions")
    if data.causes:
        yield from _causes(data.causes)
    elif any(entry.verdict is not Verdict.INCONCLUSIVE for entry in data.entries):
        yield Sentence("The checks confirmed no cause.")
    else:
        yield Sentence("No check has reached a verdict, so no cause could be found.")
    yield from opening.other_decisions
    yield ReportHeading("Customers served")
    yield from opening.served
    yield ReportHeading("Live traffic")
    yield from _signals(data.signals)
    yield ReportHeading("What a rollback could not undo")
    yield from opening.lasting_calls


def _check_totals(data: ReportData) -> Iterator[Block]:
    facts = {"Checks": data.count_checks(verdict_word)}
    removals = Counter(entry.removed for entry in data.entries if entry.removed)
    if removals:
        gone = " and ".join(f"{removal} for {plural(count, 'check')}" for removal, count in removals.items())
        facts["Content"] = f"{gone.capitalize()}. The verdicts remain, but the conversations cannot be shown."
    yield FactList(facts)
    if data.glossary:
        yield Sentence(data.glossary, "muted")


def _causes(causes: list[CauseRow]) -> Iterator[Block]:
    headings = ["Cause", "Kind", "Sessions", "Decision"]
    rows = [_cause_cells(cause) for cause in causes]
    if any(cause.reason for cause in causes):
        headings.append("Reason")
        rows = [[*cells, cause.reason] for cells, cause in zip(rows, causes, strict=True)]
    yield ReportTable(headings, rows)
    yield Sentence(_KINDS_OF_CAUSE, "muted")


def _cause_cells(cause: CauseRow) -> list[str | Sentence]:
    is_undecided = cause.decision == "undecided"
    return [
        Sentence(f"{cause.summary} `{cause.id}`", has_code=True),
        Sentence(cause.firmness, "harm" if cause.firmness == "firm" else ""),
        cause.sessions,
        Sentence(cause.decision, "unknown" if is_undecided else ""),
    ]


def _signals(signals: SignalReport) -> Iterator[Block]:
    if signals.why_none:
        yield Sentence(signals.why_none)
    explained: set[str] = set()

    def explain(note: str) -> Iterator[Block]:
        """Yields a note only the first time, since a run may have a comparison for each wave."""
        if note and note not in explained:
            explained.add(note)
            yield Sentence(note, "muted")

    for comparison in signals.comparisons:
        yield ReportHeading(f"Signals {comparison.title}", 3)
        yield Sentence(" ".join(comparison.notes))
        rows: list[list[str | Sentence]] = [
            [*row.cells[:-1], Sentence(row.finding, _TONES.get(row.standing, ""))] for row in comparison.rows
        ]
        if rows:
            yield ReportTable(comparison.headings, rows)
            yield from explain(f"{SIGNALS_LEGEND} {_GATES}")
        if comparison.charts:
            yield ChartGroup(comparison.charts)
        yield from explain(comparison.chart_note)
    if signals.metrics:
        yield ReportHeading("Outside metrics", 3)
    for metric in signals.metrics:
        yield Sentence(f"Metric {metric.text}", _TONES.get(metric.standing, ""))


def _manifests(title: str, manifests: list[Manifest]) -> Iterator[Block]:
    if manifests:
        yield ReportHeading(title)
    for number, manifest in enumerate(manifests, 1):
        if len(manifests) > 1:
            yield ReportHeading(f"Group {number} of the sessions", 3)
        yield FactList(manifest.summary)
        if manifest.differences:
            yield ReportTable(("Fact", "Before", "After"), manifest.differences)


def _event_row(event: Event) -> tuple[str, str, Sentence]:
    parts = [event.kind.replace("_", " "), event.session_id, event.detail]
    if event.reason:
        parts.append(f"“{event.reason}”")
    when = datetime.fromtimestamp(event.at, UTC)
    is_the_products = event.actor == DRIVER.name or event.kind in _EVENTS_THAT_NAME_A_CAUSE
    has_code = is_the_products and "`" not in (event.session_id or "")
    what = Sentence(" · ".join(filter(None, parts)), has_code=has_code)
    return f"{when:%Y-%m-%d %H:%M:%S}", event.actor, what


def _number(value: float | None) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, float):
        return f"{value:,.4g}"
    return f"{value:,}"
