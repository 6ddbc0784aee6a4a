"""One connection to a SQLite file, and its errors in an operator's words."""

import os
import random
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import aiosqlite

from migrator.core.errors import StoreAwayError, StoreError, StoreLockedError
from migrator.store.sql import Row
from migrator.store.sqlite import forks
from migrator.store.transaction import Tx

T = TypeVar("T")
C = TypeVar("C", bound=aiosqlite.Connection)

_WRITE_LOCK_BYTE = 120
"""Of the `-shm` file, by SQLite's WAL format."""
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
def translate_errors(path: Path) -> Iterator[None]:
    """Faults of the file become StoreErrors. Any other SQL error is a bug, and stays one."""
    try:
        yield
    except sqlite3.Error as error:
        if _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            hint = "Wait for it, or end the process that holds the lock, then try again."
            locked = f"The store at {path} is locked by another writer{_lock_holder(path)}."
            raise StoreLockedError(locked, hint=hint) from error
        if fault := _FAULTS.get(_code(error)):
            raise StoreError(f"The store at {path} {fault[0]}.", hint=fault[1]) from error
        raise


def _lock_holder(path: Path) -> str:
    """Names the process that holds the write lock, where the system tells that, as Linux does."""
    with suppress(OSError):
        inode = Path(f"{path}-shm").stat().st_ino
        if held := re.search(
            rf"WRITE +(\d+) \S+:{inode} {_WRITE_LOCK_BYTE} ", Path("/proc/locks").read_text()
        ):
            return f": process {held[1]} ({Path(f'/proc/{held[1]}/comm').read_text().strip()})"
    return ""


async def connected(connection: C) -> C:
    try:
        await connection
    except (sqlite3.Error, StoreError):
        connection._thread.join()  # aiosqlite does not wait for it, and it would call into a loop that has closed
        raise
    return connection


class SqliteConnection(aiosqlite.Connection):
    """Runs a whole function on aiosqlite's thread, where its own methods run one statement."""

    def __init__(self, path: Path, timeout: float, *pragmas: str) -> None:
        super().__init__(self._first_open, iter_chunk_size=64)
        self._thread.daemon = True  # an app that never closes its hook must still be able to exit
        self.path = path
        self.pid = os.getpid()
        self.in_use = threading.RLock()
        self._timeout = timeout
        self._pragmas = pragmas
        self._file: sqlite3.Connection | None = None
        self._closed = False
        self.tx = Tx(self)

    def _first_open(self) -> sqlite3.Connection:
        forks.register(self)
        with self.in_use:
            return self._opened()

    def _opened(self) -> sqlite3.Connection:
        """Opens the file, unless it is open. It is closed around each fork."""
        if self._file is None:
            self._refuse_if_closed()
            self._file = sqlite3.connect(
                f"{self.path.as_uri()}?mode=rw",
                uri=True,
                isolation_level=None,
                timeout=0,
                cached_statements=256,
                check_same_thread=False,
            )
            try:
                for pragma in self._pragmas:
                    self.patiently(f"PRAGMA {pragma}")
            except sqlite3.Error:
                self.close_file()
                raise
        return self._file

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def close_file(self) -> None:
        """Closes the file until it is next needed."""
        with self.in_use:
            if self._file is not None:
                self._file.close()
                self._file = None

    async def close(self) -> None:
        """Closes it for good, once the work that is queued has been done."""

        def close_for_good() -> None:
            self.close_file()
            self._closed = True

        if self._connection is not None:
            await self.call(close_for_good)
        forks.forget(self)
        await super().close()

    def _refuse_if_closed(self) -> None:
        """A hook's background jobs may still hold a store that one of them has found replaced."""
        if self._closed:
            raise StoreAwayError(f"The connection to the store at {self.path} is closed.")

    async def call(self, work: Callable[[], T]) -> T:
        def in_use() -> T:
            with self.in_use:
                return work()

        self._refuse_if_closed()
        with translate_errors(self.path):
            result: T = await self._execute(in_use)  # type: ignore[no-untyped-call]
        return result

    def soon(self, work: Callable[[], None]) -> None:
        """From any thread."""
        self._tx.put_nowait((None, work))

    def run(self, statement: str, *values: object) -> int:
        return self._opened().execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Row]) -> int:
        return self._opened().executemany(statement, rows).rowcount

    def rows(self, statement: str, *values: object) -> list[Row]:
        return self._opened().execute(statement, values).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))

    def may(self, privilege: str, table: str) -> bool:
        return self.has_table(table)

    def now(self) -> float:
        """A file's clock is its machine's."""
        return time.clock_gettime(time.CLOCK_REALTIME)

    def analyse(self) -> None:
        """SQLite plans these queries well without statistics."""

    def patiently(self, statement: str, seconds: float | None = None) -> None:
        """SQLite's own wait backs off to 100 ms, and so starves behind a steady stream of short writes."""
        deadline = time.monotonic() + (seconds or self._timeout)
        while True:
            try:
                self.rows(statement)
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(random.uniform(0.0005, 0.003))

    @contextmanager
    def transaction(self, *, write: bool, seconds: float | None = None) -> Iterator[None]:
        with self.in_use:
            self.patiently("BEGIN IMMEDIATE" if write else "BEGIN", seconds)
            try:
                if not write:
                    self.patiently("PRAGMA schema_version")  # takes the read's view of the file
                yield
                self.run("COMMIT")
            finally:
                if self._opened().in_transaction:
                    with suppress(sqlite3.Error):
                        self.run("ROLLBACK")
