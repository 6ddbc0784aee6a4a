"""Runs the rules off the event loop: on a thread at first, and on every core once there is enough to do.

The loop must stay free, since it renews a driver's lease and sends a worker's heartbeats.
"""

import asyncio
import gc
import multiprocessing
import os
import sys
import time
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial

from migrator.checks import rules
from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules import RuleResults
from migrator.processes import ChildContext
from migrator.threads import DaemonThreadPool, follow_parent, usable_cores

_WORTH_PROCESSES = 1.0
"""Processes start once the rules have taken this many seconds of CPU. One costs about a third of that to start."""
_MOST_PROCESSES = 8
"""One event loop cannot keep more processes than this busy."""
_CHECKS_WORTH_PROCESSES = 500
"""So many checks are sure to take more than `_WORTH_PROCESSES`, even if their sessions are short."""
_NICENESS = 5
"""The processes give way to the event loop, since it is the loop that keeps the model busy."""
_SWITCH_SECONDS = 0.0003
"""The loop waits this long for the rules' thread after each read of a socket. Python's default is 5 ms."""


async def run_rules(pair: HistoryPair) -> RuleResults:
    """Apply every rule to the pair without blocking the event loop."""
    return await _pool().run(pair)


def prepare_for_checks(count: int) -> None:
    """Start the processes now if many checks are coming, while the cores are idle until the model's first replies."""
    if count >= _CHECKS_WORTH_PROCESSES:
        _pool().start_processes()


@cache
def _pool() -> "_RulePool":
    return _RulePool()


class _RulePool:
    """The thread, and later the processes, that run the rules for every check in this process."""

    def __init__(self) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread = DaemonThreadPool("migrator-rules", 1)
        self._seconds = 0.0
        self._processes: ProcessPoolExecutor | None = None
        self._started: Future[int] | None = None
        self._size = pool_size()
        if multiprocessing.current_process().daemon:  # a daemon may have no children
            self._size = 0

    async def run(self, pair: HistoryPair) -> RuleResults:
        if processes := self._ready_processes():
            try:
                return await asyncio.wrap_future(processes.submit(rules.apply_rules, pair))
            except BrokenProcessPool:  # one was killed, as for lack of memory
                self._size = 0
        return await asyncio.wrap_future(self._thread.submit(partial(self._run_and_time, pair)))

    def _run_and_time(self, pair: HistoryPair) -> RuleResults:
        began = time.thread_time()
        results = rules.apply_rules(pair)
        self._seconds += time.thread_time() - began
        return results

    def _ready_processes(self) -> ProcessPoolExecutor | None:
        """Return the processes once they are running, starting them when enough work has been seen."""
        if self._seconds >= _WORTH_PROCESSES:
            self.start_processes()
        if self._size and self._started and self._started.done():
            return self._processes
        return None

    def start_processes(self) -> None:
        """Start the processes, unless they have started already or this machine has no use for them."""
        if self._size < 2 or self._started:
            return
        try:
            self._processes = ProcessPoolExecutor(self._size, ChildContext(), set_up_process)
            self._started = self._processes.submit(os.getpid)
        except OSError:  # a sandbox may allow no processes, or no semaphores
            self._size = 0


def pool_size() -> int:
    """Return how many processes are worth running on this machine."""
    return min(usable_cores(), _MOST_PROCESSES)


def set_up_process() -> None:
    """Make a new process follow its parent, and give way to it."""
    follow_parent()
    gc.freeze()  # otherwise the collector walks the rules' tables again and again
    os.nice(_NICENESS)
