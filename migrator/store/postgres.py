"""The store in PostgreSQL.

One advisory lock orders the writers. The engine takes it alone, as it would SQLite's write lock. Hooks share it, so
turns do not wait for each other, and none can come between an apply's checks and its commit, or into a rollback.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import count
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import psycopg
from psycopg import errors
from psycopg_pool import ConnectionPool

from migrator.core.errors import InputError, StoreAwayError, StoreError, StoreLockedError, StoreMissingError
from migrator.core.text import public_url, storable
from migrator.core.threads import Workers
from migrator.store import upgrade
from migrator.store.layout import CONTENT_TABLES
from migrator.store.sql import Row
from migrator.store.transaction import Store, Tx
from migrator.store.writing import WriteQueue

P = ParamSpec("P")
T = TypeVar("T")
_LOCK = int.from_bytes(b"migrator")
_CONNECTIONS = 4
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A writer that freezes or loses its network must not keep the lock from a rollback.
_WRITE = """BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {milliseconds};
    SET LOCAL idle_in_transaction_session_timeout = '8s'; SELECT pg_advisory_xact_lock{shared}({lock})"""
# From pg_locks, since pg_stat_activity hides most of what other roles do.
_TRANSACTIONS = """SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'virtualxid' AND datname = current_database() AND pid <> pg_backend_pid()"""
_SCRUB_PATIENCE = 10


@lru_cache(maxsize=1024)
def _numbered(statement: str) -> bytes:
    first, *rest = statement.split("?")
    return (first + "".join(f"${number}{text}" for number, text in zip(count(1), rest))).encode()


def _adapted(values: Iterable[object]) -> list[object]:
    """As SQLite takes them: a flag as a number, and a member of an enum as its text."""
    return [storable(str(v)) if isinstance(v, str) else int(v) if isinstance(v, bool) else v for v in values]


class Session:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._cursor = psycopg.RawCursor(connection)

    def run(self, statement: str, *values: object) -> int:
        return self._cursor.execute(_numbered(statement), _adapted(values)).rowcount

    def run_many(self, statement: str, rows: Iterable[Row]) -> None:
        self._cursor.executemany(_numbered(statement), map(_adapted, rows))

    def rows(self, statement: str, *values: object) -> list[Row]:
        return self._cursor.execute(_numbered(statement), _adapted(values)).fetchall()

    def has_table(self, name: str) -> bool:
        return self.rows("SELECT to_regclass(?)", name)[0][0] is not None

    def analyse(self) -> None:
        self.run("ANALYZE (SKIP_LOCKED) pins, moves, transcripts, chunks")


class PostgresStore(Store):
    def __init__(self, url: str, *, read_only: bool, timeout: float, for_hook: bool) -> None:
        super().__init__(read_only=read_only)
        self._url, self._where, self._for_hook = url, f"The store at {public_url(url)}", for_hook
        self._write = _WRITE.format(
            milliseconds=int(timeout * 1000) or 1, shared="_shared" * for_hook, lock=_LOCK
        )
        self._options: dict[str, Any] = {
            "autocommit": True,
            "connect_timeout": max(2, int(timeout)),
            "tcp_user_timeout": 30_000,
        }
        writers = _CONNECTIONS if for_hook else 1
        # Left to itself the pool backs off for minutes, and would be slow to notice that a restart is over.
        self._pool = ConnectionPool(
            url,
            kwargs=self._options,
            min_size=1,
            max_size=writers + 2,
            timeout=min(timeout, 3),
            reconnect_timeout=0.5,
            open=False,
        )
        self._readers, self._writers = Workers("migrator-read", 2), Workers("migrator-write", writers)
        self._writes = self._write_queue()

    def _write_queue(self) -> WriteQueue:
        return WriteQueue(partial(self._transaction, self._write), psycopg.Error)

    @classmethod
    async def open(cls, url: str, *, create: bool, read_only: bool, timeout: float, for_hook: bool) -> Self:
        store = cls(url, read_only=read_only, timeout=timeout, for_hook=for_hook)
        try:
            await asyncio.wrap_future(store._writers.submit(partial(store._prepare, create)))
        except BaseException:
            await store.close()
            raise
        return store

    def _prepare(self, create: bool) -> None:
        """On a connection of its own, since the pool would hide why there is none."""
        try:
            psycopg.conninfo.conninfo_to_dict(self._url)
        except psycopg.ProgrammingError:  # its message would quote the password
            raise InputError("The store's address is not a valid PostgreSQL one.") from None
        with self._explained(), psycopg.connect(self._url, **self._options) as connection:
            sql = Session(connection)
            [(exists, foreign)] = sql.rows("SELECT to_regclass('migrator_schema'), to_regclass('events')")
            if not exists and foreign:
                raise StoreError(
                    f"{self._where} is another program's database.", hint="Give migrator one of its own."
                )
            if not exists and not create:
                hint = "Create it with `migrator import FILE` or `migrator adopt --instructions FILE`."
                raise StoreMissingError(f"There is no store at {public_url(self._url)}.", hint=hint)
            found = upgrade.version(sql, for_hook=self._for_hook) if exists else 0
            if upgrade.is_due(found, for_hook=self._for_hook):
                with connection.transaction():
                    sql.run(f"SELECT pg_advisory_xact_lock({_LOCK})")
                    upgrade.upgrade(sql)
                    # Every hook reads it, whichever role it has. It holds only version numbers.
                    sql.run("GRANT SELECT ON migrator_upgrades TO PUBLIC")
                    _keep_content_out_of_statistics(sql)
            if self._for_hook and not sql.rows("SELECT has_table_privilege('turns', 'INSERT')")[0][0]:
                raise errors.InsufficientPrivilege("permission denied for table turns")
        self._pool.open()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Faults of the server become StoreErrors. Any other SQL error is a bug, and stays one."""
        try:
            yield
        except errors.LockNotAvailable:
            raise StoreLockedError(
                f"{self._where} is locked by another writer.", hint="Wait, then try again."
            ) from None
        except (
            errors.InsufficientPrivilege,
            errors.ReadOnlySqlTransaction,
            errors.InvalidSchemaName,
        ) as error:
            hint = "An app's role needs `migrator store grant ROLE`, and then serves only the hook."
            raise StoreError(f"{self._where} refused this role: {_cause(error)}.", hint=hint) from None
        except (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout) as error:
            raise StoreAwayError(f"{self._where} cannot be used: {_cause(error)}.") from None
        except (errors.DataCorrupted, errors.IndexCorrupted, errors.UndefinedTable) as error:
            raise StoreError(
                f"{self._where} is damaged: {_cause(error)}.", hint="Restore it from a backup."
            ) from None

    def _begun(self, begin: str) -> psycopg.Connection[Any]:
        """After a restart the pool's connections are dead. That shows at BEGIN, when nothing has been done yet."""
        for spare in reversed(range(self._pool.max_size + 1)):
            connection = self._pool.getconn()
            try:
                connection.execute(begin.encode(), prepare=False)
            except psycopg.Error:
                dead = connection.broken
                self._give_back(connection)
                if not (dead and spare):
                    raise
            else:
                break
        return connection

    def _give_back(self, connection: psycopg.Connection[Any]) -> None:
        with suppress(psycopg.Error):
            connection.rollback()
        self._pool.putconn(connection)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Tx]:
        with self._explained():
            connection = self._begun(begin)
            try:
                yield Tx(Session(connection))
                connection.commit()
            finally:
                self._give_back(connection)

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def transact() -> T:
            with self._transaction(_READ) as tx:
                return work(tx, *args, **kwargs)

        return await asyncio.wrap_future(self._readers.submit(transact))

    def submit(self, work: Callable[[Tx], T]) -> Future[T]:
        # Hooks' writes are not grouped: two groups could lock the same sessions in opposite orders.
        writes = self._write_queue() if self._for_hook else self._writes
        done = writes.add(work)
        self._writers.submit(writes.commit)
        return done

    async def scrub(self) -> bool:
        """The server's own log and backups are beyond this."""

        def rewrite() -> bool:
            with self._explained(), psycopg.connect(self._url, **self._options) as connection:
                older, deadline = set(connection.execute(_TRANSACTIONS)), time.monotonic() + _SCRUB_PATIENCE
                while older.intersection(
                    connection.execute(_TRANSACTIONS)
                ):  # they can still see the deleted rows
                    if time.monotonic() > deadline:
                        return False
                    time.sleep(0.05)
                connection.execute(
                    "SET lock_timeout = '2s'"
                )  # while it waits for a table, so does everyone else
                try:
                    connection.execute(f"VACUUM (FULL, ANALYZE) {', '.join(CONTENT_TABLES)}".encode())
                except errors.LockNotAvailable:
                    return False
            return True

        return await asyncio.wrap_future(self._writers.submit(rewrite))

    async def close(self) -> None:
        await asyncio.wrap_future(self._writers.submit(partial(self._pool.close, 1)))
        self._readers.stop()
        self._writers.stop()


def _keep_content_out_of_statistics(sql: Session) -> None:
    """The planner samples values into its catalogue, where an erasure would not reach them."""
    query = """SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = current_schema()
        AND data_type = 'text' AND column_name <> 'target' AND column_name !~ '_id$'"""
    for table, column in sql.rows(query):
        if table in CONTENT_TABLES:
            sql.run(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")


def _cause(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".")
