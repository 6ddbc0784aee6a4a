"""Sends what has happened to webhooks and collectors, from the store and in a process of its own."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from migrator.core.errors import OutageError
from migrator.core.operations import Operation, of_event
from migrator.store import Store, Tx
from migrator.store.tables.subscriptions import Stream

NOTABLE = ("held", "completed", "stopped", "rolled_back", "rollback_incomplete", "reverted")
_LEASE_SECONDS = 90
_REST_SECONDS = 30
_STALE_SECONDS = 86400


class Sender(Protocol):
    batch: int

    async def send(self, operations: Sequence[Operation]) -> None:
        """Raises OutageError if they should be sent again later."""


@dataclass(frozen=True, slots=True)
class Subscription:
    name: str
    stream: Stream = "events"
    kinds: tuple[str, ...] = ()

    def _after(self, tx: Tx, seq: int, limit: int) -> tuple[list[Operation], int]:
        """With the position that follows them."""
        if self.stream == "operations":
            found = tx.spending.operations(None, seq, limit)
            return [operation for _, operation in found], found[-1][0] if found else seq
        events = tx.events.after(None, seq, limit, self.kinds)
        operations = [of_event(tx.runs.record(event.run_id), event) for event in events if event.run_id]
        return operations, events[-1].seq if len(events) == limit else max(seq, tx.outlets.end_of("events"))

    def due(self, tx: Tx) -> bool:
        seq = tx.outlets.position(tx.now, self.name)
        return seq is not None and bool(self._after(tx, seq, 200)[0])

    def _claim(self, tx: Tx, *, at_once: bool) -> int | None:
        if (seq := tx.outlets.position(tx.now + _LEASE_SECONDS * at_once, self.name)) is not None:
            tx.outlets.move(self.name, seq, tx.now + _LEASE_SECONDS)
        return seq

    def _move(self, tx: Tx, seq: int, busy_for: float) -> None:
        tx.outlets.move(self.name, seq, tx.now + busy_for)

    async def flush(self, store: Store, sender: Sender, *, at_once: bool) -> int:
        """Each is sent at least once, in order. `at_once` does not wait for another sender, or after a failure."""
        sent, seq = 0, await store.write(self._claim, at_once=at_once)
        while seq is not None:
            operations, following = await store.read(self._after, seq, sender.batch)
            if following == seq:
                await store.write(self._move, seq, 0)
                break
            try:
                if fresh := [one for one in operations if one.at > time.time() - _STALE_SECONDS]:
                    await sender.send(fresh)
            except OutageError:
                await store.write(self._move, seq, _REST_SECONDS)
                raise
            sent, seq = sent + len(fresh), following
            await store.write(self._move, seq, _LEASE_SECONDS)
        return sent
