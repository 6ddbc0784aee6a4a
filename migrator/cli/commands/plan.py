"""The `plan` command."""

from pathlib import Path

import click

from migrator.cli import json_output
from migrator.cli.command import FILE, Invocation, command
from migrator.cli.render import plans


@command("plan")
@click.argument("runbook", type=FILE)
async def plan(call: Invocation, runbook: Path) -> None:
    """Show the change, the cohort, the waves, preflight findings and the estimated cost. Changes nothing."""
    planned = await call.migrator.runs.plan(call.migrator.load(runbook, call.target))
    call.emit(json_output.plan(planned), plans.plan(planned))
