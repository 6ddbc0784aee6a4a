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
@click.option(
    "--metrics-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Serve Prometheus metrics at /metrics on this port. Default: none are served.",
)
@click.option(
    "--metrics-host",
    default="127.0.0.1",
    metavar="HOST",
    help="Serve the metrics on this address. They need no token. Default: 127.0.0.1.",
)
async def worker(invocation: Invocation, slots: int, metrics_port: int | None, metrics_host: str) -> None:
    """Carry out the jobs of runs, when migrator.toml has `executor = "temporal"`.

    Start any number of workers, on any machines.
    """
    queue = invocation.migrator.task_queue
    invocation.error_note = ""
    log_to_stderr()

    def on_ready() -> None:
        invocation.error_note = "The jobs that this worker had begun are handed out again."
        tell(f"Working on the task queue `{queue}`.")

    metrics_address = None
    if metrics_port:
        metrics_address = (metrics_host, metrics_port)
    await invocation.migrator.run_worker(slots, on_ready, metrics_address)
