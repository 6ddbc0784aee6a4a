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
from typing import Any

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
from migrator.core.jobs import Job
from migrator.core.runs import Run

log = logging.getLogger("migrator.worker")
_HEARTBEAT = timedelta(seconds=1)
_PRESUMED_DEAD_AFTER = timedelta(seconds=8)
_RPC_TIMEOUT = timedelta(seconds=5)
_POLLER_SECONDS = 90
"""A live worker polls its task queue at least this often."""
_MOST_LANES = 1000
"""The most activities to run at once. Near 2,000 pending activities, a workflow stalls without any error."""


@dataclass(frozen=True)
class JobPayload:
    """The argument of the workflow and its activities. Temporal stores it, so it contains only ids."""

    job: Job
    run_started_at: float
    """The run's start time, which tells it from a run with the same id in another store."""


@workflow.defn(name="migrator-job")
class JobWorkflow:
    """The workflow that runs each part of a job as an activity."""

    @workflow.run
    async def run(self, payload: JobPayload) -> str:
        """Returns the first error that a worker reported, or "" if there was none."""
        remaining = payload.job.parts()
        errors: list[str] = []

        async def run_lane() -> None:
            for part in remaining:
                try:
                    await workflow.execute_activity(
                        "migrator-advance",
                        replace(payload, job=part),
                        start_to_close_timeout=timedelta(hours=6),
                        heartbeat_timeout=_PRESUMED_DEAD_AFTER,
                        retry_policy=RetryPolicy(maximum_attempts=1),
                    )
                except ActivityError as error:
                    if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
                        errors.append(error.cause.message)
                        return

        await asyncio.gather(*(run_lane() for _ in range(min(payload.job.max_parallel_parts, _MOST_LANES))))
        return next(iter(errors), "")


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
        raise _outage_error(settings) from None


@cache
def _runtime() -> Runtime:
    """Returns a Temporal runtime that sends only its errors to our log.

    By default it prints to stderr, and warns of every job that a driver dropped.
    """
    only_errors = TelemetryFilter(core_level="ERROR", other_level="ERROR")
    forwarding = LogForwardingConfig(log, append_log_fields_to_message=False, append_target_to_name=False)
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(only_errors, forwarding)))


def _outage_error(settings: TemporalConfig, error: RPCError | None = None) -> OutageError:
    refusals = RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED
    what = "is unreachable"
    if error and error.status in refusals:
        what = f"refused: {error.message.rstrip('.')}"
    return OutageError(f"Temporal at {settings.address} {what}.", hint="Check [temporal] in migrator.toml.")


async def any_worker(client: Client, settings: TemporalConfig) -> bool:
    """Returns whether any worker has polled the task queue lately."""
    request = DescribeTaskQueueRequest(
        namespace=settings.namespace,
        task_queue=TaskQueue(name=settings.task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    try:
        pollers = (await client.workflow_service.describe_task_queue(request, timeout=_RPC_TIMEOUT)).pollers
    except RPCError as error:
        raise _outage_error(settings, error) from None
    return any(time.time() - poller.last_access_time.seconds < _POLLER_SECONDS for poller in pollers)


class TemporalExecutor:
    """Runs each job as a Temporal workflow, and waits for it to end."""

    def __init__(self, settings: TemporalConfig, key: str | None, run: Run) -> None:
        self._settings = settings
        self._key = key
        self._run = run
        self._client: Client | None = None

    async def execute(self, job: Job) -> None:
        settings = self._settings
        run = self._run
        if self._client is None:
            self._client = await connect(settings, self._key)
        client = self._client
        try:
            handle = await client.start_workflow(
                JobWorkflow.run,
                JobPayload(job, run.started_at),
                id=f"{settings.task_queue}-{run.id}",
                task_queue=settings.task_queue,
                task_timeout=_PRESUMED_DEAD_AFTER,
                # A workflow that a killed driver left running would double the concurrency.
                id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
                rpc_timeout=_RPC_TIMEOUT,
            )
            if message := await self._await_result(client, handle):
                raise OutageError(f"A worker cannot go on: {message}")
        except RPCError as error:
            raise _outage_error(settings, error) from None
        except WorkflowFailureError:
            return  # The workflow was ended from outside. What it left undone is still due in the store.

    async def _await_result(self, client: Client, handle: WorkflowHandle[JobWorkflow, str]) -> str:
        """Waits for the workflow's result while there is a worker. If the wait ends early, so does the workflow."""
        result = asyncio.create_task(handle.result())
        try:
            while not await _finishes_within(result, _RPC_TIMEOUT):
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


async def _finishes_within(task: asyncio.Future[Any], limit: timedelta) -> bool:
    finished, _ = await asyncio.wait([task], timeout=limit.total_seconds())
    return bool(finished)


async def run_worker(
    settings: TemporalConfig,
    key: str | None,
    run_job: Callable[[Job, float], Awaitable[None]],
    slots: int,
    ready: Callable[[], None],
) -> None:
    """Runs a worker with `slots` concurrent activities until it is cancelled. It calls `ready` once connected."""

    @activity.defn(name="migrator-advance")
    async def run_activity(payload: JobPayload) -> None:
        task = asyncio.ensure_future(run_job(payload.job, payload.run_started_at))
        try:
            while not await _finishes_within(task, _HEARTBEAT):
                activity.heartbeat()
            await task
        except (StoreAwayError, asyncio.CancelledError):
            return  # The driver has dropped the job, or will hand it out again.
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
    await any_worker(client, settings)  # This fails at once on a wrong namespace or key.
    worker = Worker(
        client,
        task_queue=settings.task_queue,
        workflows=[JobWorkflow],
        activities=[run_activity],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=slots,
        sticky_queue_schedule_to_start_timeout=2 * _HEARTBEAT,
        max_heartbeat_throttle_interval=2 * _HEARTBEAT,
    )
    ready()
    try:
        await worker.run()
    except RuntimeError:
        raise _outage_error(settings) from None
