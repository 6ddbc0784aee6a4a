"""`migrator pause` keeps a run from moving any more sessions."""

from migrator.cli.command import Invocation, command
from migrator.cli.options import reason_option, run_argument
from migrator.cli.outcomes import emit_status
from migrator.core.runs import RunPurpose


@command("pause", urgent=True, examples=['migrator pause last --reason "Looking into an alert"'])
@run_argument
@reason_option
async def pause(invocation: Invocation, run_name: str, reason: str) -> None:
    """Pause a run. No session moves after this returns, until `migrator resume`."""
    run = await invocation.find_run(run_name, RunPurpose.PAUSE)
    await invocation.migrator.runs.pause(run.id, reason)
    emit_status(invocation, await invocation.migrator.runs.view(run.id))
