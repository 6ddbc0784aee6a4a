"""Formats causes, each with the sessions that it was found in."""

from collections.abc import Iterator, Sequence

from migrator.cli.render.layout import Advice, labelled
from migrator.core.causes import RunCause
from migrator.core.findings import Cause
from migrator.core.reports import Report
from migrator.text import plural
from migrator.views.report_totals import causes_of_reports

_MOST_NAMED = 5


def render_run_causes(causes: Sequence[RunCause]) -> Iterator[str]:
    for cause in causes:
        yield from _cause(cause.cause, cause.session_ids, cause.outcome)


def render_report_causes(reports: Sequence[Report]) -> Iterator[str]:
    """Yields the causes that a `replay` or a `compare` found, the commonest first."""
    for cause, session_ids, accepted in causes_of_reports(reports):
        yield from _cause(cause, session_ids, "accepted" if accepted else "")


def ways_to_decide(run_id: str, cause: RunCause) -> list[Advice]:
    """Returns each way to decide a cause, with its command."""
    command = f"migrator review {run_id} --cause {cause.id}"
    return [
        ("To accept it for the whole run", f"{command} --accept --reason TEXT"),
        ("To roll the run back", f"{command} --rollback --reason TEXT"),
    ]


def _cause(cause: Cause, session_ids: list[str], outcome: str) -> Iterator[str]:
    yield from labelled(cause.id, f"{cause.summary}. {cause.explanation}".strip())
    facts = ["firm" if cause.firm else "soft", plural(len(session_ids), "session")]
    if outcome:
        facts.append(outcome)
    yield from labelled("", "; ".join(facts))
    yield from labelled("", _first_ids(session_ids))


def _first_ids(session_ids: list[str]) -> str:
    text = ", ".join(session_ids[:_MOST_NAMED]).replace("\n", "\\n")
    if len(session_ids) > _MOST_NAMED:
        text += f" and {len(session_ids) - _MOST_NAMED:,} more"
    return text
