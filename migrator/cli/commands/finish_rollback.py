"""`migrator finish-rollback` is started by migrator itself, in the background, to complete a scheduled rollback."""

from migrator.cli.command import Invocation, command
from migrator.cli.options import run_argument


@command("finish-rollback", has_json=False)
@run_argument
async def finish_rollback(invocation: Invocation, run_name: str) -> None:
    """Complete a rollback when its countdown ends."""
    invocation.error_note = (
        f"If the rollback is still due, the next command completes it. See `migrator status {run_name}`."
    )
    await invocation.migrator.runs.finish_rollback(run_name)
