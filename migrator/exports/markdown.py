"""Renders a report as Markdown, for a change request or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple

from migrator.core.audit import Event
from migrator.core.manifests import Manifest
from migrator.core.reports import Verdict
from migrator.core.values import iso_time
from migrator.exports.report_data import CheckEntry, ReportData
from migrator.exports.report_signals import SignalReport
from migrator.exports.report_text import CAUSE_HEADINGS, describe_event, header_facts, outcome_rows
from migrator.text import clip, printable
from migrator.views.signals import SIGNALS_LEGEND

_MAX_FAILING_CHECKS = 20
_MAX_EVENTS = 100
_MAX_TEXT_LENGTH = 400
_MARKUP = re.compile(r"[\\`*_\[\]<>|#!~&@$]|(?<=\w):(?=//)|(?<=www)\.")


def render(data: ReportData) -> str:
    return "\n\n".join(_blocks(data))


def _blocks(data: ReportData) -> Iterator[str]:
    """Yields each heading, paragraph, list and table of the report."""
    yield f"# {_escape(data.title)}"
    yield "\n".join(f"- **{label}:** {_escape(fact)}" for label, fact in header_facts(data).items())
    if data.glossary:
        yield data.glossary
    yield from _signals(data.signals)
    if data.causes:
        yield "## Causes"
        yield _table(CAUSE_HEADINGS, map(astuple, data.causes))
    for manifest in data.manifests:
        yield from _manifest(manifest)
    if failing := [entry for entry in data.entries if entry.verdict is not Verdict.PASS]:
        yield "## Checks that did not pass"
        for entry in failing[:_MAX_FAILING_CHECKS]:
            yield from _failing_check(entry)
        if len(failing) > _MAX_FAILING_CHECKS:
            yield f"And {len(failing) - _MAX_FAILING_CHECKS:,} more."
    if data.timeline:
        yield from _timeline(data.timeline)
    yield f"*{data.redaction_note}*"


def _signals(signals: SignalReport) -> Iterator[str]:
    for comparison in signals.comparisons:
        yield f"## Signals {_escape(comparison.title)}"
        yield from map(_escape, comparison.notes)
        if comparison.rows:
            yield _table(comparison.headings, (row.cells for row in comparison.rows))
            yield SIGNALS_LEGEND
    if signals.metrics:
        yield "## Outside metrics"
        yield "\n".join(f"- Metric {_escape(metric.text)}" for metric in signals.metrics)


def _manifest(manifest: Manifest) -> Iterator[str]:
    yield "## What changed"
    yield "\n".join(f"- **{label}:** {names}" for label, names in manifest.summary.items())
    if rows := manifest.differences:
        yield _table(("Fact", "Before", "After"), rows)


def _failing_check(entry: CheckEntry) -> Iterator[str]:
    yield f"### {_escape(entry.session_id)}: {entry.verdict} ({entry.kind})"
    yield f"Why: {_escape(entry.reason)}"
    if entry.report is None:
        return
    rows = [
        (finding.turn_index, finding.severity, finding.description, " / ".join(finding.evidence))
        for finding in entry.report.serious
    ]
    if rows:
        yield _table(("Turn", "Severity", "Finding", "Evidence"), rows)
    yield _table(("Outcome", "Before", "After"), outcome_rows(entry.report))


def _timeline(events: list[Event]) -> Iterator[str]:
    """Yields the table of events. Of a long timeline it shows only the start and the end."""
    left_out = len(events) - _MAX_EVENTS
    if left_out > 0:
        half = _MAX_EVENTS // 2
        events = events[:half] + events[-half:]
    rows = ((iso_time(event.at), event.actor, describe_event(event)) for event in events)
    yield "## Timeline"
    yield _table(("When", "Who", "What"), rows)
    if left_out > 0:
        yield f"{left_out:,} in the middle are left out."


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(headings)} |", "|" + "---|" * len(headings)]
    lines += (f"| {' | '.join(map(_escape, row))} |" for row in rows)
    return "\n".join(lines)


def _escape(value: object) -> str:
    """Puts a value on one line, and escapes it so that it cannot become markup, a link or a mention."""
    line = printable(clip(str(value), _MAX_TEXT_LENGTH))
    return _MARKUP.sub(r"\\\g<0>", line)
