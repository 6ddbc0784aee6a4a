"""Lets writes that arrive together share one transaction, and so one fsync."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from migrator.store.transaction import Tx

T = TypeVar("T")
_LONGEST_GROUP_SECONDS = 0.02
"""A group takes no more writes after this long, since users' turns wait for the write lock too."""


@dataclass(slots=True)
class _Write:
    """A queued write, with its result or error until the group has committed."""

    work: Callable[[Tx], Any]
    done: Future[Any] = field(default_factory=Future)
    result: Any = None
    error: Exception | None = None


class WriteQueue:
    """Queues writes and commits them in groups.

    A write that raises is undone alone, unless the error is the database's.
    """

    def __init__(
        self, transaction: Callable[[], AbstractContextManager[Tx]], database_error: type[Exception]
    ) -> None:
        """Starts empty. `database_error` is the base class of the database library's errors."""
        self._database_error = database_error
        self._transaction = transaction
        self._waiting: deque[_Write] = deque()

    def add(self, work: Callable[[Tx], T]) -> Future[T]:
        """Queues a write, which can be cancelled until the lock has been taken for it. Call `commit` afterwards."""
        write = _Write(work)
        self._waiting.append(write)
        return write.done

    def commit(self) -> None:
        """Runs a group of queued writes in one transaction, then resolves their futures.

        Call it on the writer's thread.
        """
        while self._waiting and self._waiting[0].done.cancelled():
            self._waiting.popleft()
        queued = len(self._waiting)
        if not queued:
            return
        group: list[_Write] = []
        failure = None
        try:
            with self._transaction() as tx:
                self._run_group(tx, group)
        except Exception as error:  # noqa: BLE001 - raised again in every caller
            failure = error
            if not group:  # the lock was never taken, so every write that was waiting for it fails
                waited = (self._waiting.popleft() for _ in range(min(queued, len(self._waiting))))
                group = [write for write in waited if write.done.set_running_or_notify_cancel()]
        for write in group:
            if raised := failure or write.error:
                write.done.set_exception(raised)
            else:
                write.done.set_result(write.result)

    def _run_group(self, tx: Tx, group: list[_Write]) -> None:
        """Runs queued writes until the group's time is up, and adds each to `group` before it runs."""
        deadline = time.monotonic() + _LONGEST_GROUP_SECONDS
        while self._waiting and (not group or time.monotonic() < deadline):
            write = self._waiting.popleft()
            if not write.done.set_running_or_notify_cancel():
                continue
            group.append(write)
            if len(group) == 1 and not self._waiting:  # a write that is alone needs no savepoint
                write.result = write.work(tx)
                return
            tx.sql.run("SAVEPOINT one_write")
            try:
                write.result = write.work(tx)
            except self._database_error:
                raise  # the database may already have undone the whole group
            except Exception as error:  # noqa: BLE001 - raised again in its own caller
                write.error = error
                tx.sql.run("ROLLBACK TO one_write")
            tx.sql.run("RELEASE one_write")
