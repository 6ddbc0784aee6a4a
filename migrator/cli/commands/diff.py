"""`migrator diff` shows one session's report from a run."""

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import run_argument, session_argument
from migrator.cli.render.reports import render_report
from migrator.core.errors import InputError
from migrator.text import well_formed


@command("diff", examples=["migrator diff last chat-42"])
@run_argument
@session_argument
@click.option(
    "--step",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Show the check that this step of the run made. Default: the latest check.",
)
@click.option(
    "--all", "show_all", is_flag=True, help="Show every turn that differs, not only those with a finding."
)
async def diff(
    invocation: Invocation, run_name: str, session_id: str, step: int | None, show_all: bool
) -> None:
    """Show how a session's replay in a run differed from what was recorded, turn by turn."""
    run = await invocation.find_run(run_name)
    step_index = None if step is None else step - 1
    report = await invocation.migrator.runs.report(run.id, well_formed(session_id), step_index)
    if report is None:
        hint = f"See `migrator log {run.id}`."
        raise InputError(f"Run {run.id} has not checked session {session_id!r}.", hint=hint)
    invocation.emit(report.model_dump(mode="json"), render_report(report, show_all=show_all))
