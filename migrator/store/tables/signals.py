"""Stores the signals that apps and hooks send."""

from collections.abc import Iterable
from typing import NamedTuple

from migrator.store.sql import TableBase


class SignalRow(NamedTuple):
    """One value of one signal."""

    id: str
    target: str
    session_id: str
    turn_id: str | None
    name: str
    value: float
    at: float


class SignalTable(TableBase):
    """Adds signals. The watch reads them through `LiveTurnTable`."""

    def add(self, signals: Iterable[SignalRow]) -> None:
        """Adds the signals, and skips any that is stored already."""
        # They are written in order of id, so that two hooks cannot each wait for a row that the other has locked.
        self.sql.run_many(
            """INSERT INTO signals (id, target, session_id, turn_id, name, value, at)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            sorted(signals, key=lambda signal: signal.id),
        )
