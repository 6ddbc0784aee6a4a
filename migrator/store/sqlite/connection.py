"""Runs SQL on one connection to a SQLite file, and turns its errors into messages that an operator can act on."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import aiosqlite
from tenacity import Retrying, retry_if_exception, wait_random

from migrator.core.errors import StoreAwayError, StoreError, StoreLockedError
from migrator.store.sql import Row
from migrator.store.sqlite import forks
from migrator.store.transaction import Tx

T = TypeVar("T")
C = TypeVar("C", bound=aiosqlite.Connection)

_WRITE_LOCK_BYTE = 120
"""The byte of the `-shm` file that a writer locks, according to SQLite's WAL format."""
_WAIT_WHILE_BUSY = wait_random(0.0005, 0.003)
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


def _error_code(error: sqlite3.Error) -> int:
    """Returns SQLite's primary result code, without its extended part."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, sqlite3.OperationalError) and _error_code(error) == sqlite3.SQLITE_BUSY


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Turns faults of the file into StoreErrors. Any other SQL error is a bug, and is raised as it is."""
    try:
        yield
    except sqlite3.Error as error:
        if _error_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            hint = "Wait for it, or end the process that has the lock, then try again."
            locked = f"The store at {path} is locked by another writer{_lock_owner(path)}."
            raise StoreLockedError(locked, hint=hint) from error
        if fault := _FAULTS.get(_error_code(error)):
            problem, hint = fault
            raise StoreError(f"The store at {path} {problem}.", hint=hint) from error
        raise


def _lock_owner(path: Path) -> str:
    """Names the process that has the write lock, to end a message with. Returns "" unless Linux's /proc tells it."""
    with suppress(OSError):
        inode = Path(f"{path}-shm").stat().st_ino
        locks = Path("/proc/locks").read_text()
        if found := re.search(rf"WRITE +(\d+) \S+:{inode} {_WRITE_LOCK_BYTE} ", locks):
            pid = found[1]
            program = Path(f"/proc/{pid}/comm").read_text().strip()
            return f": process {pid} ({program})"
    return ""


async def wait_until_open(connection: C) -> C:
    """Waits for an aiosqlite connection to open, and returns it. If it fails, its thread is ended first."""
    try:
        await connection
    except (sqlite3.Error, StoreError):
        connection._thread.join()  # aiosqlite does not wait for it, and it would call into a loop that has closed
        raise
    return connection


class SqliteConnection(aiosqlite.Connection):
    """A connection that runs a whole function on aiosqlite's thread, where aiosqlite itself runs one statement."""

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
            return self._open_file()

    def _open_file(self) -> sqlite3.Connection:
        """Returns the open file, and opens it first if need be. It is closed before each fork."""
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
                    self.retry_if_busy(f"PRAGMA {pragma}")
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
        """Closes the connection for good, once the queued work has been done."""

        def close_for_good() -> None:
            self.close_file()
            self._closed = True

        if self._connection is not None:
            await self.call(close_for_good)
        forks.forget(self)
        await super().close()

    def _refuse_if_closed(self) -> None:
        """Raises StoreAwayError after `close`.

        One of a hook's background jobs may still be using a store that another has found replaced, and closed.
        """
        if self._closed:
            raise StoreAwayError(f"The connection to the store at {self.path} is closed.")

    async def call(self, work: Callable[[], T]) -> T:
        """Runs `work` on the connection's thread, and returns its result."""

        def work_under_lock() -> T:
            with self.in_use:
                return work()

        self._refuse_if_closed()
        with translate_errors(self.path):
            result: T = await self._execute(work_under_lock)  # type: ignore[no-untyped-call]
        return result

    def call_soon(self, work: Callable[[], None]) -> None:
        """Queues `work` for the connection's thread, and does not wait for it. Any thread may call it."""
        self._tx.put_nowait((None, work))

    def run(self, statement: str, *values: object) -> int:
        return self._open_file().execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Row]) -> int:
        return self._open_file().executemany(statement, rows).rowcount

    def rows(self, statement: str, *values: object) -> list[Row]:
        return self._open_file().execute(statement, values).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))

    def has_privilege(self, privilege: str, table: str) -> bool:
        return self.has_table(table)

    def now(self) -> float:
        """Returns this machine's time, which is the clock of a store in a file."""
        return time.clock_gettime(time.CLOCK_REALTIME)

    def update_statistics(self) -> None:
        """Does nothing, since SQLite plans these queries well without statistics."""

    def retry_if_busy(self, statement: str, seconds: float | None = None) -> None:
        """Runs a statement, and retries it while the file is locked, for `seconds` or else the connection's timeout.

        SQLite's own wait backs off to 100 ms, and so starves behind a steady stream of short writes.
        """
        deadline = time.monotonic() + (seconds or self._timeout)
        try:  # every turn comes through here, so the first attempt does not pay for tenacity
            self.rows(statement)
            return
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
        retrying = Retrying(
            retry=retry_if_exception(_is_busy),
            wait=_WAIT_WHILE_BUSY,
            stop=lambda _: time.monotonic() > deadline,
            reraise=True,
        )
        retrying(self.rows, statement)

    @contextmanager
    def transaction(self, *, write: bool, seconds: float | None = None) -> Iterator[None]:
        """Runs the block in a transaction, which commits unless the block raises.

        `seconds` limits the wait for the lock.
        """
        with self.in_use:
            self.retry_if_busy("BEGIN IMMEDIATE" if write else "BEGIN", seconds)
            try:
                if not write:
                    self.retry_if_busy(
                        "PRAGMA schema_version"
                    )  # this first read fixes the state that the rest will see
                yield
                self.run("COMMIT")
            finally:
                if self._open_file().in_transaction:
                    with suppress(sqlite3.Error):
                        self.run("ROLLBACK")
