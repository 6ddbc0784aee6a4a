"""The `runs` command."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.render import runs
from migrator.core.errors import StoreMissingError


@command("runs", urgent=True)
async def list_runs(call: Invocation) -> None:
    """List runs, newest first."""
    try:
        views = [await call.migrator.runs.view(run.id) for run in await call.migrator.runs.all(call.target)]
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        views = []
    call.emit(list(map(json_output.run, views)), runs.listing(views))
