"""`migrator worker` carries out jobs from Temporal."""

import click

from migrator.api.json_logs import log_to_stderr
from migrator.cli.command import Invocation, command, tell


@command("worker", has_json=False, examples=["migrator worker --slots 32"])
@click.option(
    "--slots",
    type=click.IntRange(1, 1000),
    default=64,
    metavar="N",
    help="Work on at most this many sessions at once. Default: 64.",
)
async def worker(invocation: Invocation, slots: int) -> None:
    """Carry out the jobs of runs, when migrator.toml has `executor = "temporal"`.

    Start any number of workers, on any machines.
    """
    queue = invocation.migrator.task_queue
    invocation.error_note = ""
    log_to_stderr()

    def on_ready() -> None:
        invocation.error_note = "The jobs that this worker had begun are handed out again."
        tell(f"Working on the task queue `{queue}`.")

    await invocation.migrator.run_worker(slots, on_ready)
