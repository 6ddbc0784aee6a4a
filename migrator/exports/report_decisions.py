"""Finds, in the audit log, the reason for each decision that a person made in a run."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from migrator.core.audit import Event
from migrator.core.causes import BY_THE_RUNBOOK, RunCause
from migrator.core.runs import Run
from migrator.exports.audit_log import all_events
from migrator.exports.redaction import Redact
from migrator.exports.report_blocks import Block, ReportHeading, ReportTable
from migrator.store import Tx
from migrator.text import plural
from migrator.views.runs import state_word

_NO_REASON = "none given"
_ON_A_CAUSE = re.compile(r"\w+ on cause (?P<id>[\w-]+):")
_ON_A_HOLD = re.compile(r"(?P<decision>\w+) on hold \d+ \((?P<kind>\w+)\)")


def reasons_for_causes(
    tx: Tx, run: Run, causes: Iterable[RunCause], events: Iterable[Event]
) -> dict[str, str]:
    """Returns why each decided cause was decided so, by its id. One accepted on staging has its reason from there."""
    given: dict[str, str] = {}
    for earlier_run in {cause.run_id for cause in run.migration.inherited_causes}:
        given |= _given_reasons(all_events(tx, earlier_run))
    given |= _given_reasons(events)
    reasons = {}
    for cause in causes:
        if cause.decided_by == BY_THE_RUNBOOK:
            reasons[cause.id] = "The runbook lists it as accepted."
        elif cause.decision:
            reasons[cause.id] = given.get(cause.id) or _NO_REASON
    return reasons


def _given_reasons(events: Iterable[Event]) -> dict[str, str]:
    return {
        match["id"]: event.reason
        for event in events
        if event.kind == "decided" and (match := _ON_A_CAUSE.match(event.detail))
    }


def describe_other_decisions(events: Iterable[Event], redact: Redact) -> Iterator[Block]:
    """Yields a table of the decisions on holds and tickets, with those that are alike in one row."""
    alike: Counter[tuple[str, ...]] = Counter()
    for event in events:
        if event.kind == "decided" and (match := _ON_A_HOLD.match(event.detail)):
            noun = "ticket" if event.session_id else "hold"
            alike[noun, match["kind"], match["decision"], event.actor, event.reason] += 1
    rows = [
        (f"{plural(count, noun)} ({state_word(kind)})", decision, actor, reason or _NO_REASON)
        for (noun, kind, decision, actor, reason), count in alike.items()
    ]
    if rows:
        yield ReportHeading("Other decisions", 3)
        yield ReportTable(("On", "Decision", "By", "Reason"), redact(rows))
