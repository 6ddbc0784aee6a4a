"""The `drive` command."""

from migrator.cli.command import Invocation, command, log_to_stderr, run_argument


@command("drive", data=False)
@run_argument
async def drive(call: Invocation, name: str) -> None:
    """Drive a run until it is paused or over, waiting out its holds."""
    log_to_stderr()
    call.changed = f"All that was committed is kept. Go on with `migrator resume {name}`."
    await call.migrator.runs.drive(name, stay=True)
