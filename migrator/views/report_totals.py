"""Adds up the reports of one `migrator replay` or `migrator compare`."""

from collections.abc import Sequence
from typing import NamedTuple

from migrator.core.assurance import Assurance
from migrator.core.findings import Cause
from migrator.core.reports import Level, Report, Verdict, describe_level
from migrator.views.assurance import describe_ruled_out, describe_screening


class CauseOfReports(NamedTuple):
    """A cause, with the sessions whose reports show it."""

    cause: Cause
    session_ids: list[str]
    accepted: bool


def causes_of_reports(reports: Sequence[Report]) -> list[CauseOfReports]:
    """Groups the reports by their causes, the commonest first."""
    grouped: dict[str, CauseOfReports] = {}
    for report in reports:
        unaccepted = {finding.cause for finding in report.serious}
        for cause in report.causes:
            group = grouped.setdefault(cause.id, CauseOfReports(cause, [], cause.id not in unaccepted))
            group.session_ids.append(report.session_id)
    return sorted(grouped.values(), key=lambda group: -len(group.session_ids))


def levels_of_reports(reports: Sequence[Report]) -> dict[Level, str]:
    """Explains each level at which the reports were made. Those that replayed nothing count only if all did so."""
    made = [report for report in reports if report.replayed] or reports
    fixtures = [tool for report in made for tool in report.fixture_tools]
    live = [tool for report in made for tool in report.live_tools]
    levels = {report.level: report.replayed for report in made}
    return {
        level: describe_level(level, fixtures, live, replayed=replayed) for level, replayed in levels.items()
    }


def summarize_reports(reports: Sequence[Report]) -> dict[str, str]:
    """Returns up to two labelled sentences: what became of the suspects, and what harm the passes rule out."""
    facts = {}
    suspects = [suspect for report in reports for suspect in report.suspects]
    by_chance = sum(suspect.outcome == "chance" for suspect in suspects)
    trends = sum(report.cumulative_degradation_detected for report in reports)
    if screening := describe_screening(by_chance, trends):
        facts["Suspects"] = screening
    # At the protocol level the replies are recorded ones, which say nothing of what a model would do.
    if reports and reports[0].level != "protocol":
        facts["Rules out"] = describe_ruled_out(
            sum(report.verdict is Verdict.PASS for report in reports),
            sum(report.verdict is Verdict.INCONCLUSIVE for report in reports),
            harm_found=any(report.verdict in (Verdict.REVIEW, Verdict.BLOCK) for report in reports),
            any_accepted=any(report.assurance is Assurance.ACCEPTED for report in reports),
        )
    return facts
