"""The `approve` command."""

import click

from migrator.cli.command import Invocation, command, reason_option, run_argument
from migrator.cli.decisions import HOLD_ID, report_decided_holds
from migrator.core.holds import Decision


@command("approve")
@run_argument
@click.option(
    "--hold", type=HOLD_ID, metavar="N", help="The hold you mean, so that a repeat cannot release the next."
)
@reason_option
async def approve(call: Invocation, name: str, hold: int | None, reason: str) -> None:
    """Release a run that waits at an `approve` step."""
    view = await call.migrator.runs.view((await call.run(name)).id)
    approved = await call.migrator.runs.approve(view.run.id, hold, reason)
    await report_decided_holds(call, view, Decision.ACCEPT, [approved])
