"""A plan."""

from collections.abc import Iterator

from migrator.cli.render.layout import labelled, table
from migrator.core.instructions import describe_change
from migrator.core.plans import Plan
from migrator.text import plural

_MOST_CONCERNS = 20
_MOST_CHANGES = 3


def plan(planned: Plan, *, with_diff: bool = True) -> Iterator[str]:
    migration, cohort, estimate = planned.migration, planned.cohort, planned.estimate
    runbook = migration.runbook
    where = f"`{runbook.target}`" + (" (PRODUCTION)" if planned.production else "")
    yield f"{runbook.name} on {where}: {migration.old.label} -> {migration.new.label}"
    yield runbook.reason
    if with_diff:
        diffs = dict.fromkeys(tuple(describe_change(old, new)) for old, new in cohort.changes.values())
        for diff in list(diffs)[:_MOST_CHANGES]:
            yield ""
            yield from (f"  {line}" for line in diff)
    yield ""
    alone = {
        "on other instructions": cohort.on_other,
        "already there": cohort.already_there,
        "not active": cohort.dormant,
    }
    left = ", ".join(f"{count:,} {why}" for why, count in alone.items() if count)
    yield from labelled(
        "Cohort", plural(len(cohort.members), "session") + (f"; left alone: {left}" if left else "")
    )
    steps = (
        (f"{index + 1}.", step, plural(planned.sizes[index], "session") if index in planned.sizes else "")
        for index, step in enumerate(runbook.steps)
    )
    yield from labelled("Steps", "\n".join(table(steps)))
    if handovers := list(_handovers(planned)):
        yield from labelled("Handover", "\n".join(handovers))
    yield from labelled("Checks", migration.method)
    cost = "no prices are set" if estimate.cost is None else f"cost {estimate.cost:,.2f}"
    tokens = f"{estimate.input_tokens:,} tokens in and {estimate.output_tokens:,} out"
    about = f"about {plural(estimate.model_calls, 'model call')}, {tokens}; {cost}"
    if estimate.confirming_calls:
        about += f"\n{estimate.confirming_calls:,} of the calls are for confirming suspects; a steady model needs none"
    yield from labelled("Estimate", about if estimate.model_calls else "no model calls")
    found = list(table((concern.session_id, concern.detail) for concern in planned.concerns[:_MOST_CONCERNS]))
    if (more := len(planned.concerns) - len(found)) > 0:
        found.append(f"and {more:,} more; see them all with --json")
    yield from labelled("Preflight", "\n".join(found) or "nothing found")
    for note in planned.notes:
        yield from labelled("Warning", note)
    for obstacle in planned.obstacles:
        yield from labelled("Cannot run", obstacle)


def _handovers(planned: Plan) -> Iterator[str]:
    runbook = planned.migration.runbook
    yield from planned.describe_earlier_handovers()
    if runbook.handover:
        yield f"Added: {runbook.handover}"
    if runbook.rollback_handover:
        yield f"After a rollback: {runbook.rollback_handover}"
    if any(map(runbook.handovers_kept, planned.cohort.handovers)):
        yield "If the earlier notes no longer hold, add `earlier_handovers: drop` to the runbook."
