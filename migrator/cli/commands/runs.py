"""`migrator runs` lists runs."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.render.runs import render_run_list
from migrator.core.errors import StoreMissingError


@command("runs", urgent=True, examples=["migrator runs"])
async def runs(invocation: Invocation) -> None:
    """List runs, newest first."""
    try:
        newest_first = await invocation.migrator.runs.all(invocation.target)
        views = [await invocation.migrator.runs.view(run.id) for run in newest_first]
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        views = []
    invocation.emit([json_output.encode_run(view) for view in views], render_run_list(views))
