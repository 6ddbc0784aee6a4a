"""Threads for blocking work."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


def settle(outcome: Future[T], work: Callable[[], T]) -> None:
    try:
        result = work()
    except Exception as error:  # noqa: BLE001 - raised again in whoever waits
        outcome.set_exception(error)
    else:
        outcome.set_result(result)


def promise() -> Future[Any]:
    """A future that its waiter cannot cancel."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()
    return outcome


class Workers:
    """Unlike the standard pool, it still takes work once an app's main thread has returned, and never delays an exit."""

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
            if job[0].set_running_or_notify_cancel():
                settle(*job)

    def stop(self) -> None:
        """Once what has been submitted is done."""
        for _ in self._threads:
            self._queue.put(None)
