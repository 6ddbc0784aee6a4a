"""`migrator resume` carries a run on after it was interrupted."""

from migrator.cli.command import Invocation, command, tell
from migrator.cli.driving import drive_in_background, drive_in_foreground
from migrator.cli.options import foreground_option, reason_option, run_argument
from migrator.cli.render.resuming import resume_command
from migrator.core.errors import ExitCode
from migrator.core.runs import RunPurpose


@command("resume", examples=["migrator resume last --foreground"])
@run_argument
@foreground_option
@reason_option
async def resume(invocation: Invocation, run_name: str, foreground: bool, reason: str) -> ExitCode:
    """Carry a run on after a pause, an outage or a crash. It releases no approval or ticket.

    By default it leaves the run to a background driver. It takes over at once from a driver that died on this
    host, and otherwise waits until that driver's lease ends.
    """
    run = await invocation.find_run(run_name, RunPurpose.DECIDE)
    await invocation.migrator.runs.resume(run.id, reason)
    if foreground:
        return await drive_in_foreground(invocation, run.id)
    await drive_in_background(invocation, run.id, with_console=False)
    if not invocation.interactive:
        tell(
            f"{run.id} was left to a background driver, so this exit code says nothing of how it ends."
            f" To wait for a run's end, use `{resume_command('RUN')}` instead."
        )
    return ExitCode.OK
