"""Lets the turns that arrive while the store is busy share one transaction."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Generic, TypeVar

from migrator.store import Tx
from migrator.threads import uncancellable_future

A = TypeVar("A")
T = TypeVar("T")
MAX_BATCH_TURNS = 200
"""The most turns in one transaction."""


class Batcher(Generic[A, T]):
    """Collects items, and passes each batch of them to `work` in one transaction.

    `work` returns a result for each item. If it fails, it fails for the whole batch.
    """

    def __init__(
        self,
        submit: Callable[[Callable[[Tx], list[T]]], Future[list[T]]],
        work: Callable[[Tx, Sequence[A]], list[T]],
    ) -> None:
        self._submit = submit
        self._work = work
        self._lock = threading.Lock()
        self._filling: list[tuple[A, Future[T]]] = []

    def add(self, item: A) -> Future[T]:
        """Adds an item to the batch that is waiting for its transaction, or starts a new one.

        Any thread may call it.
        """
        outcome: Future[T] = uncancellable_future()
        with self._lock:
            batch = self._filling
            batch.append((item, outcome))
            is_new = len(batch) == 1
            if len(batch) == MAX_BATCH_TURNS:
                self._filling = []
        if is_new:
            self._submit(partial(self._run, batch)).add_done_callback(partial(self._finish, batch))
        return outcome

    def _close(self, batch: list[tuple[A, Future[T]]]) -> None:
        """Stops more items from joining the batch."""
        with self._lock:
            if self._filling is batch:
                self._filling = []

    def _run(self, batch: list[tuple[A, Future[T]]], tx: Tx) -> list[T]:
        self._close(batch)
        return self._work(tx, [item for item, _ in batch])

    def _finish(self, batch: list[tuple[A, Future[T]]], done: Future[list[T]]) -> None:
        """Gives each item's caller its own result, or the transaction's error."""
        self._close(batch)
        for index, (_, outcome) in enumerate(batch):
            if error := done.exception():
                outcome.set_exception(error)
            else:
                outcome.set_result(done.result()[index])
