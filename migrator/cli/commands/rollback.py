"""The `rollback` command."""

import asyncio
import math
from collections.abc import Callable

import click
from tenacity import AsyncRetrying, RetryCallState, stop_after_delay, wait_fixed

from migrator.cli import json_output
from migrator.cli.after_rollback import list_aftermath
from migrator.cli.command import Invocation, command, reason_option, run_argument, tell
from migrator.cli.render import rollbacks
from migrator.core.errors import Exit, MigratorError, StoreAwayError, StoreBusyError
from migrator.core.quantities import parse_duration
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.text import well_formed

_WAIT_IN_A_SCRIPT = 60.0


@command("rollback", urgent=True)
@run_argument
@click.option("--session", metavar="ID", help="Only this session.")
@click.option("--cascade", is_flag=True, help="First undo the later runs that stand on this one.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@click.option(
    "--wait",
    type=click.types.FuncParamType(parse_duration),
    metavar="TIME",
    help="How long to keep trying while the store is locked or full. Default: 1m, or at a terminal until Ctrl-C.",
)
@reason_option
async def rollback(
    call: Invocation,
    name: str,
    session: str | None,
    cascade: bool,
    dry_run: bool,
    wait: float | None,
    reason: str,
) -> Exit:
    """Return a run's sessions, and the default, to their old instructions. Every turn is kept.

    It never prompts, and needs no model or driver. Running it again is harmless.
    """
    session = session and well_formed(session)
    say_who = _naming_each_obstacle_once()
    async for attempt in _until_the_store_is_free(call, wait, say_who):
        with attempt:
            run = await call.run(name)
            result = await call.migrator.runs.rollback(
                run.id, session_id=session, cascade=cascade, dry_run=dry_run, reason=reason, blocked=say_who
            )
    if not call.as_json:  # at once: what follows can take a while, and the operator is waiting for this
        call.emit(None, rollbacks.result(result, run, session, dry_run=dry_run))
    if result.idle and not session and (other := await call.migrator.runs.newest_in_force(run.target)):
        tell(rollbacks.still_in_force(other))
    aftermaths = []
    if not dry_run:
        call.changed = "The rollback is committed."
        aftermaths = [item for item in await _aftermaths(call, result) if session in (None, item.session_id)]
    view = await call.migrator.runs.view(run.id)
    lines = list(rollbacks.aftermath(aftermaths))
    if not dry_run:
        lines.append(rollbacks.may_grow(run.id, session))
    call.emit(json_output.rollback(view, result, aftermaths, dry_run=dry_run), lines)
    return Exit.OK if result.complete else Exit.ROLLBACK_INCOMPLETE


def _naming_each_obstacle_once() -> Callable[[MigratorError], None]:
    said = set()

    def say(error: MigratorError) -> None:
        if str(error) not in said:
            said.add(str(error))
            tell(f"{error} Still trying.")

    return say


def _until_the_store_is_free(
    call: Invocation, wait: float | None, say_who: Callable[[MigratorError], None]
) -> AsyncRetrying:
    if wait is None:
        wait = math.inf if call.interactive else _WAIT_IN_A_SCRIPT

    def worth_another_try(state: RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        if isinstance(error, StoreBusyError):
            say_who(error)
            return True
        # An open connection's failure hides why there is no other. Connecting afresh tells.
        return isinstance(error, StoreAwayError) and call.migrator.resources.is_connected

    async def pause(seconds: float) -> None:
        await call.migrator.resources.disconnect()
        await asyncio.sleep(seconds)

    return AsyncRetrying(
        retry=worth_another_try, stop=stop_after_delay(wait), wait=wait_fixed(0.2), sleep=pause, reraise=True
    )


async def _aftermaths(call: Invocation, result: Rollback) -> list[PostRollbackActivity]:
    found = [item for later in result.cascaded for item in await _aftermaths(call, later)]
    return found + await list_aftermath(call, result.run_id)
