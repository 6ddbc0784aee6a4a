"""Defines the interface through which the tables run SQL on either database, and helpers to build statements."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any, Literal, Protocol

Row = tuple[Any, ...]


class Sql(Protocol):
    """A connection on which to run SQL. Statements take `?` for a value."""

    def run(self, statement: str, *values: object) -> int:
        """Runs a statement, and returns the number of rows changed."""

    def run_many(self, statement: str, rows: Iterable[Row]) -> int:
        """Runs the statement for each row, in one round trip. Returns the number of rows changed."""

    def rows(self, statement: str, *values: object) -> list[Row]: ...

    def has_table(self, name: str) -> bool: ...

    def has_privilege(self, privilege: Literal["SELECT", "INSERT"], table: str) -> bool:
        """Whether the table exists and this role has the privilege. A hook may be newer than its store."""

    def now(self) -> float:
        """Returns the time by the store's clock."""

    def update_statistics(self) -> None:
        """Tells the query planner that many rows have been added."""


class TableBase:
    """The base class for the statements on one table or a few. They run inside the caller's transaction."""

    def __init__(self, sql: Sql) -> None:
        self.sql = sql

    def _row(self, statement: str, *values: object) -> Row | None:
        """Returns the query's first row, or None."""
        return next(iter(self.sql.rows(statement, *values)), None)

    def _value(self, statement: str, *values: object) -> Any:
        """Returns the first value of the query's first row, or None."""
        row = self._row(statement, *values)
        return row[0] if row else None

    def _column(self, statement: str, *values: object) -> list[Any]:
        """Returns the first value of each row."""
        return [row[0] for row in self.sql.rows(statement, *values)]


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))


def columns(kind: Any, prefix: str = "") -> str:
    """Returns a column list for SQL, from a dataclass whose fields are named as its table's columns."""
    return ", ".join(prefix + name for name in _field_names(kind))


def values_of(record: Any) -> Row:
    """Returns a dataclass's values, in the order of `columns`."""
    return tuple([getattr(record, name) for name in _field_names(record.__class__)])


def placeholders(count: int) -> str:
    """Returns `count` question marks for SQL. For none it returns NULL, so that `IN (...)` stays valid."""
    return ", ".join("?" * count) or "NULL"


def and_equals(column: str, value: str | None) -> tuple[str, Row]:
    """Returns a clause that narrows a condition to one value of a column, and its values. None narrows nothing."""
    if value is None:
        return "", ()
    return f" AND {column} = ?", (value,)


def literals(words: Iterable[str]) -> str:
    """Returns the words quoted for SQL, without escaping, so pass only members of our own enums.

    The query planner must see such values in the statement to use a partial index.
    """
    return ", ".join(f"'{word}'" for word in sorted(words))
