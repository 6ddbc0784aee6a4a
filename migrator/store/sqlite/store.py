"""Opens a SQLite store, and runs transactions on it."""

import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from tenacity import Retrying, retry_if_not_result, stop_after_attempt, wait_fixed

from migrator.core.errors import StoreError, StoreMissingError
from migrator.store import upgrade
from migrator.store.group_commit import WriteQueue
from migrator.store.identity import StoreIdentity, stored_id
from migrator.store.sqlite.connection import SqliteConnection, translate_errors, wait_until_open
from migrator.store.transaction import FAIL_FAST_SECONDS, LockMode, Store, Tx

P = ParamSpec("P")
T = TypeVar("T")

_OLDEST_SQLITE = (3, 34)
_CHECKPOINT_TRIES = 200
_CHECKPOINT_WAIT_SECONDS = 0.05
_SCHEME = "sqlite:///"


def sqlite_path(url: str) -> Path | None:
    """Returns the file that a `sqlite:///` address names, or None for any other address."""
    if url.startswith(_SCHEME) and url != _SCHEME:
        return Path(url.removeprefix(_SCHEME))
    return None


class SqliteStore(Store):
    """A store in a SQLite file, with one connection for reads and one for writes.

    It uses a write-ahead log with synchronous=FULL, and writes that arrive together share a commit.
    """

    def __init__(self, path: Path, *, read_only: bool, timeout: float) -> None:
        super().__init__(read_only=read_only)
        self._path = path
        self._inode = 0
        self._reader = SqliteConnection(path, timeout, "query_only = ON")
        self._writer = SqliteConnection(path, timeout, "synchronous = FULL", "foreign_keys = ON")
        self._writes = WriteQueue(self._write_transaction, sqlite3.Error)
        self._fail_fast_writes = WriteQueue(
            partial(self._write_transaction, FAIL_FAST_SECONDS), sqlite3.Error
        )

    @classmethod
    async def open(cls, path: Path, *, create: bool, read_only: bool, timeout: float, for_hook: bool) -> Self:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.34 or later.",
                hint="Use a newer Python build, or PostgreSQL.",
            )
        if create:
            _create_file(path)
        store = cls(path, read_only=read_only, timeout=timeout)
        try:
            with translate_errors(path):
                await wait_until_open(store._reader)
                await wait_until_open(store._writer)
            await store._writer.call(lambda: store._prepare(create, for_hook))
        except BaseException as error:
            await store.close()
            if isinstance(error, StoreError):
                _inode(path)  # if the file is missing, this raises a clearer error
            raise
        return store

    def _prepare(self, create: bool, for_hook: bool) -> None:
        """Checks that the file is a migrator store, upgrades it if that is due, and reads its identity."""
        writer = self._writer
        self._inode = _inode(self._path)
        with writer.transaction(write=False):
            tables = {name for (name,) in writer.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}
            version = upgrade.version(writer, for_hook=for_hook) if "migrator_schema" in tables else 0
        if tables and not version:
            raise StoreError(
                f"{self._path} is another program's database.", hint="Set `store` to another file."
            )
        if not tables and not create:
            raise _missing_store(self._path)
        if upgrade.is_due(version, for_hook=for_hook):
            writer.retry_if_busy("PRAGMA journal_mode = WAL")
            with writer.transaction(write=True):
                upgrade.upgrade(writer)
        with writer.transaction(write=False):
            self.identity = StoreIdentity(f"{_SCHEME}{self._path}", stored_id(writer), f"inode {self._inode}")

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def transact() -> T:
            self._check_same_file()
            with self._reader.transaction(write=False):
                return work(self._reader.tx, *args, **kwargs)

        return await self._reader.call(transact)

    def submit(self, work: Callable[[Tx], T], mode: LockMode = LockMode.BLOCK_HOOKS) -> Future[T]:
        writes = self._fail_fast_writes if mode is LockMode.BLOCK_HOOKS_OR_FAIL_FAST else self._writes
        done = writes.add(work)
        self._writer.call_soon(writes.commit)
        return done

    @contextmanager
    def _write_transaction(self, seconds: float | None = None) -> Iterator[Tx]:
        self._check_same_file()
        with translate_errors(self._path), self._writer.transaction(write=True, seconds=seconds):
            yield self._writer.tx

    async def scrub(self) -> bool:
        """Rebuilds the file, and empties the write-ahead log. Returns False if a reader kept the log in use."""

        def empty_log() -> bool:
            [(is_blocked, _, _)] = self._writer.rows("PRAGMA wal_checkpoint(TRUNCATE)")
            return not is_blocked

        def rebuild() -> bool:
            self._writer.retry_if_busy("VACUUM")
            retrying = Retrying(
                retry=retry_if_not_result(bool),
                wait=wait_fixed(_CHECKPOINT_WAIT_SECONDS),
                stop=stop_after_attempt(_CHECKPOINT_TRIES),
                retry_error_callback=lambda _: False,
            )
            return retrying(empty_log)

        return await self._writer.call(rebuild)

    def _check_same_file(self) -> None:
        """Raises StoreMissingError if the file has been deleted or replaced.

        SQLite would go on writing to the deleted file, and those writes would be lost.
        """
        if _inode(self._path) != self._inode:
            raise StoreMissingError(f"The store at {self._path} was replaced by another file.")

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()


def _missing_store(path: Path) -> StoreMissingError:
    hint = (
        "Check the address, or create it with `migrator store create`, `migrator import FILE`"
        " or `migrator adopt --instructions FILE`."
    )
    return StoreMissingError(f"There is no store at {path}.", hint=hint)


def _inode(path: Path) -> int:
    """Returns the file's inode. Raises StoreError if it is missing or cannot be reached."""
    try:
        return path.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        raise _missing_store(path) from None
    except OSError as error:
        raise StoreError(f"The store at {path} cannot be opened: {error.strerror}.") from error


def _create_file(path: Path) -> None:
    """Creates an empty file that only its owner can use, unless it exists. SQLite gives its log the same mode."""
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
    except OSError as error:
        raise StoreError(f"A store cannot be created at {path}: {error.strerror}.") from error
