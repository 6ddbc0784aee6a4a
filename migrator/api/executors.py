"""Where a run's jobs are carried out: in its driver, or on workers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from migrator.api.resources import Resources
from migrator.api.secrets import secret
from migrator.core.errors import InputError
from migrator.core.runs import Executor, Job, Run
from migrator.extras import needs_extra
from migrator.providers.shared_rate_limit import StoredPace
from migrator.rollout.context import RunContext
from migrator.rollout.executors.local import LocalExecutor
from migrator.rollout.run_job import run_job


def executor_for(resources: Resources, context: RunContext, run: Run) -> Executor:
    config = resources.config.config
    if config.executor == "local":
        return LocalExecutor(partial(run_job, context))
    check_executor(resources)
    from migrator.rollout.executors.temporal import TemporalExecutor

    return TemporalExecutor(config.temporal, _key(resources), run)


def check_executor(resources: Resources) -> None:
    if resources.config.config.executor == "temporal":
        _key(resources)
        with needs_extra("temporal", "The Temporal executor"):
            import_module("temporalio")


async def any_worker(resources: Resources) -> bool:
    check_executor(resources)
    from migrator.rollout.executors import temporal

    settings = resources.config.config.temporal
    return await temporal.any_worker(await temporal.connect(settings, _key(resources)), settings)


def _key(resources: Resources) -> str | None:
    return secret("temporal.api_key_env", resources.config.config.temporal.api_key_env)


async def work(resources: Resources, slots: int, ready: Callable[[], None]) -> None:
    if resources.config.config.executor != "temporal":
        raise InputError(
            "Runs are carried out by their own driver.", hint='Set executor = "temporal" in migrator.toml.'
        )
    check_executor(resources)
    from migrator.rollout.executors import temporal

    store = await resources.store()
    resources.models.shared_pace = partial(StoredPace, resources.store)

    async def advance_job(job: Job, run_started_at: float) -> None:
        run = await store.read(lambda tx: tx.runs.get(job.run_id))
        if run.started_at != run_started_at:
            raise InputError(
                "it has another store than the run's.", hint="Give each store its own `task_queue`."
            )
        await run_job(await resources.context_of(run), job)

    await temporal.work(resources.config.config.temporal, _key(resources), advance_job, slots, ready)
