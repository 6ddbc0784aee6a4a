"""The `resume` command."""

from migrator.cli.command import Invocation, command, reason_option, run_argument
from migrator.cli.driving import drive_in_background, drive_in_foreground, foreground_option
from migrator.core.errors import Exit


@command("resume")
@run_argument
@foreground_option
@reason_option
async def resume(call: Invocation, name: str, foreground: bool, reason: str) -> Exit | None:
    """Carry a run on after a pause, an outage or a crash. It releases no approval or ticket.

    It takes over at once from a dead driver on this host, and otherwise waits out that driver's lease.
    """
    run_id = (await call.run(name)).id
    await call.migrator.runs.resume(run_id, reason)
    return await (
        drive_in_foreground(call, run_id) if foreground else drive_in_background(call, run_id, console=False)
    )
