"""`migrator status` shows where a run stands."""

from migrator.cli.command import Invocation, command
from migrator.cli.options import run_argument
from migrator.cli.outcomes import emit_status


@command("status", urgent=True, examples=["migrator status last", "migrator status r-0001 --json"])
@run_argument
async def status(invocation: Invocation, run_name: str) -> None:
    """Show where a run stands, what it needs and what to type next."""
    emit_status(invocation, await invocation.view_run(run_name))
