"""The `status` command."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, run_argument
from migrator.cli.render import runs


@command("status", urgent=True)
@run_argument
async def status(call: Invocation, name: str) -> None:
    """Show where a run stands, what it needs and what to type next."""
    view = await call.migrator.runs.view((await call.run(name)).id)
    call.emit(json_output.run(view), runs.status(view))
