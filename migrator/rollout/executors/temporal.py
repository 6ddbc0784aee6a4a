"""Carries jobs out on `migrator worker` processes, through Temporal.

Temporal only spreads a job over workers. It retries nothing: whatever a dead worker left undone is still due in the
store, and the driver hands it out again.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache

from temporalio import activity, workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from migrator.config.settings import TemporalConfig
from migrator.core.errors import MigratorError, OutageError, StoreAwayError
from migrator.core.runs import Job, Run

log = logging.getLogger("migrator.worker")
_HEARTBEAT = timedelta(seconds=1)
_PRESUMED_DEAD = timedelta(seconds=8)
_ASK = timedelta(seconds=5)
_POLLER_SECONDS = 90
"""A worker's long poll comes round at least this often."""
_MOST_LANES = 1000
"""A workflow stalls in silence near 2,000 pending activities."""


@dataclass(frozen=True)
class Parcel:
    """Temporal stores it, so it holds only ids."""

    job: Job
    run_started_at: float
    """Tells this store's run from another's of the same id."""


@workflow.defn(name="migrator-job")
class JobWorkflow:
    @workflow.run
    async def run(self, parcel: Parcel) -> str:
        """Returns a worker's complaint, if one had any."""
        remaining, complaints = parcel.job.parts(), list[str]()

        async def lane() -> None:
            for part in remaining:
                try:
                    await workflow.execute_activity(
                        "migrator-advance",
                        replace(parcel, job=part),
                        start_to_close_timeout=timedelta(hours=6),
                        heartbeat_timeout=_PRESUMED_DEAD,
                        retry_policy=RetryPolicy(maximum_attempts=1),
                    )
                except ActivityError as error:
                    if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
                        complaints.append(error.cause.message)
                        return

        await asyncio.gather(*(lane() for _ in range(min(parcel.job.lanes, _MOST_LANES))))
        return next(iter(complaints), "")


async def connect(settings: TemporalConfig, key: str | None) -> Client:
    try:
        return await Client.connect(
            settings.address,
            namespace=settings.namespace,
            api_key=key,
            tls=settings.tls or bool(key),
            runtime=_runtime(),
        )
    except (RuntimeError, ValueError):
        raise _unreachable(settings) from None


@cache
def _runtime() -> Runtime:
    """Left alone, its core prints to stderr, and warns of every job that a driver dropped."""
    only_errors = TelemetryFilter(core_level="ERROR", other_level="ERROR")
    forwarding = LogForwardingConfig(log, append_log_fields_to_message=False, append_target_to_name=False)
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(only_errors, forwarding)))


def _unreachable(settings: TemporalConfig, error: RPCError | None = None) -> OutageError:
    refusals = RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED
    what = f"refused: {error.message.rstrip('.')}" if error and error.status in refusals else "is unreachable"
    return OutageError(f"Temporal at {settings.address} {what}.", hint="Check [temporal] in migrator.toml.")


async def any_worker(client: Client, settings: TemporalConfig) -> bool:
    request = DescribeTaskQueueRequest(
        namespace=settings.namespace,
        task_queue=TaskQueue(name=settings.task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    try:
        pollers = (await client.workflow_service.describe_task_queue(request, timeout=_ASK)).pollers
    except RPCError as error:
        raise _unreachable(settings, error) from None
    return any(time.time() - poller.last_access_time.seconds < _POLLER_SECONDS for poller in pollers)


class TemporalExecutor:
    def __init__(self, settings: TemporalConfig, key: str | None, run: Run) -> None:
        self._settings, self._key, self._run = settings, key, run
        self._client: Client | None = None

    async def execute(self, job: Job) -> None:
        settings, run = self._settings, self._run
        client = self._client = self._client or await connect(settings, self._key)
        try:
            handle = await client.start_workflow(
                JobWorkflow.run,
                Parcel(job, run.started_at),
                id=f"{settings.task_queue}-{run.id}",
                task_queue=settings.task_queue,
                task_timeout=_PRESUMED_DEAD,
                # What a killed driver left running would double the concurrency.
                id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
                rpc_timeout=_ASK,
            )
            if complaint := await self._result(client, handle):
                raise OutageError(f"A worker cannot go on: {complaint}")
        except RPCError as error:
            raise _unreachable(settings, error) from None
        except WorkflowFailureError:
            return  # ended from outside; what is left is still due

    async def _result(self, client: Client, handle: WorkflowHandle[JobWorkflow, str]) -> str:
        result = asyncio.create_task(handle.result())
        try:
            while not (await asyncio.wait([result], timeout=_ASK.total_seconds()))[0]:
                if not await any_worker(client, self._settings):
                    hint = "Start one with `migrator worker`."
                    raise OutageError(
                        f"No worker is on the task queue `{self._settings.task_queue}`.", hint=hint
                    )
            return await result
        finally:
            if result.cancel():
                with suppress(RPCError):
                    await handle.terminate(rpc_timeout=_HEARTBEAT)


async def work(
    settings: TemporalConfig,
    key: str | None,
    advance: Callable[[Job, float], Awaitable[None]],
    slots: int,
    ready: Callable[[], None],
) -> None:
    """Until it is cancelled."""

    @activity.defn(name="migrator-advance")
    async def advance_one(parcel: Parcel) -> None:
        task = asyncio.ensure_future(advance(parcel.job, parcel.run_started_at))
        try:
            while not (await asyncio.wait([task], timeout=_HEARTBEAT.total_seconds()))[0]:
                activity.heartbeat()
            await task
        except (
            StoreAwayError,
            asyncio.CancelledError,
        ):  # its driver has dropped the job, or will hand it out again
            return
        except MigratorError as error:
            raise ApplicationError(f"{error} {error.hint}".strip(), non_retryable=True) from None
        except Exception as error:
            log.exception("A bug in migrator stopped a job.")
            raise ApplicationError(
                f"it met a bug ({type(error).__name__}); see its log.", non_retryable=True
            ) from None
        finally:
            task.cancel()

    client = await connect(settings, key)
    await any_worker(client, settings)  # fails now on a wrong namespace or key
    worker = Worker(
        client,
        task_queue=settings.task_queue,
        workflows=[JobWorkflow],
        activities=[advance_one],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=slots,
        sticky_queue_schedule_to_start_timeout=2 * _HEARTBEAT,
        max_heartbeat_throttle_interval=2 * _HEARTBEAT,
    )
    ready()
    try:
        await worker.run()
    except RuntimeError:
        raise _unreachable(settings) from None
