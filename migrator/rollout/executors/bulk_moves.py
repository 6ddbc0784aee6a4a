"""Carries out large jobs of moves that wait for nothing but the store, on more than one core.

Such moves are limited by the CPU, and threads cannot share that out. So the parts of a job go to child processes,
each with its own connection to the store. A child does just what a Temporal worker would: it gets only ids, and every
write checks again what it read. A part that a child could not finish is therefore simply run again by the driver.
"""

import asyncio
import gc
import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import cache, partial
from logging.handlers import QueueHandler
from multiprocessing.util import Finalize
from queue import SimpleQueue
from typing import NoReturn

from migrator.core.errors import StoreError
from migrator.core.jobs import Job
from migrator.core.migration import Migration
from migrator.processes import ChildContext
from migrator.rollout.context import JobContext
from migrator.rollout.executors.local import LocalExecutor
from migrator.rollout.move_sessions import log
from migrator.rollout.run_job import run_job
from migrator.rollout.sampling import MOST_MOVES_PER_BATCH, moves_wait_only_for_the_store
from migrator.sources.builtin import BuiltinSource
from migrator.store import open_store
from migrator.threads import follow_parent, usable_cores

_TOGETHER = 64
"""The moves in one transaction. It is no larger because users' turns wait for the write lock too."""
_CHILDREN = 2
"""A move spends a third of its time under the write lock, so with more children users' turns would find it taken."""


def suits_bulk_moves(migration: Migration) -> bool:
    """Returns whether a run's moves wait only for the store, and its runbook allows so many at once."""
    # Each child would have to start the processes of a runbook's own checks, to see that they can be imported.
    if migration.checks or not moves_wait_only_for_the_store(migration):
        return False
    limit = migration.stated_concurrency
    return limit is None or limit >= _CHILDREN * _TOGETHER


@dataclass(frozen=True, slots=True)
class TargetAddress:
    """What a child needs in order to reach a target's sessions in the built-in source."""

    store_url: str
    target: str
    allow_partial_history: bool


class BulkMoveExecutor:
    """Runs large jobs of moves in large parts, and any other job as a `LocalExecutor` does.

    It does not hold moves to a job's `concurrency`, so ask `suits_bulk_moves` first. The children start with the
    first full batch, as fewer moves would not repay that.
    """

    def __init__(self, context: JobContext, address: TargetAddress) -> None:
        self._run_job = partial(run_job, context)
        self._address = address
        self._children: ProcessPoolExecutor | None = None
        self._may_have_children = usable_cores() >= _CHILDREN and not multiprocessing.current_process().daemon

    async def execute(self, job: Job) -> None:
        size = len(job.session_ids)
        if job.task != "move" or size < _TOGETHER:
            await LocalExecutor(self._run_job).execute(job)
        elif self._may_have_children and (self._children or size >= MOST_MOVES_PER_BATCH):
            await LocalExecutor(self._run_in_child).execute(_in_lanes(job, _CHILDREN))
        else:
            await LocalExecutor(self._run_job).execute(_in_lanes(job, 1))

    async def _run_in_child(self, part: Job) -> None:
        """Has a child run a part. If it cannot, the driver does, and then meets any lasting error itself."""
        try:
            if self._children is None:
                self._children = ProcessPoolExecutor(
                    _CHILDREN, ChildContext(), _set_up_child, (gc.get_threshold(),)
                )
            moving = self._children.submit(_move_in_child, self._address, part, log.getEffectiveLevel())
            records = await asyncio.wrap_future(moving)
        except (
            BrokenProcessPool,
            OSError,
            StoreError,
        ):  # a child was killed, or got no process or connection
            self._may_have_children = False
            await self._run_job(part)
        else:
            for record in records:
                log.handle(record)

    async def close(self) -> None:
        """Ends the children, once they have finished the parts that they have begun."""
        if self._children:
            await asyncio.to_thread(self._children.shutdown, cancel_futures=True)


def _in_lanes(job: Job, lanes: int) -> Job:
    """Returns the job with large parts, of which `lanes` run at a time."""
    return replace(job, together=_TOGETHER, concurrency=lanes * _TOGETHER)


# The rest runs in a child.


def _set_up_child(gc_threshold: tuple[int, int, int]) -> None:
    follow_parent()
    gc.set_threshold(*gc_threshold)
    log.propagate = False


def _move_in_child(address: TargetAddress, part: Job, log_level: int) -> list[logging.LogRecord]:
    """Moves a part's sessions. Returns what that logged, for the driver to pass to its own handlers."""
    runner, context = _connect(address)
    logged: SimpleQueue[logging.LogRecord] = SimpleQueue()
    log.handlers = [QueueHandler(logged)]
    log.setLevel(log_level)
    runner.run(run_job(context, part))
    return [logged.get() for _ in range(logged.qsize())]


@cache
def _connect(address: TargetAddress) -> tuple[asyncio.Runner, JobContext]:
    """Opens the store, on an event loop that lasts as long as the child."""
    runner = asyncio.Runner()
    store = runner.run(open_store(address.store_url))
    Finalize(None, lambda: runner.run(store.close()), exitpriority=0)  # a child runs no `atexit` function
    source = BuiltinSource(store, address.target, address.allow_partial_history)
    return runner, JobContext(store, source, _no_model)


def _no_model(role: str) -> NoReturn:
    raise AssertionError(f"a bulk move asked for the {role}")
