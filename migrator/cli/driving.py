"""Drives a run in the foreground or the background, for `run` and `resume`."""

from migrator.cli.command import Invocation
from migrator.cli.console import attach_console
from migrator.cli.outcomes import emit_status
from migrator.cli.progress import drive_with_progress
from migrator.cli.render.resuming import resume_command
from migrator.core.errors import ExitCode


async def drive_in_foreground(invocation: Invocation, run_id: str) -> ExitCode:
    """Drives a run in this process to its end or its next hold, and prints its status."""
    _note_that_sessions_may_move(invocation, run_id)
    view = await drive_with_progress(invocation.migrator.runs, run_id)
    emit_status(invocation, view)
    return view.exit_code


async def drive_in_background(invocation: Invocation, run_id: str, *, with_console: bool) -> None:
    """Hands a run to a background driver, opens the console on it if asked to, and prints its status."""
    _note_that_sessions_may_move(invocation, run_id)
    await invocation.migrator.runs.ensure_driver(run_id)
    if with_console:
        await attach_console(invocation.migrator, run_id)
    emit_status(invocation, await invocation.migrator.runs.view(run_id))


def _note_that_sessions_may_move(invocation: Invocation, run_id: str) -> None:
    invocation.error_note = (
        f"Sessions may have moved, and all that was committed is kept. Go on with `{resume_command(run_id)}`."
    )
