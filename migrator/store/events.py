"""The audit log: append-only, hash-chained, and free of conversation text."""

from migrator.core.runs import Actor, Event
from migrator.core.text import well_formed
from migrator.core.values import digest_of
from migrator.store.sql import Tables, columns, marks

_COLUMNS = columns(Event)


class Events(Tables):
    def add(
        self,
        now: float,
        kind: str,
        actor: Actor,
        detail: str,
        run_id: str | None,
        session_id: str | None = None,
    ) -> None:
        seq, previous = self._row("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1") or (0, "")
        words = map(well_formed, (kind, actor.name, detail, actor.reason))
        record = [seq + 1, now, run_id, session_id, *words]
        self.sql.run(
            f"INSERT INTO events ({_COLUMNS}) VALUES ({marks(9)})", *record, digest_of([previous, *record])
        )

    def after(self, run_id: str, seq: int, limit: int) -> list[Event]:
        query = f"SELECT {_COLUMNS} FROM events WHERE run_id = ? AND seq > ? ORDER BY seq LIMIT ?"
        return [Event(*row) for row in self.sql.rows(query, run_id, seq, limit)]

    def latest(self, run_id: str, limit: int) -> list[Event]:
        query = f"SELECT {_COLUMNS} FROM events WHERE run_id = ? ORDER BY seq DESC LIMIT ?"
        return [Event(*row) for row in reversed(self.sql.rows(query, run_id, limit))]
