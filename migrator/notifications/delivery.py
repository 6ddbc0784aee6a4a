"""Delivers audit events and model calls from the store to a webhook or a collector.

The store is the queue: each subscription keeps its position in it. Delivery runs in a process of its own, so a run
never waits for it.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from migrator.core.errors import OutageError
from migrator.core.operations import Operation, event_operation
from migrator.store import Store, Tx
from migrator.store.tables.subscriptions import Stream

WEBHOOK_EVENT_KINDS = (
    "held",
    "completed",
    "stopped",
    "rolled_back",
    "rollback_incomplete",
    "reverted",
    "label_not_moved_back",
)
"""The kinds of audit event that webhooks are sent."""
_LEASE_SECONDS = 90
_PAUSE_AFTER_FAILURE_SECONDS = 30
_MAX_AGE_SECONDS = 86400


class Sender(Protocol):
    """Sends operations to one destination."""

    batch_size: int
    """The most operations for one call of `send`."""

    async def send(self, operations: Sequence[Operation]) -> None:
        """Sends the operations. Raises OutageError if they should be sent again later."""


@dataclass(frozen=True, slots=True)
class Subscription:
    """What one destination is sent: the audit events or the model calls. Its position is stored under `name`."""

    name: str
    stream: Stream = "events"
    kinds: tuple[str, ...] = ()
    """The kinds of event to send. If it is empty, all are sent."""

    def due(self, tx: Tx) -> bool:
        """Whether there is something to send, and no other sender or recent failure is in the way."""
        position = tx.subscriptions.position(tx.now, self.name)
        if position is None:
            return False
        operations, _ = self._read_batch(tx, position, 200)
        return bool(operations)

    async def flush(self, store: Store, sender: Sender, *, at_once: bool) -> int:
        """Sends what is waiting, in order and at least once each, and returns how many operations it sent.

        Those that are over a day old are dropped. With `at_once`, it sends even if another sender has the lease
        or the last attempt has just failed.
        """
        position = await store.write(self._take_lease, at_once=at_once)
        if position is None:
            return 0
        sent = 0
        while True:
            operations, next_position = await store.read(self._read_batch, position, sender.batch_size)
            if next_position == position:
                await store.write(self._save_position, position, 0)
                return sent
            oldest = time.time() - _MAX_AGE_SECONDS
            fresh = [operation for operation in operations if operation.at > oldest]
            try:
                if fresh:
                    await sender.send(fresh)
            except OutageError:
                await store.write(self._save_position, position, _PAUSE_AFTER_FAILURE_SECONDS)
                raise
            sent += len(fresh)
            position = next_position
            await store.write(self._save_position, position, _LEASE_SECONDS)

    def _read_batch(self, tx: Tx, position: int, limit: int) -> tuple[list[Operation], int]:
        """Returns the operations after `position`, and the position to go on from."""
        if self.stream == "operations":
            rows = tx.spending.operations(None, position, limit)
            if not rows:
                return [], position
            return [operation for _, operation in rows], rows[-1][0]
        events = tx.events.after(None, position, limit, self.kinds)
        operations = [
            event_operation(tx.runs.record(event.run_id), event) for event in events if event.run_id
        ]
        if len(events) == limit:
            return operations, events[-1].seq
        return operations, max(position, tx.subscriptions.last_seq("events"))  # the rest are of other kinds

    def _take_lease(self, tx: Tx, *, at_once: bool) -> int | None:
        """Keeps other senders away and returns the position, or returns None if the subscription is busy."""
        as_of = tx.now
        if at_once:
            as_of += _LEASE_SECONDS  # by then, any lease or pause is over
        position = tx.subscriptions.position(as_of, self.name)
        if position is not None:
            self._save_position(tx, position, _LEASE_SECONDS)
        return position

    def _save_position(self, tx: Tx, position: int, busy_seconds: float) -> None:
        tx.subscriptions.set_position(self.name, position, tx.now + busy_seconds)
