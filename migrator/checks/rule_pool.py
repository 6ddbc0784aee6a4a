"""Runs the rules off the event loop: on a thread at first, and on every core once there is enough to do.

The loop must stay free, since it renews a driver's lease and sends a worker's heartbeats.
"""

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial

from migrator.checks.assessment import RuleResults, apply_rules
from migrator.checks.pair import Pair
from migrator.threads import Workers

_WORTH_PROCESSES = 1.0
"""Seconds of CPU that the rules have taken. A process costs about a third of that to start."""
_MOST_PROCESSES = 8
"""One event loop cannot feed more."""
_SWITCH_SECONDS = 0.0003
"""The loop waits this long for the rules' thread after each read of a socket. Python's default is 5 ms."""


async def run_rules(pair: Pair) -> RuleResults:
    return await _pool().run(pair)


@cache
def _pool() -> "_RulePool":
    return _RulePool()


class _RulePool:
    def __init__(self) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread = Workers("migrator-rules", 1)
        self._seconds = 0.0
        self._processes: ProcessPoolExecutor | None = None
        self._started: Future[int] | None = None
        may_have_children = not multiprocessing.current_process().daemon
        self._size = min(_usable_cores(), _MOST_PROCESSES) if may_have_children else 0

    async def run(self, pair: Pair) -> RuleResults:
        if processes := self._ready_processes():
            try:
                return await asyncio.wrap_future(processes.submit(apply_rules, pair))
            except BrokenProcessPool:  # one was killed, as for lack of memory
                self._size = 0
        return await asyncio.wrap_future(self._thread.submit(partial(self._timed, pair)))

    def _timed(self, pair: Pair) -> RuleResults:
        began = time.thread_time()
        results = apply_rules(pair)
        self._seconds += time.thread_time() - began
        return results

    def _ready_processes(self) -> ProcessPoolExecutor | None:
        """Starts the processes when they have become worth it. The thread goes on until one answers."""
        if self._size < 2 or self._seconds < _WORTH_PROCESSES:
            return None
        if self._started is None:
            try:
                # Not by fork, which would copy the store's connections and the locks of other threads.
                self._processes = ProcessPoolExecutor(
                    self._size, multiprocessing.get_context("spawn"), _serve
                )
                self._started = self._processes.submit(os.getpid)
            except OSError:  # a sandbox may allow no processes, or no semaphores
                self._size = 0
                return None
        return self._processes if self._started.done() else None


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve() -> None:
    """Leaves Ctrl-C to the parent, and ends with it even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
