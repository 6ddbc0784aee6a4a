"""Group commit: writes that arrive together share one transaction, and its fsync."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from migrator.store.transaction import Tx

T = TypeVar("T")
_LONGEST_GROUP = 0.02
"""Seconds. Users' turns wait for the write lock too."""


@dataclass(slots=True)
class _Write:
    work: Callable[[Tx], Any]
    done: Future[Any] = field(default_factory=Future)
    result: Any = None
    error: Exception | None = None


class WriteQueue:
    def __init__(self, transaction: Callable[[], AbstractContextManager[Tx]], fault: type[Exception]) -> None:
        """`fault` is the driver's error."""
        self._fault = fault
        self._transaction = transaction
        self._waiting: deque[_Write] = deque()

    def add(self, work: Callable[[Tx], T]) -> Future[T]:
        """A write can be cancelled until the lock has been taken for it. `commit` must be called after."""
        self._waiting.append(write := _Write(work))
        return write.done

    def commit(self) -> None:
        """On the writer's thread."""
        while self._waiting and self._waiting[0].done.cancelled():
            self._waiting.popleft()
        if not (queued := len(self._waiting)):
            return
        group: list[_Write] = []
        failure = None
        try:
            with self._transaction() as tx:
                self._run(tx, group)
        except Exception as error:  # noqa: BLE001 - raised again in every caller
            failure = error
            if not group:  # the lock could not be had, and all that waited for it have waited enough
                waited = (self._waiting.popleft() for _ in range(min(queued, len(self._waiting))))
                group = [write for write in waited if write.done.set_running_or_notify_cancel()]
        for write in group:
            if raised := failure or write.error:
                write.done.set_exception(raised)
            else:
                write.done.set_result(write.result)

    def _run(self, tx: Tx, group: list[_Write]) -> None:
        deadline = time.monotonic() + _LONGEST_GROUP
        while self._waiting and (not group or time.monotonic() < deadline):
            if not (write := self._waiting.popleft()).done.set_running_or_notify_cancel():
                continue
            group.append(write)
            if len(group) == 1 and not self._waiting:
                write.result = write.work(tx)
                return
            tx.sql.run("SAVEPOINT one_write")
            try:
                write.result = write.work(tx)
            except self._fault:
                raise  # the database may already have undone the whole group
            except Exception as error:  # noqa: BLE001 - raised again in its own caller
                write.error = error
                tx.sql.run("ROLLBACK TO one_write")
            tx.sql.run("RELEASE one_write")
