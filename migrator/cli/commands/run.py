"""`migrator run` starts a run of a runbook."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command, tell
from migrator.cli.driving import drive_in_background, drive_in_foreground
from migrator.cli.options import PATH, foreground_option, reason_option
from migrator.cli.render.plans import render_plan
from migrator.core.command_lines import command_on
from migrator.core.errors import ExitCode, InputError
from migrator.core.runs import RunStatus
from migrator.text import plural, well_formed


@command(
    "run",
    examples=["migrator run runbooks/first.yaml", "migrator run runbooks/first.yaml --yes --foreground"],
)
@click.argument("runbook", type=PATH)
@click.option("--yes", "-y", is_flag=True, help="Start without asking first. This never approves a hold.")
@foreground_option
@click.option("--detach", is_flag=True, help="Leave the run to a background driver, and return at once.")
@click.option(
    "--failed-in",
    metavar="RUN",
    help="Only rehearse, on the sessions that failed in this run, and say which of its causes are gone.",
)
@reason_option
async def run(
    invocation: Invocation,
    runbook: Path,
    yes: bool,
    foreground: bool,
    detach: bool,
    failed_in: str | None,
    reason: str,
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
    repeats = invocation.migrator.repeats
    if failed_in is None:
        if not migration.runbook.is_rehearsal:
            await runs.check_free(migration.runbook.target)
        plan = await runs.plan(migration, runbook)
    else:
        plan = await repeats.plan(await runs.find(well_formed(failed_in), invocation.target), migration)
    if not plan.obstacles:  # otherwise `start` refuses the plan, and says why
        tell("\n".join(render_plan(plan, with_diff=not yes)) + "\n")
        if not yes and not click.confirm(f"Start on `{migration.runbook.target}`?", err=True):
            raise InputError("The run was not started.")
    if failed_in is None:
        started = await runs.start(plan, reason)
        tell(f"Started {started.id}. To roll it back at any time: migrator rollback {started.id}")
    else:
        started = await repeats.start(plan, reason)
        tell(f"Started {started.id}, a rehearsal that changes no session.")
    if foreground or not (detach or invocation.interactive):
        exit_code = await drive_in_foreground(invocation, started.id)
    else:
        await drive_in_background(invocation, started.id, with_console=not detach)
        exit_code = ExitCode.OK
    await _advise_on_busy_sessions(invocation, started.id, runbook)
    return exit_code


async def _advise_on_busy_sessions(invocation: Invocation, run_id: str, runbook: Path) -> None:
    view = await invocation.migrator.runs.view(run_id)
    busy = sum(count for reason, count in view.skip_reasons.items() if "patience ran out" in reason)
    if busy and view.run.status is RunStatus.COMPLETED:
        again = command_on(view.run.target, "run", runbook)
        tell(
            f"To move the {plural(busy, 'session')} that stayed busy, wait or raise `patience`, and then: {again}"
        )
