"""Stores the signals that apps and hooks send."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from migrator.store.sql import TableBase, placeholders

_NO_OPEN_RUN = "target NOT IN (SELECT target FROM runs WHERE ended_at IS NULL)"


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
    """Adds and removes signals. The watch reads them through `LiveTurnTable`."""

    def add(self, signals: Iterable[SignalRow]) -> None:
        """Adds the signals, and skips any that is stored already."""
        # They are written in order of id, so that two hooks cannot each wait for a row that the other has locked.
        self.sql.run_many(
            """INSERT INTO signals (id, target, session_id, turn_id, name, value, at)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            sorted(signals, key=lambda signal: signal.id),
        )

    def older_than(self, before: float) -> list[str]:
        """Returns the ids of the signals from before the given time, on targets with no open run."""
        return self._column(f"SELECT id FROM signals WHERE at < ? AND {_NO_OPEN_RUN}", before)

    def expire(self, ids: Sequence[str]) -> int:
        """Deletes these signals, unless a run has opened on their target since. Returns how many went."""
        return self.sql.run(
            f"DELETE FROM signals WHERE id IN ({placeholders(len(ids))}) AND {_NO_OPEN_RUN}", *ids
        )

    def erase(self, target: str, session_id: str) -> int:
        return self.sql.run("DELETE FROM signals WHERE target = ? AND session_id = ?", target, session_id)
