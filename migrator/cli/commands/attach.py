"""The `attach` command."""

import click

from migrator.api import Migrator
from migrator.cli.command import Invocation, command, run_argument
from migrator.cli.console import open_console
from migrator.text import well_formed


@command("attach", data=False)
@run_argument
@click.option("--read-only", is_flag=True, help="Watch, with no key that changes anything.")
async def attach(call: Invocation, name: str, read_only: bool) -> None:
    """Open the console on a run. `R` rolls it back."""
    call.changed = ""
    async with Migrator(call.config, read_only=read_only) as migrator:
        await open_console(migrator, (await migrator.runs.find(well_formed(name), call.target)).id)
