"""Stores the audit log, which only grows and contains no conversation text."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from migrator.core.audit import Actor, Event
from migrator.core.values import digest_of
from migrator.store.sql import Row, TableBase, and_equals, columns, literals, placeholders
from migrator.text import storable

_COLUMNS = columns(Event)


class EventTable(TableBase):
    """Reads and appends audit events. Each event's hash covers the hash of the one before it."""

    _unwritten: list[Row] | None = None

    def add(
        self,
        now: float,
        kind: str,
        actor: Actor,
        detail: str,
        run_id: str | None,
        session_id: str | None = None,
    ) -> None:
        texts = map(storable, (kind, actor.name, detail, actor.reason))
        record = (now, run_id, session_id, *texts)
        if self._unwritten is None:
            self._append([record])
        else:
            self._unwritten.append(record)

    @contextmanager
    def batched(self) -> Iterator[None]:
        """Writes the events that are added inside the block all at its end, which takes fewer statements."""
        records: list[Row] = []
        self._unwritten = records
        try:
            yield
        finally:
            self._unwritten = None
        if records:
            self._append(records)

    def _append(self, records: list[Row]) -> None:
        seq, hashed = self.head()
        rows = []
        for record in records:
            seq += 1
            hashed = digest_of([hashed, seq, *record])
            rows.append((seq, *record, hashed))
        self.sql.run_many(f"INSERT INTO events ({_COLUMNS}) VALUES ({placeholders(9)})", rows)
        self.sql.run("UPDATE audit_head SET seq = ?, hash = ?", seq, hashed)

    def head(self) -> tuple[int, str]:
        """Returns the number and hash of the last event.

        It takes the later of `audit_head` and the last row of `events`, since a log that was tampered with must
        not stop a rollback.
        """
        query = """SELECT seq, hash FROM audit_head
            UNION ALL SELECT seq, hash FROM events WHERE seq = (SELECT max(seq) FROM events)"""
        seq, hashed = max(self.sql.rows(query), key=lambda row: row[0], default=(0, ""))
        return seq, hashed

    def after(
        self,
        run_id: str | None,
        seq: int,
        limit: int,
        kinds: Iterable[str] = (),
        session_id: str | None = None,
    ) -> list[Event]:
        """Returns the events that follow number `seq`: of one run or the whole store, and of one session or all."""
        only, values = and_equals("run_id", run_id or None)
        if session_id is not None:
            only += " AND session_id = ?"
            values += (session_id,)
        if kinds:
            only += f" AND kind IN ({literals(kinds)})"
        query = f"SELECT {_COLUMNS} FROM events WHERE seq > ?{only} ORDER BY seq LIMIT ?"
        return [Event(*row) for row in self.sql.rows(query, seq, *values, limit)]

    def latest(self, run_id: str, limit: int) -> list[Event]:
        """Returns the run's last events, oldest first."""
        query = f"SELECT {_COLUMNS} FROM events WHERE run_id = ? ORDER BY seq DESC LIMIT ?"
        return [Event(*row) for row in reversed(self.sql.rows(query, run_id, limit))]

    def latest_intact(self, run_id: str, kind: str) -> Event | None:
        """Returns the run's latest event of this kind, if its hash follows from the record before it."""
        query = f"SELECT {_COLUMNS} FROM events WHERE run_id = ? AND kind = ? ORDER BY seq DESC LIMIT 1"
        row = self._row(query, run_id, kind)
        if row is None:
            return None
        event = Event(*row)
        previous = self._value("SELECT hash FROM events WHERE seq = ?", event.seq - 1)
        if event.hash_after(previous or "") != event.hash:
            return None
        return event

    def latest_of(self, *kinds: str) -> Event | None:
        """Returns the store's latest event of any of these kinds."""
        row = self._row(
            f"SELECT {_COLUMNS} FROM events WHERE kind IN ({literals(kinds)}) ORDER BY seq DESC LIMIT 1"
        )
        return Event(*row) if row else None
