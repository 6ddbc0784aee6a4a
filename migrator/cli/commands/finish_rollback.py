"""The `finish-rollback` command."""

from migrator.cli.command import Invocation, command, run_argument


@command("finish-rollback", data=False)
@run_argument
async def finish_rollback(call: Invocation, name: str) -> None:
    """Complete a rollback when its countdown ends."""
    call.changed = (
        f"If the rollback is still due, the next command completes it. See `migrator status {name}`."
    )
    await call.migrator.runs.finish_rollback(name)
