"""`migrator attach` opens the console on a run."""

import click

from migrator.api import Migrator
from migrator.cli.command import Invocation, command
from migrator.cli.console import attach_console
from migrator.cli.options import run_argument
from migrator.text import well_formed


@command("attach", has_json=False, examples=["migrator attach last"])
@run_argument
@click.option("--read-only", is_flag=True, help="Only watch: turn off every key that changes something.")
async def attach(invocation: Invocation, run_name: str, read_only: bool) -> None:
    """Open the console on a run. In the console, `R` rolls the run back."""
    invocation.error_note = ""
    async with Migrator(invocation.config, read_only=read_only) as migrator:
        run = await migrator.runs.find(well_formed(run_name), invocation.target)
        await attach_console(migrator, run.id)
