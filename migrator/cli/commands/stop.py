"""`migrator stop` ends a run without undoing it."""

from migrator.cli.command import Invocation, command
from migrator.cli.options import reason_option, run_argument
from migrator.cli.outcomes import emit_status
from migrator.core.runs import RunPurpose


@command("stop", urgent=True, examples=['migrator stop last --reason "The change is postponed"'])
@run_argument
@reason_option
async def stop(invocation: Invocation, run_name: str, reason: str) -> None:
    """End a run and free its target. Sessions that moved stay moved, and can still be rolled back."""
    run = await invocation.find_run(run_name, RunPurpose.DECIDE)
    await invocation.migrator.runs.stop(run.id, reason)
    emit_status(invocation, await invocation.migrator.runs.view(run.id))
