"""Warns when an app can no longer serve the instructions that a rollback returns to.

It reads no runbook, and runs apart from the rollback's own transaction, which never waits for it.
"""

from collections.abc import Awaitable, Callable, Iterator

from migrator.core.errors import MigratorError
from migrator.core.instructions import tool_name
from migrator.core.renames import own_name
from migrator.core.turn_reports import AgentReport
from migrator.rollout.app_abilities import (
    AgentChange,
    fixed_parts,
    problems_by_host,
    unknown_arguments,
)
from migrator.rollout.hook_activity import describe_hosts, recent_hosts
from migrator.store import Tx

Read = Callable[[Callable[[Tx], list[str]]], Awaitable[list[str]]]


async def rollback_warnings(read: Read, run_id: str) -> list[str]:
    """Says what the app lacks of the run's old instructions. If that cannot be read, it says so and does not raise."""
    try:
        return await read(lambda tx: _find_warnings(tx, run_id))
    except (MigratorError, ValueError, LookupError, TypeError, AttributeError):  # as from a damaged record
        return ["It could not be checked whether the app still has the old tools and model."]


def _find_warnings(tx: Tx, run_id: str) -> list[str]:
    run = tx.runs.record(run_id)
    hosts = recent_hosts(tx, run.target)
    if not hosts:
        return []
    digests = set(tx.views.digest_pairs(run_id))
    default = tx.pins.default(run.target)
    if run.prior_default_digest and default and not digests:
        digests.add((run.prior_default_digest, default.digest))
    for ramp in tx.ramps.of_run(run_id):
        digests.update((old.digest, new) for old, new in ramp.changes.items())
    going_back = [(tx.instructions.get(new), tx.instructions.get(old)) for old, new in sorted(digests)]
    problems = problems_by_host(_what_is_gone, going_back, hosts)
    return [f"The hook on {describe_hosts(where)} {problem}" for problem, where in problems.items()]


def _what_is_gone(change: AgentChange, reports: list[AgentReport]) -> Iterator[str]:
    """Describes what the app lacks of `change.after`, which is what the agent had before the run."""
    newest = reports[0]
    for problem in fixed_parts(change.changed_parts(), change.who, newest):
        yield f"{problem}, so the rollback does not restore that."
    for tool in change.after.tools:
        name = tool_name(tool)
        if not own_name(name, change.renames, newest.tools):
            yield (
                f"no longer finds the tool {name} of {change.who}, which the old instructions name."
                " Sessions go without it until the app has it again."
            )
        elif arguments := unknown_arguments(tool, change.renames, [newest]):
            yield (
                f"finds that the tool {name} of {change.who} no longer takes {', '.join(arguments)}."
                " Its calls may fail until the app has the old tool again."
            )
    model = change.before.model.get("name")
    if model and not change.after.model.get("name"):
        yield (
            f"has no old model to return {change.who} to, since the old instructions name none."
            f" If the app itself now uses {model}, sessions stay on it."
        )
