"""Makes a private copy of the rows that a rollback reads, so that a dry run can do a real rollback and lock nothing."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from migrator.core.errors import InputError
from migrator.store import upgrade
from migrator.store.sql import Row, Sql, placeholders
from migrator.store.transaction import Tx

# A rollback looks at its own run, at later ones, and at earlier ones whose rollback is waiting to finish.
_OF_RELEVANT_RUNS = """run_id IN (SELECT id FROM runs WHERE target = ? AND number >=
    (SELECT min(number) FROM runs WHERE target = ? AND (id = ? OR status = 'rollback_incomplete')))"""
# This selects each event that switched a default or began a ramp, and the event before it, on which its hash depends.
_DEFAULT_SWITCHES = """seq IN (SELECT seq - back FROM events, (SELECT 0 AS back UNION ALL SELECT 1) AS steps_back
    WHERE kind IN ('default', 'ramp') AND run_id IN (SELECT id FROM runs WHERE target = ?))"""


class _ScratchSql:
    """Runs SQL on a temporary SQLite file, which is gone once it is closed."""

    def __init__(self, connection: sqlite3.Connection, store: Sql) -> None:
        self._store = store
        self._connection = connection

    def run(self, statement: str, *values: object) -> int:
        return self._connection.execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Row]) -> int:
        return self._connection.executemany(statement, rows).rowcount

    def rows(self, statement: str, *values: object) -> list[Row]:
        return self._connection.execute(statement, values).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))

    def has_privilege(self, privilege: str, table: str) -> bool:
        return self.has_table(table)

    def now(self) -> float:
        return self._store.now()

    def update_statistics(self) -> None:
        """SQLite plans these queries well without statistics."""


@contextmanager
def scratch_copy(tx: Tx, run_id: str) -> Iterator[Tx]:
    """Yields a transaction on a copy of the rows that decide a run's rollback.

    Nothing written to it reaches the store.
    """
    target = tx.runs.record(run_id).target
    with closing(sqlite3.connect("")) as connection:
        sql = _ScratchSql(connection, tx.sql)
        try:
            upgrade.upgrade(sql)
            Tx(sql).runs.allow_rehearsals_beside_runs()
            _copy_rows(tx.sql, sql, target, run_id)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN):
                raise
            hint = "Set TMPDIR to a folder with more room. The rollback itself needs none."
            raise InputError(f"A dry run needs a temporary file: {error}.", hint=hint) from None
        scratch = Tx(sql)
        scratch.snapshots = tx.snapshots  # they are large, and a rollback only reads them
        yield scratch


def _copy_rows(source: Sql, scratch: Sql, target: str, run_id: str) -> None:
    def copy(table: str, condition: str, *values: object) -> None:
        names = [name for (name,) in scratch.rows("SELECT name FROM pragma_table_info(?)", table)]
        listed = ", ".join(names)
        rows = source.rows(f"SELECT {listed} FROM {table} WHERE {condition}", *values)
        scratch.run_many(f"INSERT INTO {table} ({listed}) VALUES ({placeholders(len(names))})", rows)

    for table in ("runs", "defaults", "pins", "ramps"):
        copy(table, "target = ?", target)
    for table in ("moves", "reverted_births", "ramp_draws"):
        copy(table, _OF_RELEVANT_RUNS, target, target, run_id)
    copy("rehearsals", "run_id IN (SELECT id FROM runs WHERE target = ?)", target)
    copy("events", _DEFAULT_SWITCHES, target)
    digests = source.rows("SELECT digest FROM instructions")
    scratch.run_many("INSERT INTO instructions (digest, body) VALUES (?, '')", digests)
