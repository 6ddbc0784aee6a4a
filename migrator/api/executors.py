"""Sets up what carries out a run's jobs: the driver itself, or Temporal workers."""

from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module

from migrator.api.resources import Resources
from migrator.api.secrets import read_secret
from migrator.core.errors import InputError
from migrator.core.jobs import Executor, Job
from migrator.core.runs import Run
from migrator.extras import needs_extra
from migrator.providers.shared_rate_limit import StoredPace
from migrator.rollout.context import RunContext
from migrator.rollout.executors.bulk_moves import BulkMoveExecutor, TargetAddress, suits_bulk_moves
from migrator.rollout.executors.local import LocalExecutor
from migrator.rollout.run_job import run_job


def executor_for(resources: Resources, context: RunContext, run: Run) -> Executor:
    """Returns the executor that the config chooses, for one run."""
    config = resources.config.config
    if config.executor == "local":
        return _local_executor(resources, context, run)
    check_executor(resources)
    from migrator.rollout.executors.temporal import TemporalExecutor

    return TemporalExecutor(config.temporal, _temporal_key(resources), run)


def _local_executor(resources: Resources, context: RunContext, run: Run) -> Executor:
    if not suits_bulk_moves(run.migration):
        return LocalExecutor(partial(run_job, context))
    allow_partial = resources.config.target(run.target).allow_partial_history
    address = TargetAddress(resources.store_url, run.target, allow_partial)
    executor = BulkMoveExecutor(context, address)
    resources.on_close(executor.close)
    return executor


def check_executor(resources: Resources) -> None:
    """Raises InputError if the config chooses Temporal, and its key or its package is missing."""
    if resources.config.config.executor == "temporal":
        _temporal_key(resources)
        with needs_extra("temporal", "The Temporal executor"):
            import_module("temporalio")


async def has_worker(resources: Resources) -> bool:
    """Returns whether any Temporal worker is on the config's task queue."""
    check_executor(resources)
    from migrator.rollout.executors import temporal

    settings = resources.config.config.temporal
    client = await temporal.connect(settings, _temporal_key(resources))
    return await temporal.any_worker(client, settings)


def _temporal_key(resources: Resources) -> str | None:
    return read_secret("temporal.api_key_env", resources.config.config.temporal.api_key_env)


async def run_worker(
    resources: Resources,
    slots: int,
    on_ready: Callable[[], None],
    metrics_address: tuple[str, int] | None = None,
) -> None:
    """Carries out jobs from Temporal's task queue until the process is stopped.

    With `metrics_address`, a host and a port, it also serves its metrics there.
    """
    if resources.config.config.executor != "temporal":
        raise InputError(
            "Runs are carried out by their own driver.", hint='Set executor = "temporal" in migrator.toml.'
        )
    check_executor(resources)
    if metrics_address is None:
        await _work(resources, slots, on_ready, run_job)
        return
    with needs_extra("temporal", "`--metrics-port`"):
        from migrator.api.worker_metrics import WorkerMetrics
    metrics = WorkerMetrics()
    with metrics.serving(*metrics_address):
        await _work(resources, slots, on_ready, metrics.run_job)


async def _work(
    resources: Resources,
    slots: int,
    on_ready: Callable[[], None],
    carry_out: Callable[[RunContext, Job], Awaitable[None]],
) -> None:
    from migrator.rollout.executors import temporal

    store = await resources.store()
    resources.models.shared_pace = partial(StoredPace, resources.store)

    async def run_own_job(job: Job, run_started_at: float) -> None:
        """Runs a job, unless it belongs to a run with the same id in another store."""
        run = await store.read(lambda tx: tx.runs.get(job.run_id))
        if run.started_at != run_started_at:
            raise InputError(
                "it has another store than the run's.", hint="Give each store its own `task_queue`."
            )
        await carry_out(await resources.context_of(run), job)

    await temporal.run_worker(
        resources.config.config.temporal, _temporal_key(resources), run_own_job, slots, on_ready
    )
