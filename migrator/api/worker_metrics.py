"""Counts a worker's jobs and model calls, and offers them for Prometheus to scrape."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, start_http_server

from migrator.core.errors import InputError
from migrator.core.jobs import Job
from migrator.core.models import Model, ModelRole, Reply, Request
from migrator.rollout.context import RunContext
from migrator.rollout.run_job import run_job

_TASKS = ("move", "check")


class WorkerMetrics:
    """The metrics of one worker. Every series is there at zero from the start."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._jobs = Counter("migrator_jobs", "Jobs that were begun.", ["task"], registry=registry)
        self._job_errors = Counter(
            "migrator_job_errors", "Jobs that ended in an error.", ["task"], registry=registry
        )
        self._calls = Counter("migrator_model_calls", "Calls to a model.", ["role"], registry=registry)
        self._call_errors = Counter(
            "migrator_model_errors",
            "Calls that got no reply, even with retries.",
            ["role"],
            registry=registry,
        )
        for counter, task in product((self._jobs, self._job_errors), _TASKS):
            counter.labels(task)
        for counter, role in product((self._calls, self._call_errors), get_args(ModelRole)):
            counter.labels(role)

    @contextmanager
    def serving(self, host: str, port: int) -> Iterator[None]:
        """Serves the metrics on a thread, until the block ends."""
        try:
            server, _ = start_http_server(port, host, self._registry)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}:{port}: {error.strerror}.", hint="Choose another --metrics-port."
            ) from None
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()

    async def run_job(self, context: RunContext, job: Job) -> None:
        """Runs a job, and counts it and its model calls."""

        def counted_model(role: ModelRole) -> Model:
            return _CountedModel(
                context.model(role), self._calls.labels(role), self._call_errors.labels(role)
            )

        self._jobs.labels(job.task).inc()
        with self._job_errors.labels(job.task).count_exceptions():
            await run_job(replace(context, model=counted_model), job)


@dataclass(frozen=True, slots=True)
class _CountedModel:
    """A model whose calls and errors are counted."""

    model: Model
    calls: Counter
    errors: Counter

    async def complete(self, request: Request) -> Reply:
        self.calls.inc()
        with self.errors.count_exceptions():
            return await self.model.complete(request)
