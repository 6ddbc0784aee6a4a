"""Opens the console."""

import sys
from contextlib import suppress

from migrator.api import Migrator
from migrator.cli.command import Invocation, command, tell
from migrator.core.errors import InputError, MigratorError


async def show_console(
    migrator: Migrator, run_id: str | None = None, target: str | None = None, *, caveat: str = ""
) -> str | None:
    """On a run, or else at home. Returns the run that was last on screen when the operator left."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        instead = f"migrator status {run_id}" if run_id else "migrator --help"
        raise InputError("The console needs a terminal.", hint=f"Without one, see `{instead}`.")
    from migrator.tui.app import Console  # Textual is slow to import, and most commands need none of it

    console = Console(migrator, run_id, target, caveat=caveat)
    await console.run_async()
    if console.return_code:
        raise MigratorError("The console has crashed, which is a bug.", hint="A run carries on without it.")
    return console.run_id


async def open_console(migrator: Migrator, run_id: str | None, target: str | None = None) -> None:
    """Shows the console, and afterwards says how to come back."""
    if left := await show_console(migrator, run_id, target):
        with suppress(MigratorError):
            run = await migrator.runs.find(left)
            state = "about to be rolled back" if run.rollback_due else run.status.replace("_", " ")
            tell(f"Detached from {run.id} ({state}). To come back: migrator attach {run.id}")


@command("home", data=False)
async def home(call: Invocation) -> None:
    """Open the console."""
    call.changed = ""
    await open_console(call.migrator, None, call.target)
