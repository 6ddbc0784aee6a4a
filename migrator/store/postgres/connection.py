"""Plain SQL on one PostgreSQL connection."""

import time
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, count, islice
from typing import Any

import psycopg

from migrator.store.sql import Row
from migrator.text import storable

_CLOCK = "SELECT CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION)"


class PostgresConnection:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._cursor = psycopg.RawCursor(connection)
        self._clock_offset = 0.0

    def begin(self, statements: str) -> None:
        """Runs the statements that begin a transaction, and reads the server's clock in the same round trip."""
        cursor = self._cursor.execute(f"{statements}; {_CLOCK}".encode())
        read_at = time.monotonic()
        while cursor.nextset():
            pass
        self._clock_offset = cursor.fetchall()[0][0] - read_at

    def now(self) -> float:
        return time.monotonic() + self._clock_offset

    def run(self, statement: str, *values: object) -> int:
        return self._cursor.execute(_numbered(statement), _adapted(values)).rowcount

    def run_many(self, statement: str, rows: Iterable[Row]) -> int:
        rows = iter(rows)
        first = list(islice(rows, 2))
        if len(first) < 2:  # a pipeline costs more than it saves
            return sum(self.run(statement, *row) for row in first)
        self._cursor.executemany(_numbered(statement), map(_adapted, chain(first, rows)))
        return self._cursor.rowcount

    def rows(self, statement: str, *values: object) -> list[Row]:
        return self._cursor.execute(_numbered(statement), _adapted(values)).fetchall()

    def has_table(self, name: str) -> bool:
        return self.rows("SELECT to_regclass(?)", name)[0][0] is not None

    def may(self, privilege: str, table: str) -> bool:
        return bool(self.rows("SELECT has_table_privilege(to_regclass(?), ?)", table, privilege)[0][0])

    def analyse(self) -> None:
        self.run("ANALYZE (SKIP_LOCKED) pins, moves, transcripts, chunks")


@lru_cache(maxsize=1024)
def _numbered(statement: str) -> bytes:
    first, *rest = statement.split("?")
    return (first + "".join(f"${number}{text}" for number, text in zip(count(1), rest))).encode()


def _adapted(values: Iterable[object]) -> list[object]:
    return list(map(_as_sqlite_takes_it, values))


def _as_sqlite_takes_it(value: object) -> object:
    """Gives a flag as a number, and a member of an enum as its text."""
    if isinstance(value, str):
        return storable(str(value))
    return int(value) if isinstance(value, bool) else value
