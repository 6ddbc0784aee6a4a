"""Drives a run for `run` and `resume`."""

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation
from migrator.cli.console import open_console
from migrator.cli.progress import drive_with_progress
from migrator.cli.render import runs
from migrator.core.errors import Exit

foreground_option = click.option(
    "--foreground", is_flag=True, help="Drive it in this process, up to its end or next hold."
)


def _under_way(run_id: str) -> str:
    return (
        f"Sessions may have moved, and all that was committed is kept. Go on with `migrator resume {run_id}`."
    )


async def drive_in_foreground(call: Invocation, run_id: str) -> Exit:
    call.changed = _under_way(run_id)
    view = await drive_with_progress(call.migrator.runs, run_id)
    call.emit(json_output.run(view), runs.status(view))
    return view.exit_code


async def drive_in_background(call: Invocation, run_id: str, *, console: bool) -> None:
    call.changed = _under_way(run_id)
    await call.migrator.runs.ensure_driver(run_id)
    if console:
        await open_console(call.migrator, run_id)
    view = await call.migrator.runs.view(run_id)
    call.emit(json_output.run(view), runs.status(view))
