"""How far each webhook or collector has got. The log itself is the queue, so nothing is lost in a crash."""

from typing import Literal

from migrator.store.sql import Tables

Stream = Literal["events", "operations"]


class SubscriptionTable(Tables):
    def end_of(self, stream: Stream) -> int:
        return int(self._value(f"SELECT coalesce(max(seq), 0) FROM {stream}"))

    def register(self, name: str, stream: Stream) -> None:
        """A new one starts at the end, and is not sent the past."""
        statement = "INSERT INTO outlets (name, seq, busy_until) VALUES (?, ?, 0) ON CONFLICT DO NOTHING"
        self.sql.run(statement, name, self.end_of(stream))

    def position(self, now: float, name: str) -> int | None:
        """None if another process is sending to it, or it has just failed."""
        seq: int | None = self._value("SELECT seq FROM outlets WHERE name = ? AND busy_until <= ?", name, now)
        return seq

    def move(self, name: str, seq: int, busy_until: float) -> None:
        self.sql.run(
            "UPDATE outlets SET seq = ?, busy_until = ? WHERE name = ? AND seq <= ?",
            seq,
            busy_until,
            name,
            seq,
        )
