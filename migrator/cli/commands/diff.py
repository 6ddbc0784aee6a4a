"""The `diff` command."""

import click

from migrator.cli.command import Invocation, command, run_argument
from migrator.cli.render import reports
from migrator.core.errors import InputError
from migrator.text import well_formed


@command("diff")
@run_argument
@click.argument("session")
@click.option(
    "--step", type=click.IntRange(1, 10_000), metavar="N", help="The check of this step, not the latest."
)
@click.option("--all", "whole", is_flag=True, help="Every turn that differs, not only those with a finding.")
async def diff(call: Invocation, name: str, session: str, step: int | None, whole: bool) -> None:
    """Show a session's replay report from a run."""
    run = await call.run(name)
    report = await call.migrator.runs.report(run.id, well_formed(session), step and step - 1)
    if report is None:
        raise InputError(
            f"Run {run.id} has not checked session {session!r}.", hint=f"See `migrator log {run.id}`."
        )
    call.emit(report.model_dump(mode="json"), reports.report(report, whole=whole))
