"""Causes."""

from collections.abc import Iterator, Sequence

from migrator.cli.render.layout import labelled
from migrator.core.causes import RunCause
from migrator.core.reports import Cause, Report
from migrator.text import plural
from migrator.views.report_totals import causes_of_reports

_MOST_NAMED = 5


def of_run(causes: Sequence[RunCause]) -> Iterator[str]:
    for cause in causes:
        yield from _described(cause.cause, f"{plural(len(cause.session_ids), 'session')}; {cause.outcome}")
        yield from labelled("", _some_of(cause.session_ids))


def of_reports(reports: Sequence[Report]) -> Iterator[str]:
    """Lists the causes of a `replay` or `compare`, the commonest first."""
    for cause, session_ids, accepted in causes_of_reports(reports):
        yield from _described(cause, plural(len(session_ids), "session") + ("; accepted" if accepted else ""))
        yield from labelled("", _some_of(session_ids))


def decisions(run_id: str, cause: RunCause) -> Iterator[tuple[str, str]]:
    """Yields each way to decide a cause, with its command."""
    command = f"migrator review {run_id} --cause {cause.id}"
    yield "To accept it for the whole run", f"{command} --accept --reason TEXT"
    yield "To roll the run back", f"{command} --rollback --reason TEXT"


def _described(cause: Cause, standing: str) -> Iterator[str]:
    yield from labelled(cause.id, f"{cause.summary}. {cause.explanation}".strip())
    yield from labelled("", f"{'firm' if cause.firm else 'soft'}; {standing}")


def _some_of(session_ids: list[str]) -> str:
    more = len(session_ids) - _MOST_NAMED
    named = ", ".join(session_ids[:_MOST_NAMED]).replace("\n", "\\n")
    return f"{named} and {more:,} more" if more > 0 else named
