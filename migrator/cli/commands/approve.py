"""`migrator approve` releases a run that waits for an approval."""

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import HOLD_ID, reason_option, run_argument
from migrator.cli.outcomes import emit_decided_holds
from migrator.core.holds import Decision
from migrator.core.runs import RunPurpose


@command("approve", examples=['migrator approve last --reason "Read the rehearsal diffs"'])
@run_argument
@click.option(
    "--hold",
    "hold_id",
    type=HOLD_ID,
    metavar="N",
    help="Release this hold, so that repeating the command cannot release the next one. Default: the open approval.",
)
@reason_option
async def approve(invocation: Invocation, run_name: str, hold_id: int | None, reason: str) -> None:
    """Release a run that waits at an `approve` step."""
    view = await invocation.view_run(run_name, RunPurpose.DECIDE)
    approved = await invocation.migrator.runs.approve(view.run.id, hold_id, reason)
    await emit_decided_holds(invocation, view, Decision.ACCEPT, [approved])
