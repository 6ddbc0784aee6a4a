"""Words the parts of a report that are the same in Markdown and in HTML."""

from migrator.core.audit import Event
from migrator.core.reports import Report
from migrator.exports.report_data import ReportData

CAUSE_HEADINGS = ("Cause", "What", "Kind", "Sessions", "Decision")
"""The column headings for the fields of a `CauseRow`."""


def header_facts(data: ReportData) -> dict[str, str]:
    """Returns the labelled lines at the top of a report."""
    facts = data.facts | {"Checks": data.verdict_counts}
    if data.unchecked:
        facts["Moved with no verdict"] = f"{data.unchecked:,}"
    return facts


def outcome_rows(report: Report) -> list[tuple[str, str, str]]:
    """Returns a row for each total of a check, such as tokens: its name, and its value before and after."""
    before = dict(report.original_outcomes)
    after = dict(report.new_outcomes)
    rows = [(name.replace("_", " "), _number(before[name]), _number(after[name])) for name in before]
    if report.probes:
        passed = sum(probe.passed is True for probe in report.probes)
        rows.append(("probes passed", "not asked", f"{passed} of {len(report.probes)}"))
    return rows


def _number(value: float | None) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, float):
        return f"{value:,.4g}"
    return f"{value:,}"


def describe_event(event: Event) -> str:
    """Describes an audit record on one line, for the timeline."""
    parts = [event.kind.replace("_", " "), event.session_id, event.detail]
    if event.reason:
        parts.append(f"“{event.reason}”")
    return " · ".join(filter(None, parts))
