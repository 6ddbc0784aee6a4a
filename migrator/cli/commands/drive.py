"""The commands that migrator starts for itself, in the background."""

from migrator.cli.command import Invocation, command, log_to_stderr, run_argument


@command("drive", data=False)
@run_argument
async def drive(call: Invocation, name: str) -> None:
    """Drive a run until it is paused or over, waiting out its holds."""
    log_to_stderr()
    call.changed = f"All that was committed is kept. Go on with `migrator resume {name}`."
    await call.migrator.runs.drive(name, stay=True)


@command("finish-rollback", data=False)
@run_argument
async def finish_rollback(call: Invocation, name: str) -> None:
    """Complete a rollback when its countdown ends."""
    call.changed = (
        f"If the rollback is still due, the next command completes it. See `migrator status {name}`."
    )
    await call.migrator.runs.finish_rollback(name)
