"""The `stop` command."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, reason_option, run_argument
from migrator.cli.render import runs


@command("stop", urgent=True)
@run_argument
@reason_option
async def stop(call: Invocation, name: str, reason: str) -> None:
    """End a run and free its target. Sessions that moved stay moved, and can still be rolled back."""
    run = await call.run(name)
    await call.migrator.runs.stop(run.id, reason)
    view = await call.migrator.runs.view(run.id)
    call.emit(json_output.run(view), runs.status(view))
