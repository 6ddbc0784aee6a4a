"""Formats a plan: what a runbook would do."""

from collections.abc import Iterator

from migrator.cli.render.layout import labelled, table
from migrator.core.costs import describe_cost
from migrator.core.instructions import describe_change
from migrator.core.plans import Plan
from migrator.text import plural
from migrator.views.instructions import describe_rename
from migrator.views.labels import describe_prompt_origins
from migrator.views.plans import (
    describe_earlier_handovers,
    describe_left_out,
    describe_live_tools,
    describe_members,
    describe_metrics,
    describe_origins,
    describe_staging,
)

_MOST_CONCERNS = 20
_MOST_CHANGES = 3


def render_plan(plan: Plan, *, with_diff: bool = True) -> Iterator[str]:
    migration = plan.migration
    runbook = migration.runbook
    target = f"`{runbook.target}`"
    if plan.production:
        target += " (PRODUCTION)"
    yield f"{runbook.name} on {target}: {migration.old_label} -> {migration.new.label}"
    yield runbook.reason
    if with_diff:
        yield from _diffs(plan)
    yield ""
    yield from labelled("Cohort", "\n".join([_describe_cohort(plan), *describe_members(plan)]))
    for label, lines in (("Left out", describe_left_out(plan)), ("From", describe_origins(plan))):
        if text := "\n".join(lines):
            yield from labelled(label, text)
    if prompts := list(describe_prompt_origins(migration)):
        yield from labelled("Prompts", "\n".join(prompts))
    if staging := list(describe_staging(plan)):
        yield from labelled("Staging", "\n".join(staging))
    yield from labelled("Steps", _describe_steps(plan))
    if migration.label_change and not migration.label_change.skipped_because:
        yield from labelled("Label", str(migration.label_change))
    if renames := migration.new.renames:
        yield from labelled("Renamed", "\n".join(map(describe_rename, renames)))
    if handovers := list(_handovers(plan)):
        yield from labelled("Handover", "\n".join(handovers))
    yield from labelled("Checks", migration.method)
    for live_tools in describe_live_tools(runbook):
        yield from labelled("Live tools", live_tools)
    if metrics := list(describe_metrics(runbook)):
        yield from labelled("Metrics", "\n".join(metrics))
    yield from labelled("Estimate", _describe_estimate(plan))
    if plan.concerns or plan.is_clear:
        yield from labelled("Preflight", _describe_concerns(plan))
    for note in plan.notes:
        yield from labelled("Warning", note)
    for obstacle in plan.obstacles:
        yield from labelled("Cannot run", obstacle)


def _diffs(plan: Plan) -> Iterator[str]:
    """Yields the first few distinct ways in which the sessions' instructions would change."""
    distinct = dict.fromkeys(tuple(describe_change(old, new)) for old, new in plan.cohort.changes.values())
    for diff in list(distinct)[:_MOST_CHANGES]:
        yield ""
        for line in diff:
            yield f"  {line}"


def _describe_cohort(plan: Plan) -> str:
    cohort = plan.cohort
    counts = {
        "on other instructions": cohort.on_other_instructions,
        "already there": cohort.already_there,
        "not active": cohort.dormant,
    }
    left_alone = ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)
    text = plural(len(cohort.members), "session")
    if left_alone:
        text += f"; left alone: {left_alone}"
    return text


def _describe_steps(plan: Plan) -> str:
    rows = []
    for index, step in enumerate(plan.migration.runbook.steps):
        size = plural(plan.sizes[index], "session") if index in plan.sizes else ""
        rows.append((f"{index + 1}.", step, size))
    return "\n".join(table(rows))


def _describe_estimate(plan: Plan) -> str:
    estimate = plan.estimate
    if not estimate.model_calls:
        return "no model calls"
    tokens = f"{estimate.input_tokens:,} tokens in and {estimate.output_tokens:,} out"
    cost = "no prices are set"
    if estimate.cost is not None:
        cost = describe_cost(estimate.cost, plan.migration.currency)
    text = f"about {plural(estimate.model_calls, 'model call')}, {tokens}; {cost}"
    if estimate.confirming_calls:
        text += f"\n{estimate.confirming_calls:,} of the calls are for confirming suspects; a steady model needs none"
    return text


def _describe_concerns(plan: Plan) -> str:
    if not plan.concerns:
        return "nothing found"
    lines = list(table((concern.session_id, concern.detail) for concern in plan.concerns[:_MOST_CONCERNS]))
    if len(plan.concerns) > _MOST_CONCERNS:
        lines.append(f"and {len(plan.concerns) - _MOST_CONCERNS:,} more; see them all with --json")
    return "\n".join(lines)


def _handovers(plan: Plan) -> Iterator[str]:
    runbook = plan.migration.runbook
    yield from describe_earlier_handovers(plan)
    if runbook.handover:
        yield f"Added: {runbook.handover}"
    if runbook.rollback_handover:
        yield f"After a rollback: {runbook.rollback_handover}"
    if any(map(runbook.handovers_kept, plan.cohort.handovers)):
        yield "If the earlier notes no longer apply, add `earlier_handovers: drop` to the runbook."
