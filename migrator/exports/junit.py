"""Renders a report as JUnit XML, for a CI system. A check that did not run is an error or a skip, never a pass."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from migrator.core.reports import Verdict
from migrator.exports.report_data import CheckEntry, ReportData
from migrator.exports.report_signals import SignalReport
from migrator.text import printable
from migrator.views.signals import Standing

_RESULT_TAGS = {Verdict.REVIEW: "failure", Verdict.BLOCK: "failure", Verdict.INCONCLUSIVE: "error"}
_STANDING_TAGS = {
    Standing.HARM: "failure",
    Standing.WORSE: "failure",
    Standing.UNKNOWN: "skipped",
    Standing.NO_ALARM: "skipped",
    Standing.SHOWN: "skipped",
    Standing.PASS: None,
}
_TOTALS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
"""Each total of a test suite, with the path of the elements that it counts."""


def render(data: ReportData) -> str:
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name=_xml_safe(data.title))
    properties = SubElement(suite, "properties")
    for name, value in _properties(data):
        SubElement(properties, "property", name=_xml_safe(name.lower()), value=_xml_safe(value))

    if data.failure:
        suite.append(_test_case("run", "the run completed", "failure", data.failure))
    if data.unchecked or not data.entries:
        message = f"{data.unchecked:,} were not; {data.verdict_counts}"
        suite.append(_test_case("run", "every session that moved was verified", "skipped", message))
    suite.extend(list(_signal_cases(data.signals)))
    for entry in data.entries:
        suite.append(_check_case(entry))

    for total, path in _TOTALS.items():
        suite.set(total, str(len(suite.findall(path))))
    indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(suites, "unicode")


def _properties(data: ReportData) -> Iterator[tuple[str, str]]:
    yield from data.facts.items()
    yield "checks", data.verdict_counts
    for cause in data.causes:
        yield f"cause {cause.id}", f"{cause.summary} ({cause.firmness}; {cause.decision}; {cause.sessions})"
    for comparison in data.signals.comparisons:
        for row in comparison.rows:
            gate = "gates" if row.gates else "does not gate"
            yield f"signal {row.name} {comparison.title}", f"{row.changed} against {row.control} ({gate})"
    for manifest in data.manifests:
        yield from manifest.summary.items()


def _signal_cases(signals: SignalReport) -> Iterator[Element]:
    """Yields a case for each metric, and for each signal that gates or looks worse. A signal never passes."""
    for comparison in signals.comparisons:
        notes = " ".join(comparison.notes)
        if not comparison.rows:
            yield _test_case("signal", f"signals {comparison.title}", "skipped", notes)
        for row in comparison.rows:
            if row.gates or row.standing.is_concern:
                message = f"{row.finding}: {row.changed} on the change against {row.control}. {notes}"
                yield _test_case(
                    "signal", f"{row.name} {comparison.title}", _STANDING_TAGS[row.standing], message
                )
    for metric in signals.metrics:
        yield _test_case("metric", metric.name, _STANDING_TAGS[metric.standing], metric.text)


def _check_case(entry: CheckEntry) -> Element:
    lines = []
    if entry.report:
        for finding in entry.report.serious:
            evidence = " / ".join(finding.evidence)
            lines.append(f"Turn {finding.turn_index}, {finding.severity}: {finding.description} {evidence}")
    message = f"{entry.label}: {entry.reason}"
    return _test_case(
        entry.kind, entry.session_id, _RESULT_TAGS.get(entry.verdict), message, "\n".join(lines)
    )


def _test_case(kind: str, name: str, result_tag: str | None, message: str, body: str = "") -> Element:
    """Makes a test case. With no `result_tag` it has passed, and the message is its output."""
    case = Element("testcase", classname=f"migrator.{kind}", name=_xml_safe(name))
    if result_tag:
        SubElement(case, result_tag, message=_xml_safe(message)).text = _xml_safe(body)
    else:
        SubElement(case, "system-out").text = _xml_safe(message)
    return case


def _xml_safe(text: str) -> str:
    """Replaces the characters that XML does not allow, even as character references."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
