"""Stores how far each webhook or collector has got through the events or model calls.

The log itself is the queue, so nothing is lost in a crash.
"""

from typing import Literal

from migrator.store.sql import TableBase

Stream = Literal["events", "operations"]


class SubscriptionTable(TableBase):
    """Reads and writes each subscription's position, which is the number of the last record that it was sent."""

    def last_seq(self, stream: Stream) -> int:
        """Returns the number of the stream's last record."""
        return int(self._value(f"SELECT coalesce(max(seq), 0) FROM {stream}"))

    def register(self, name: str, stream: Stream) -> None:
        """Adds a subscription unless it exists. A new one starts at the end, so it is not sent past records."""
        statement = "INSERT INTO outlets (name, seq, busy_until) VALUES (?, ?, 0) ON CONFLICT DO NOTHING"
        self.sql.run(statement, name, self.last_seq(stream))

    def position(self, now: float, name: str) -> int | None:
        """Returns the subscription's position, or None if another process is sending to it or it has just failed."""
        seq: int | None = self._value("SELECT seq FROM outlets WHERE name = ? AND busy_until <= ?", name, now)
        return seq

    def set_position(self, name: str, seq: int, busy_until: float) -> None:
        """Sets the position, though never backwards, and keeps other senders away until `busy_until`."""
        self.sql.run(
            "UPDATE outlets SET seq = ?, busy_until = ? WHERE name = ? AND seq <= ?",
            seq,
            busy_until,
            name,
            seq,
        )
