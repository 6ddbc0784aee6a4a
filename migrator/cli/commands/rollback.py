"""`migrator rollback` returns a run's sessions to their old instructions."""

import asyncio
import math
from collections.abc import Callable

import click
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_fixed

from migrator.api import Migrator
from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import (
    DURATION,
    reason_option,
    run_argument,
)
from migrator.cli.outcomes import read_post_rollback_activity
from migrator.cli.render.rollbacks import (
    describe_how_to_refresh,
    render_labels,
    render_post_rollback_activity,
    render_rollback,
)
from migrator.cli.render.runs_in_force import encode_run_in_force, render_runs_in_force
from migrator.core.errors import ExitCode, MigratorError, StoreAwayError, StoreBusyError
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.runs import RunPurpose
from migrator.text import well_formed

_WAIT_SECONDS_IN_A_SCRIPT = 60.0
_SECONDS_BETWEEN_ATTEMPTS = 0.2


@command(
    "rollback",
    urgent=True,
    examples=[
        "migrator rollback last --dry-run",
        "migrator rollback last --session chat-42",
        'migrator rollback last --reason "Refunds went up"',
    ],
)
@run_argument
@click.option(
    "--session", "session_id", metavar="ID", help="Roll back only this session. Default: the whole run."
)
@click.option("--cascade", is_flag=True, help="First roll back the later runs that build on this one.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@click.option(
    "--wait",
    type=DURATION,
    metavar="TIME",
    help="Keep trying for this long while the store is locked or has no free connection."
    " Default: 1m, or in a terminal until Ctrl-C.",
)
@reason_option
async def rollback(
    invocation: Invocation,
    run_name: str,
    session_id: str | None,
    cascade: bool,
    dry_run: bool,
    wait: float | None,
    reason: str,
) -> ExitCode:
    """Return a run's sessions, and the default, to their old instructions. Every turn is kept.

    It never prompts, and needs no model or driver. Running it again is harmless.
    """
    if session_id:
        session_id = well_formed(session_id)
    if wait is None:
        wait = math.inf if invocation.interactive else _WAIT_SECONDS_IN_A_SCRIPT
    runs = invocation.migrator.runs
    on_blocked = _tell_each_obstacle_once()
    async for attempt in _retry_while_store_is_busy(invocation.migrator, wait, on_blocked):
        with attempt:
            run = await invocation.find_run(run_name, RunPurpose.ROLL_BACK)
            result = await runs.rollback(
                run.id,
                session_id=session_id,
                cascade=cascade,
                dry_run=dry_run,
                reason=reason,
                blocked=on_blocked,
                pins_only=True,
            )

    # The result is printed at once: the operator is waiting for it, and what follows can take a while.
    outcome = render_rollback(result, run, session_id, dry_run=dry_run)
    if dry_run:
        invocation.emit_text(outcome)
    else:
        invocation.emit_at_once(outcome)
        invocation.error_note = "The rollback is committed."
    if session_id is None and dry_run:
        invocation.emit_text(render_labels(await runs.labels(result), dry_run=True))
    elif session_id is None:
        await runs.move_labels_back(result.run_ids)
        invocation.emit_at_once(render_labels(await runs.labels(result), dry_run=False))
    in_force = [other for other in await runs.in_force() if other.id not in _runs_covered(result)]
    production = [name for name, target in invocation.migrator.config.targets.items() if target.production]
    if result.reverted_nothing and not session_id:  # the operator probably meant one of the others
        for line in render_runs_in_force(in_force, production):
            tell(line)
    elif run_name == "last":
        invocation.emit_text(render_runs_in_force(in_force, production))

    warnings = await invocation.migrator.rollback_warnings(run.id)
    invocation.emit_text(f"warning: {warning}" for warning in warnings)

    activity = []
    lines: list[str] = []
    if not dry_run:
        activity = await _read_activity_with_cascade(invocation, result)
        if session_id is not None:
            activity = [session for session in activity if session.session_id == session_id]
        lines += render_post_rollback_activity(activity)
    view = await runs.view(run.id)
    session_never_moved = session_id is not None and result.skipped
    if not dry_run and view.ever_changed_anything and not session_never_moved:
        lines.append(describe_how_to_refresh(run.id, session_id))
    document = json_output.encode_rollback(view, result, activity, dry_run=dry_run)
    document["warnings"] = warnings
    document["still_in_force"] = [encode_run_in_force(other, production) for other in in_force]
    invocation.emit(document, lines)
    return ExitCode.OK if result.complete else ExitCode.ROLLBACK_INCOMPLETE


def _runs_covered(result: Rollback) -> set[str]:
    """Returns the ids of the run and of the later ones that were rolled back with it."""
    return {result.run_id}.union(*map(_runs_covered, result.cascaded))


def _tell_each_obstacle_once() -> Callable[[MigratorError], None]:
    """Returns a callback that tells the operator what is in the way, without repeating itself."""
    already_told = set()

    def tell_once(error: MigratorError) -> None:
        if str(error) not in already_told:
            already_told.add(str(error))
            tell(f"{error} Still trying.")

    return tell_once


def _retry_while_store_is_busy(
    migrator: Migrator, seconds: float, on_blocked: Callable[[MigratorError], None]
) -> AsyncRetrying:
    """Returns the attempts at a rollback. Each new attempt connects to the store afresh."""

    def is_worth_retrying(error: BaseException) -> bool:
        if isinstance(error, StoreBusyError):
            on_blocked(error)
            return True
        # When an open connection fails, only a new one can show whether the store is busy or down.
        return isinstance(error, StoreAwayError) and migrator.is_connected

    async def disconnect_and_sleep(delay: float) -> None:
        await migrator.disconnect()
        await asyncio.sleep(delay)

    return AsyncRetrying(
        retry=retry_if_exception(is_worth_retrying),
        stop=stop_after_delay(seconds),
        wait=wait_fixed(_SECONDS_BETWEEN_ATTEMPTS),
        sleep=disconnect_and_sleep,
        reraise=True,
    )


async def _read_activity_with_cascade(invocation: Invocation, result: Rollback) -> list[PostRollbackActivity]:
    """Lists the turns that were served by the rolled-back run, and by each later run that was undone with it."""
    activity = []
    for later in result.cascaded:
        activity += await _read_activity_with_cascade(invocation, later)
    activity += await read_post_rollback_activity(invocation, result.run_id)
    return activity
