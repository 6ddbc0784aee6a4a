"""pause, stop and rollback."""

import click

from migrator.cli import documents
from migrator.cli.frame import Call, command, reason_option, run_argument, tell
from migrator.cli.render import rollbacks, runs
from migrator.core.errors import Exit, MigratorError
from migrator.core.rollbacks import Aftermath, Rollback
from migrator.core.text import well_formed


@command("pause", urgent=True)
@run_argument
@reason_option
async def pause(call: Call, name: str, reason: str) -> None:
    """Stop forward work. No session moves after this returns, until `resume`."""
    run = await call.run(name)
    await call.migrator.runs.pause(run.id, reason)
    view = await call.migrator.runs.view(run.id)
    call.emit(documents.run(view), runs.status(view))


@command("stop", urgent=True)
@run_argument
@reason_option
async def stop(call: Call, name: str, reason: str) -> None:
    """End a run and free its target. Sessions that moved stay moved, and can still be rolled back."""
    run = await call.run(name)
    await call.migrator.runs.stop(run.id, reason)
    view = await call.migrator.runs.view(run.id)
    call.emit(documents.run(view), runs.status(view))


@command("rollback", urgent=True)
@run_argument
@click.option("--session", metavar="ID", help="Only this session.")
@click.option("--cascade", is_flag=True, help="First undo the later runs that stand on this one.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@reason_option
async def rollback(
    call: Call, name: str, session: str | None, cascade: bool, dry_run: bool, reason: str
) -> Exit:
    """Return a run's sessions, and the default, to their old instructions. Every turn is kept.

    It never prompts, and needs no model or driver. Running it again is harmless.
    """
    run, session = await call.run(name), session and well_formed(session)
    result = await call.migrator.runs.rollback(
        run.id, session_id=session, cascade=cascade, dry_run=dry_run, reason=reason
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
    call.emit(documents.rollback(view, result, aftermaths, dry_run=dry_run), rollbacks.aftermath(aftermaths))
    return Exit.OK if result.complete else Exit.ROLLBACK_INCOMPLETE


async def _aftermaths(call: Call, result: Rollback) -> list[Aftermath]:
    found = [item for later in result.cascaded for item in await _aftermaths(call, later)]
    return found + await list_aftermath(call, result.run_id)


async def list_aftermath(call: Call, run_id: str) -> list[Aftermath]:
    """Lists the turns that a rolled-back run had served. A failure here is only a warning."""
    try:
        return await call.migrator.runs.aftermath(run_id)
    except MigratorError as error:
        tell(f"warning: the rollback stands, but the turns served meanwhile could not be listed. {error}")
        return []
