"""`migrator plan` shows what a runbook would do."""

from pathlib import Path

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH
from migrator.cli.render.plans import render_plan
from migrator.core.errors import ExitCode


@command("plan", examples=["migrator plan runbooks/first.yaml"])
@click.argument("runbook", type=PATH)
async def plan(invocation: Invocation, runbook: Path) -> ExitCode:
    """Show what a runbook would do, and change nothing.

    It prints the change, the sessions that would move, the waves, any problems that can be seen in advance,
    and the estimated cost.
    """
    migration = invocation.migrator.load(runbook, invocation.target)
    planned = await invocation.migrator.runs.plan(migration, runbook)
    invocation.emit(json_output.encode_plan(planned), render_plan(planned))
    return ExitCode.BAD_INPUT if planned.refused else ExitCode.OK
