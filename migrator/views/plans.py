"""Words the parts of a plan that the CLI and the console both show."""

from collections.abc import Iterator
from itertools import islice

from migrator.core.plans import Plan
from migrator.core.runbook import Runbook
from migrator.text import format_duration, plural

_MAX_HANDOVERS_SHOWN = 5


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
