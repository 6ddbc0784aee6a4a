"""attach, and `migrator` with no command."""

import click

from migrator.app import Migrator
from migrator.cli.frame import Call, command, run_argument
from migrator.core.errors import InputError


async def open_console(migrator: Migrator, run_id: str | None) -> None:
    raise InputError("The console is not built yet.")


@command("home", data=False)
async def home(call: Call) -> None:
    """Open the console."""
    await open_console(call.migrator, None)


@command("attach", data=False)
@run_argument
@click.option("--read-only", is_flag=True, help="Watch, with no key that changes anything.")
async def attach(call: Call, name: str, read_only: bool) -> None:
    """Open the console on a run. `R` rolls it back."""
    await open_console(call.migrator, (await call.run(name)).id)
