"""validate, plan, run and resume."""

from pathlib import Path

import click

from migrator.cli import json_output
from migrator.cli.command import FILE, Invocation, command, reason_option, run_argument, tell
from migrator.cli.commands.attach import open_console
from migrator.cli.progress import drive_with_progress
from migrator.cli.render import plans, runs
from migrator.core.errors import Exit, InputError
from migrator.text import plural

_FOREGROUND = click.option(
    "--foreground", is_flag=True, help="Drive it in this process, up to its end or next hold."
)


@command("validate")
@click.argument("runbook", type=FILE)
async def validate(call: Invocation, runbook: Path) -> None:
    """Check a runbook, the files it names and the config. It needs no store or model."""
    migration = call.migrator.load(runbook, call.target)
    book = migration.runbook
    change = f"{migration.old.label} to {migration.new.label} on `{book.target}`"
    call.emit(
        {"valid": True, "name": book.name, "target": book.target, "method": migration.method},
        [f"{runbook} is valid: {change}, in {plural(len(book.steps), 'step')}.", migration.method],
    )


@command("plan")
@click.argument("runbook", type=FILE)
async def plan(call: Invocation, runbook: Path) -> None:
    """Show the change, the cohort, the waves, preflight findings and the estimated cost. Changes nothing."""
    planned = await call.migrator.runs.plan(call.migrator.load(runbook, call.target))
    call.emit(json_output.plan(planned), plans.plan(planned))


@command("run")
@click.argument("runbook", type=FILE)
@click.option("--yes", "-y", is_flag=True, help="Start without asking. It never approves a hold.")
@_FOREGROUND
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
        return await _in_foreground(call, started.id)
    await _detached(call, started.id, console=not detach)
    return None


@command("resume")
@run_argument
@_FOREGROUND
@reason_option
async def resume(call: Invocation, name: str, foreground: bool, reason: str) -> Exit | None:
    """Carry a run on after a pause, an outage or a crash. It releases no approval or ticket.

    It takes over at once from a dead driver on this host, and otherwise waits out that driver's lease.
    """
    run_id = (await call.run(name)).id
    await call.migrator.runs.resume(run_id, reason)
    return await (_in_foreground(call, run_id) if foreground else _detached(call, run_id, console=False))


def _under_way(run_id: str) -> str:
    return (
        f"Sessions may have moved, and all that was committed is kept. Go on with `migrator resume {run_id}`."
    )


async def _in_foreground(call: Invocation, run_id: str) -> Exit:
    call.changed = _under_way(run_id)
    view = await drive_with_progress(call.migrator.runs, run_id)
    call.emit(json_output.run(view), runs.status(view))
    return view.exit_code


async def _detached(call: Invocation, run_id: str, *, console: bool) -> None:
    call.changed = _under_way(run_id)
    await call.migrator.runs.ensure_driver(run_id)
    if console:
        await open_console(call.migrator, run_id)
    view = await call.migrator.runs.view(run_id)
    call.emit(json_output.run(view), runs.status(view))
