"""Opens the console, for `attach`, `run`, `demo` and `migrator` with no command."""

from contextlib import suppress

from migrator.api import Migrator
from migrator.cli.command import Invocation, command, has_terminal, tell
from migrator.core.errors import InputError, MigratorError


async def show_console(
    migrator: Migrator, run_id: str | None = None, target: str | None = None, *, caveat: str = ""
) -> str | None:
    """Shows the console on a run, or else on its home screen. Returns the run that was last on screen."""
    if not has_terminal():
        instead = f"migrator status {run_id}" if run_id else "migrator --help"
        raise InputError("The console needs a terminal.", hint=f"Without one, see `{instead}`.")
    from migrator.tui.app import Console  # Textual is slow to import, and most commands need none of it

    console = Console(migrator, run_id, target, caveat=caveat)
    await console.run_async()
    if console.return_code:
        raise MigratorError("The console has crashed, which is a bug.", hint="A run carries on without it.")
    return console.run_id


async def attach_console(migrator: Migrator, run_id: str | None, target: str | None = None) -> None:
    """Shows the console, and afterwards says how to come back to the run that was on screen."""
    last_shown = await show_console(migrator, run_id, target)
    if not last_shown:
        return
    with suppress(MigratorError):
        run = await migrator.runs.find(last_shown)
        state = "about to be rolled back" if run.rollback_due else run.status.replace("_", " ")
        tell(f"Detached from {run.id} ({state}). To come back: migrator attach {run.id}")


@command("home", has_json=False)
async def home(invocation: Invocation) -> None:
    """Open the console on its home screen. This is what `migrator` does with no command."""
    invocation.error_note = ""
    await attach_console(invocation.migrator, None, invocation.target)
