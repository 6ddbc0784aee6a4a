"""Runs SQL on one PostgreSQL connection."""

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
    """Implements `Sql` on a psycopg connection, so that the same statements run here as on SQLite."""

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
        return self._cursor.execute(_number_placeholders(statement), _column_values(values)).rowcount

    def run_many(self, statement: str, rows: Iterable[Row]) -> int:
        rows = iter(rows)
        first = list(islice(rows, 2))
        if len(first) < 2:  # a pipeline costs more than it saves
            return sum(self.run(statement, *row) for row in first)
        self._cursor.executemany(_number_placeholders(statement), map(_column_values, chain(first, rows)))
        return self._cursor.rowcount

    def rows(self, statement: str, *values: object) -> list[Row]:
        return self._cursor.execute(_number_placeholders(statement), _column_values(values)).fetchall()

    def has_table(self, name: str) -> bool:
        return self.rows("SELECT to_regclass(?)", name)[0][0] is not None

    def has_privilege(self, privilege: str, table: str) -> bool:
        return bool(self.rows("SELECT has_table_privilege(to_regclass(?), ?)", table, privilege)[0][0])

    def update_statistics(self) -> None:
        self.run("ANALYZE (SKIP_LOCKED) pins, moves, transcripts, chunks")


@lru_cache(maxsize=1024)
def _number_placeholders(statement: str) -> bytes:
    """Replaces each `?` with PostgreSQL's `$1`, `$2` and so on."""
    first, *rest = statement.split("?")
    return (first + "".join(f"${number}{text}" for number, text in zip(count(1), rest))).encode()


def _column_values(values: Iterable[object]) -> list[object]:
    return list(map(_column_value, values))


def _column_value(value: object) -> object:
    """Converts a value as the schema stores it: a bool to a number, and a member of an enum to its text."""
    if isinstance(value, str):
        return storable(str(value))
    if isinstance(value, bool):
        return int(value)
    return value
