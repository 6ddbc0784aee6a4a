"""The store in a SQLite file: WAL, synchronous=FULL, one reader and one writer with group commit."""

import asyncio
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from migrator.core.errors import InputError, StoreError, StoreMissingError
from migrator.store import upgrade
from migrator.store.connection import Connection, explained
from migrator.store.transaction import Tx

P = ParamSpec("P")
T = TypeVar("T")

_SCHEME = "sqlite:///"


def sqlite_path(url: str) -> Path | None:
    return Path(url.removeprefix(_SCHEME)) if url.startswith(_SCHEME) and url != _SCHEME else None


@dataclass(slots=True)
class _Write:
    work: Callable[[Tx], Any]
    done: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class SqliteStore:
    def __init__(self, path: Path, *, read_only: bool, timeout: float) -> None:
        self._path = path
        self._read_only = read_only
        self._inode = _inode(path)
        self._reader = Connection(path, timeout)
        self._writer = Connection(path, timeout)
        self._queue: list[_Write] = []
        self._committer: asyncio.Task[None] | None = None

    @classmethod
    async def open(cls, path: Path, *, create: bool, read_only: bool, timeout: float) -> Self:
        if create:
            _create(path)
        store = await asyncio.to_thread(cls, path, read_only=read_only, timeout=timeout)
        try:
            with explained(path):
                await store._reader
                await store._writer
            await store._writer.call(lambda: store._prepare(create))
            await store._reader.call(lambda: store._reader.patiently("PRAGMA query_only = ON"))
        except BaseException:
            await store.close()
            raise
        return store

    def _prepare(self, create: bool) -> None:
        writer = self._writer
        with writer.transaction(write=False):
            tables = {name for (name,) in writer.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}
            version = upgrade.version(writer) if "migrator_schema" in tables else 0
        if tables and not version:
            raise StoreError(f"{self._path} is another program's database.", hint="Choose another `store`.")
        if not tables and not create:
            raise _missing(self._path)
        writer.patiently("PRAGMA synchronous = FULL")
        writer.patiently("PRAGMA foreign_keys = ON")
        if version < upgrade.LATEST:
            writer.patiently("PRAGMA journal_mode = WAL")
            with writer.transaction(write=True):
                upgrade.upgrade(writer)

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def transact() -> T:
            self._still_there()
            with self._reader.transaction(write=False):
                return work(self._reader.tx, *args, **kwargs)

        return await self._reader.call(transact)

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        if self._read_only:
            raise InputError("This is a read-only view, so it changes nothing.")
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.append(_Write(lambda tx: work(tx, *args, **kwargs), done))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_queue())
        return await done

    async def _commit_queue(self) -> None:
        """Writes that arrive during one commit share the next, and its fsync."""
        while group := [write for write in self._queue if not write.done.cancelled()]:
            self._queue = []
            failure = None
            try:
                await self._writer.call(lambda: self._commit(group))
            except Exception as error:  # noqa: BLE001 - raised again in every caller
                failure = error
            for write in group:
                if write.done.cancelled():
                    continue
                if raised := failure or write.error:
                    write.done.set_exception(raised)
                else:
                    write.done.set_result(write.result)

    def _commit(self, group: list[_Write]) -> None:
        writer = self._writer
        self._still_there()
        with writer.transaction(write=True):
            if len(group) == 1:
                group[0].result = group[0].work(writer.tx)
                return
            for write in group:
                writer.run("SAVEPOINT one_write")
                try:
                    write.result = write.work(writer.tx)
                except Exception as error:
                    if isinstance(error, sqlite3.Error) and not isinstance(error, sqlite3.IntegrityError):
                        raise  # SQLite may already have undone the whole group
                    write.error = error
                    writer.run("ROLLBACK TO one_write")
                writer.run("RELEASE one_write")

    def _still_there(self) -> None:
        """SQLite would go on writing to a deleted file, and those writes would be lost."""
        if _inode(self._path) != self._inode:
            raise StoreMissingError(f"The store at {self._path} was replaced by another file.")

    async def close(self) -> None:
        if self._committer:
            await asyncio.wait([self._committer])
        await self._reader.close()
        await self._writer.close()


def _missing(path: Path) -> StoreMissingError:
    hint = (
        "Check the address, or create it with `migrator import FILE` or `migrator adopt --instructions FILE`."
    )
    return StoreMissingError(f"There is no store at {path}.", hint=hint)


def _inode(path: Path) -> int:
    try:
        return path.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        raise _missing(path) from None
    except OSError as error:
        raise StoreError(f"The store at {path} cannot be opened: {error.strerror}.") from error


def _create(path: Path) -> None:
    """For its owner only. SQLite gives the WAL the same mode."""
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
    except OSError as error:
        raise StoreError(f"A store cannot be created at {path}: {error.strerror}.") from error
