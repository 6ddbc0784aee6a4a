"""Renews the leases of the turns that are open in this process.

A lease keeps a turn's session busy. It runs out by itself if the app dies.
"""

import threading
import time
from functools import partial

from migrator.hooks import transactions
from migrator.hooks.batching import MAX_BATCH_TURNS
from migrator.hooks.connection import StoreConnection
from migrator.store.tables.turns import TurnRecord

_RENEWALS_PER_LEASE = 3


class OpenTurns:
    """The open turns, and when each one's lease is due for renewal. Any thread may call `add` and `remove`."""

    def __init__(self, connection: StoreConnection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._turns: dict[str, TurnRecord] = {}
        self._due_at: dict[str, float] = {}

    def add(self, turn: TurnRecord, *, is_stored: bool) -> None:
        """Starts renewing the turn's lease. If the turn is not stored yet, its lease is due at once."""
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
        for start in range(0, len(due), MAX_BATCH_TURNS):
            batch = due[start : start + MAX_BATCH_TURNS]
            await self._connection.write_in_background(partial(transactions.renew_leases, turns=batch))
            with self._lock:
                self._due_at |= {turn.id: _next_renewal(turn) for turn in batch if turn.id in self._turns}

    def _due(self) -> list[TurnRecord]:
        """Returns the turns whose lease is due, and forgets any that has been open for its longest allowed time."""
        with self._lock:
            now = time.monotonic()
            due = [self._turns[turn_id] for turn_id, at in self._due_at.items() if at <= now]
        store_time = self._connection.clock.now()
        for turn in due:
            if turn.lease_until(store_time) <= store_time:
                self.remove(turn.id)
        return [turn for turn in due if turn.id in self._turns]


def _next_renewal(turn: TurnRecord) -> float:
    return time.monotonic() + turn.lease / _RENEWALS_PER_LEASE
