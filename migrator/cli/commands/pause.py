"""The `pause` command."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, reason_option, run_argument
from migrator.cli.render import runs


@command("pause", urgent=True)
@run_argument
@reason_option
async def pause(call: Invocation, name: str, reason: str) -> None:
    """Stop forward work. No session moves after this returns, until `resume`."""
    run = await call.run(name)
    await call.migrator.runs.pause(run.id, reason)
    view = await call.migrator.runs.view(run.id)
    call.emit(json_output.run(view), runs.status(view))
