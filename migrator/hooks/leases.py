"""The turns that are open in this process, and the renewal of their leases."""

import threading
import time
from functools import partial

from migrator.hooks import transactions
from migrator.hooks.batching import BATCH
from migrator.hooks.connection import StoreConnection
from migrator.store.tables.turns import TurnRecord

_RENEWALS_PER_LEASE = 3


class OpenTurns:
    """`add` and `remove` may be called from any thread."""

    def __init__(self, link: StoreConnection) -> None:
        self._link = link
        self._lock = threading.Lock()
        self._turns: dict[str, TurnRecord] = {}
        self._due_at: dict[str, float] = {}

    def add(self, turn: TurnRecord, *, is_stored: bool) -> None:
        with self._lock:
            self._turns[turn.id] = turn
            self._due_at[turn.id] = _next_renewal(turn) if is_stored else 0

    def remove(self, turn_id: str) -> None:
        with self._lock:
            self._turns.pop(turn_id, None)
            self._due_at.pop(turn_id, None)

    async def renew(self) -> None:
        """Writes the leases that are due, a batch at a time, so that a failure keeps the progress made."""
        due = self._due()
        for start in range(0, len(due), BATCH):
            batch = due[start : start + BATCH]
            await self._link.write_in_background(partial(transactions.keep_open, turns=batch))
            with self._lock:
                self._due_at |= {turn.id: _next_renewal(turn) for turn in batch if turn.id in self._turns}

    def _due(self) -> list[TurnRecord]:
        with self._lock:
            now = time.monotonic()
            due = [self._turns[turn_id] for turn_id, at in self._due_at.items() if at <= now]
        store_time = self._link.clock.now()
        for turn in due:
            if turn.lease_until(store_time) <= store_time:  # it has been open for as long as it may be
                self.remove(turn.id)
        return [turn for turn in due if turn.id in self._turns]


def _next_renewal(turn: TurnRecord) -> float:
    return time.monotonic() + turn.lease / _RENEWALS_PER_LEASE
