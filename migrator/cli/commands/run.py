"""`migrator run` starts a run of a runbook."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command, tell
from migrator.cli.driving import drive_in_background, drive_in_foreground
from migrator.cli.options import PATH, foreground_option, reason_option
from migrator.cli.render.plans import render_plan
from migrator.core.errors import ExitCode, InputError


@command(
    "run",
    examples=["migrator run runbooks/first.yaml", "migrator run runbooks/first.yaml --yes --foreground"],
)
@click.argument("runbook", type=PATH)
@click.option("--yes", "-y", is_flag=True, help="Start without asking first. This never approves a hold.")
@foreground_option
@click.option("--detach", is_flag=True, help="Leave the run to a background driver, and return at once.")
@reason_option
async def run(
    invocation: Invocation, runbook: Path, yes: bool, foreground: bool, detach: bool, reason: str
) -> ExitCode:
    """Start a run of a runbook.

    In a terminal, a background driver carries the run out, and the console opens on it. Without a terminal it
    needs --yes, and runs in the foreground.
    """
    if foreground and detach:
        raise InputError("Choose one of --foreground and --detach.")
    migration = invocation.migrator.load(runbook, invocation.target)
    if not yes and not invocation.interactive:
        hint = f"Read `migrator plan {runbook}`, then add --yes."
        raise InputError("There is no terminal to confirm on.", hint=hint)
    runs = invocation.migrator.runs
    if not migration.runbook.is_rehearsal:
        await runs.check_free(migration.runbook.target)
    plan = await runs.plan(migration, runbook)
    if not plan.obstacles:  # otherwise `start` refuses the plan, and says why
        tell("\n".join(render_plan(plan, with_diff=not yes)) + "\n")
        if not yes and not click.confirm(f"Start on `{migration.runbook.target}`?", err=True):
            raise InputError("The run was not started.")
    started = await runs.start(plan, reason)
    tell(f"Started {started.id}. To undo it at any time: migrator rollback {started.id}")
    if foreground or not (detach or invocation.interactive):
        return await drive_in_foreground(invocation, started.id)
    await drive_in_background(invocation, started.id, with_console=not detach)
    return ExitCode.OK
