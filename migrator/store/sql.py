"""The thin seam between plain SQL and a database driver."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any, Literal, Protocol

Row = tuple[Any, ...]


class Sql(Protocol):
    """Statements take `?` for a value."""

    def run(self, statement: str, *values: object) -> int:
        """Returns the number of rows changed."""

    def run_many(self, statement: str, rows: Iterable[Row]) -> int:
        """Runs the statement for each row, in one round trip. Returns the number of rows changed."""

    def rows(self, statement: str, *values: object) -> list[Row]: ...

    def has_table(self, name: str) -> bool: ...

    def may(self, privilege: Literal["SELECT", "INSERT"], table: str) -> bool:
        """Whether the table exists and this role has the privilege. A hook may be newer than its store."""

    def now(self) -> float:
        """Returns the time by the store's clock."""

    def analyse(self) -> None:
        """Tells the query planner that many rows have been added."""


class Tables:
    """The statements for one concern. They run inside a transaction that someone else owns."""

    def __init__(self, sql: Sql) -> None:
        self.sql = sql

    def _row(self, statement: str, *values: object) -> Row | None:
        return next(iter(self.sql.rows(statement, *values)), None)

    def _value(self, statement: str, *values: object) -> Any:
        row = self._row(statement, *values)
        return row[0] if row else None

    def _column(self, statement: str, *values: object) -> list[Any]:
        return [row[0] for row in self.sql.rows(statement, *values)]


@cache
def _names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))


def columns(kind: Any, prefix: str = "") -> str:
    """The fields of a dataclass whose table has columns of the same names."""
    return ", ".join(prefix + name for name in _names(kind))


def values_of(record: Any) -> Row:
    return tuple([getattr(record, name) for name in _names(record.__class__)])


def marks(count: int) -> str:
    return ", ".join("?" * count) or "NULL"


def literals(words: Iterable[str]) -> str:
    """For members of our own enums only: a query planner needs to see them to use a partial index."""
    return ", ".join(f"'{word}'" for word in sorted(words))
