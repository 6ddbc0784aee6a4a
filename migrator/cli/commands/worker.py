"""The `worker` command."""

import click

from migrator.api import executors
from migrator.cli.command import Invocation, command, log_to_stderr, tell


@command("worker", data=False)
@click.option(
    "--slots", type=click.IntRange(1, 1000), default=64, show_default=True, help="Sessions at once, at most."
)
async def worker(call: Invocation, slots: int) -> None:
    """Carry out the jobs of runs, with `executor = "temporal"`. Start any number, on any machines."""
    call.changed, queue = "", call.migrator.config.config.temporal.task_queue
    log_to_stderr()

    def ready() -> None:
        call.changed = "Whatever it had begun is handed out again."
        tell(f"Working on the task queue `{queue}`.")

    await executors.work(call.migrator.resources, slots, ready)
