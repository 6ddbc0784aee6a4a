"""Where a run's jobs are carried out: in its driver, or on workers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from migrator.api.resources import Wiring
from migrator.api.secrets import secret
from migrator.core.errors import InputError
from migrator.core.runs import Executor, Job, Run
from migrator.extras import needs_extra
from migrator.providers.shared_rate_limit import StoredPace
from migrator.rollout.context import Kit
from migrator.rollout.executors.local import LocalExecutor
from migrator.rollout.run_job import advance


def executor_for(wiring: Wiring, kit: Kit, run: Run) -> Executor:
    config = wiring.config.config
    if config.executor == "local":
        return LocalExecutor(partial(advance, kit))
    check_executor(wiring)
    from migrator.rollout.executors.temporal import TemporalExecutor

    return TemporalExecutor(config.temporal, _key(wiring), run)


def check_executor(wiring: Wiring) -> None:
    if wiring.config.config.executor == "temporal":
        _key(wiring)
        with needs_extra("temporal", "The Temporal executor"):
            import_module("temporalio")


async def any_worker(wiring: Wiring) -> bool:
    check_executor(wiring)
    from migrator.rollout.executors import temporal

    settings = wiring.config.config.temporal
    return await temporal.any_worker(await temporal.connect(settings, _key(wiring)), settings)


def _key(wiring: Wiring) -> str | None:
    return secret("temporal.api_key_env", wiring.config.config.temporal.api_key_env)


async def work(wiring: Wiring, slots: int, ready: Callable[[], None]) -> None:
    if wiring.config.config.executor != "temporal":
        raise InputError(
            "Runs are carried out by their own driver.", hint='Set executor = "temporal" in migrator.toml.'
        )
    check_executor(wiring)
    from migrator.rollout.executors import temporal

    store = await wiring.store()
    wiring.models.shared_pace = partial(StoredPace, wiring.store)

    async def advance_job(job: Job, run_started_at: float) -> None:
        run = await store.read(lambda tx: tx.runs.get(job.run_id))
        if run.started_at != run_started_at:
            raise InputError(
                "it has another store than the run's.", hint="Give each store its own `task_queue`."
            )
        await advance(await wiring.kit_of(run), job)

    await temporal.work(wiring.config.config.temporal, _key(wiring), advance_job, slots, ready)
