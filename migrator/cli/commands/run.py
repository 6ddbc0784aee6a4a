"""The `run` command."""

from pathlib import Path

import click

from migrator.cli.command import FILE, Invocation, command, reason_option, tell
from migrator.cli.driving import drive_in_background, drive_in_foreground, foreground_option
from migrator.cli.render import plans
from migrator.core.errors import Exit, InputError


@command("run")
@click.argument("runbook", type=FILE)
@click.option("--yes", "-y", is_flag=True, help="Start without asking. It never approves a hold.")
@foreground_option
@click.option("--detach", is_flag=True, help="Leave it to a background driver, and return.")
@reason_option
async def run(
    call: Invocation, runbook: Path, yes: bool, foreground: bool, detach: bool, reason: str
) -> Exit | None:
    """Start a runbook.

    In a terminal, a background driver carries it out and the console opens on it. Elsewhere it runs in the foreground.
    """
    if foreground and detach:
        raise InputError("Choose one of --foreground and --detach.")
    migration = call.migrator.load(runbook, call.target)
    if not yes and not call.interactive:
        raise InputError(
            "There is no terminal to confirm on.", hint=f"Read `migrator plan {runbook}`, then add --yes."
        )
    await call.migrator.runs.check_free(migration.runbook.target)
    planned = await call.migrator.runs.plan(migration)
    if not planned.obstacles:
        tell("\n".join(plans.plan(planned, with_diff=not yes)) + "\n")
        if not yes and not click.confirm(f"Start on `{migration.runbook.target}`?", err=True):
            raise InputError("The run was not started.")
    started = await call.migrator.runs.start(planned, reason)
    tell(f"Started {started.id}. To undo it at any time: migrator rollback {started.id}")
    if foreground or not (detach or call.interactive):
        return await drive_in_foreground(call, started.id)
    await drive_in_background(call, started.id, console=not detach)
    return None
