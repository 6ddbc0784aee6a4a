"""One connection to a SQLite file, and its errors in an operator's words."""

import random
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import aiosqlite

from migrator.core.errors import StoreError, StoreLockedError
from migrator.store.sql import Row
from migrator.store.transaction import Tx

T = TypeVar("T")
C = TypeVar("C", bound=aiosqlite.Connection)

_DAMAGED = ("is corrupt, or is not a database", "Stop its writers and restore it from a backup.")
_DENIED = ("cannot be opened", "Check the path, and that this user may write to the file and its folder.")
_FAULTS = {
    sqlite3.SQLITE_READONLY: ("is read-only", "Make the file and its folder writable for this user."),
    sqlite3.SQLITE_FULL: ("cannot grow: the disk is full", "Free some space, then try again."),
    sqlite3.SQLITE_IOERR: (
        "had a disk error",
        "Check that the disk is mounted and not full, then try again.",
    ),
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: _DENIED,
    sqlite3.SQLITE_PERM: _DENIED,
}


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Faults of the file become StoreErrors. Any other SQL error is a bug, and stays one."""
    try:
        yield
    except sqlite3.Error as error:
        if _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            hint = "Wait for it, or end the process that holds the lock, then try again."
            raise StoreLockedError(f"The store at {path} is locked by another writer.", hint=hint) from error
        if fault := _FAULTS.get(_code(error)):
            raise StoreError(f"The store at {path} {fault[0]}.", hint=fault[1]) from error
        raise


async def connected(connection: C) -> C:
    try:
        await connection
    except sqlite3.Error:
        connection._thread.join()  # aiosqlite does not wait for it, and it would call into a loop that has closed
        raise
    return connection


class Connection(aiosqlite.Connection):
    """Runs a whole function on aiosqlite's thread, where its own methods run one statement."""

    def __init__(self, path: Path, timeout: float) -> None:
        super().__init__(self._open, iter_chunk_size=64)
        self._thread.daemon = True  # an app that never closes its hook must still be able to exit
        self._path = path
        self._timeout = timeout
        self.tx = Tx(self)

    def _open(self) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode=rw"
        return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=0, cached_statements=256)

    async def call(self, work: Callable[[], T]) -> T:
        with explained(self._path):
            result: T = await self._execute(work)  # type: ignore[no-untyped-call]
        return result

    def soon(self, work: Callable[[], None]) -> None:
        """From any thread."""
        self._tx.put_nowait((None, work))

    def run(self, statement: str, *values: object) -> int:
        return self._conn.execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Row]) -> None:
        self._conn.executemany(statement, rows)

    def rows(self, statement: str, *values: object) -> list[Row]:
        return self._conn.execute(statement, values).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))

    def analyse(self) -> None:
        """SQLite plans these queries well without statistics."""

    def patiently(self, statement: str) -> None:
        """SQLite's own wait backs off to 100 ms, and so starves behind a steady stream of short writes."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self.rows(statement)
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(random.uniform(0.0005, 0.003))

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        self.patiently("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            if not write:
                self.patiently("PRAGMA schema_version")  # takes the read's view of the file
            yield
            self.run("COMMIT")
        finally:
            if self._conn.in_transaction:
                with suppress(sqlite3.Error):
                    self.run("ROLLBACK")
