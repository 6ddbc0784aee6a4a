"""Words the parts of a plan that the CLI and the console both show."""

from collections.abc import Iterator
from itertools import islice

from migrator.core.plans import NearMiss, Plan
from migrator.core.runbook import Runbook
from migrator.text import first_few, format_duration, plural

_MAX_HANDOVERS_SHOWN = 5


def describe_members(plan: Plan) -> Iterator[str]:
    """Yields what the runbook asks of a session's id and attributes, and the first sessions that meet it."""
    sessions = plan.migration.runbook.sessions
    if sessions.ids:
        yield f"among {plural(len(sessions.ids), 'listed id')}"
    for name, values in sessions.where.items():
        yield f"where {name} is {' or '.join(values)}"
    for name, values in sessions.exclude.items():
        yield f"unless {name} is {' or '.join(values)}"
    if sessions.is_partial and plan.cohort.members:
        yield f"in order: {first_few([member.id for member in plan.cohort.members])}"


def describe_left_out(plan: Plan) -> Iterator[str]:
    """Yields a line for each reason for which sessions on `from` are outside the cohort, with the first of them."""
    sessions = plan.migration.runbook.sessions
    for reason, session_ids in plan.cohort.left_out.items():
        yield f"{plural(len(session_ids), 'session')}: {sessions.describe(reason)} ({first_few(session_ids)})"


def describe_origins(plan: Plan) -> Iterator[str]:
    """Yields the counts for each file in `from` if there are several, and what is nearest to one that matches nothing."""
    for origin in plan.origins:
        if origin.nearest:
            yield f"{origin.file} matches no session."
            yield from _describe_near_miss(origin.nearest)
        elif len(plan.origins) > 1:
            yield f"{origin.file}: {plural(origin.sessions, 'session')}, {origin.members:,} in the cohort"


def _describe_near_miss(nearest: NearMiss) -> Iterator[str]:
    sessions = plural(nearest.sessions, "session")
    yield f"The nearest instructions are {nearest.digest[:12]}, with {sessions} (- the file, + in use):"
    yield from (f"  {line}" for line in nearest.diff)
    if nearest.only_spacing:
        yield "The prompts differ only in spaces or line breaks."


def describe_live_tools(runbook: Runbook) -> list[str]:
    """Returns a line that names the tools which a replay really runs, if there are any."""
    names = sorted(name for server in runbook.tools.live for name in server.tools)
    return [f"{', '.join(names)}: a replay may really run these"] if names else []


def describe_metrics(runbook: Runbook) -> Iterator[str]:
    """Yields a line for each outside metric, saying where it is read and how it decides."""
    for metric in runbook.metrics:
        fails = f"fails if {metric.fails_if}"
        if metric.fail_after > 1:
            fails += f", {metric.fail_after:,} times in a row"
        source = f"from {metric.server}, every {format_duration(metric.interval)}"
        yield f"{metric.name}, {source}: passes if {metric.passes_if}, and {fails}"


def describe_earlier_handovers(plan: Plan) -> Iterator[str]:
    """Yields a line for each note that the cohort has from earlier runs, saying what becomes of it."""
    runbook = plan.migration.runbook
    handovers = plan.cohort.handovers
    for earlier, count in islice(handovers.items(), _MAX_HANDOVERS_SHOWN):
        sessions = plural(count, "session")
        if kept := runbook.handovers_kept(earlier):
            yield f"Kept for {sessions}: {' '.join(kept.split())}"
        else:
            yield f"Dropped for {sessions}: {' '.join(earlier.split())}"
    if len(handovers) > _MAX_HANDOVERS_SHOWN:
        yield f"And {len(handovers) - _MAX_HANDOVERS_SHOWN:,} more: `migrator plan --json` lists them all."


def describe_staging(plan: Plan) -> Iterator[str]:
    """Yields where the change has passed, and then each cause that the run takes over from there."""
    if passed := plan.migration.staging:
        yield f"passed on `{passed.target}` in {passed.run_id}, with {plural(passed.checked, 'session')} checked"
        for cause in passed.causes:
            yield f"{cause.id}, accepted by {cause.decided_by}: {cause.summary}"
