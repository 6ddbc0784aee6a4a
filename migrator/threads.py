"""Runs blocking work on daemon threads, and hands results over in futures. It also sets up child processes."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


def resolve_with(outcome: Future[T], work: Callable[[], T]) -> None:
    """Calls `work`, and gives `outcome` its result or its exception."""
    try:
        result = work()
    except Exception as error:  # noqa: BLE001 - raised again in whoever waits
        outcome.set_exception(error)
    else:
        outcome.set_result(result)


def uncancellable_future() -> Future[Any]:
    """Returns a future that whoever waits for it cannot cancel."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()
    return outcome


def run_on_daemon_thread(name: str, work: Callable[[], T]) -> Future[T]:
    """Starts `work` on a thread of its own, which never delays an exit."""
    outcome: Future[T] = uncancellable_future()
    threading.Thread(target=resolve_with, args=(outcome, work), name=name, daemon=True).start()
    return outcome


class DaemonThreadPool:
    """A pool of daemon threads.

    Unlike the standard pool, it still takes work after an app's main thread has returned, and it never delays an
    exit.
    """

    def __init__(self, name: str, size: int) -> None:
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, name=name, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        self._queue.put((outcome, work))
        return outcome

    def _work(self) -> None:
        while job := self._queue.get():
            outcome, work = job
            if outcome.set_running_or_notify_cancel():
                resolve_with(outcome, work)

    def stop(self) -> None:
        """Tells the threads to end once the submitted work is done. It does not wait for them."""
        for _ in self._threads:
            self._queue.put(None)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def follow_parent() -> None:
    """Makes a new process leave Ctrl-C to its parent, and end with the parent even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing  # here, since an app's hook imports this module and starts no process

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
