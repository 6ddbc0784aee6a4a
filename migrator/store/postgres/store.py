"""Opens a PostgreSQL store, and runs transactions on a small pool of connections."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import psycopg
from psycopg import errors
from psycopg_pool import ConnectionPool
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from migrator.core.errors import InputError, StoreError, StoreMissingError
from migrator.store import upgrade
from migrator.store.group_commit import WriteQueue
from migrator.store.identity import StoreIdentity, address_of, stored_id
from migrator.store.postgres import locks, roles, scrub
from migrator.store.postgres.connection import PostgresConnection
from migrator.store.postgres.errors import locked_error, translate_errors
from migrator.store.transaction import LockMode, Store, Tx
from migrator.text import public_url
from migrator.threads import DaemonThreadPool

P = ParamSpec("P")
T = TypeVar("T")
_HOOK_WRITERS = 4
_READERS = 2
_PLACE = """SELECT system_identifier || '/' || (SELECT oid FROM pg_database WHERE datname = current_database())
    || '/' || current_schema() FROM pg_control_system()"""


class _DeadConnectionError(Exception):
    """A connection from the pool turned out to be dead, so another may be tried."""

    def __init__(self, original: Exception) -> None:
        self.original = original


class PostgresStore(Store):
    """A store in a PostgreSQL database, with separate threads for reads and for writes."""

    def __init__(self, url: str, *, read_only: bool, timeout: float, for_hook: bool) -> None:
        super().__init__(read_only=read_only)
        self._url = url
        self._where = f"The store at {public_url(url)}"
        self._timeout = timeout
        self._for_hook = for_hook
        self._options: dict[str, Any] = {
            "autocommit": True,
            # Behind a pooler, the next transaction gets a server connection that lacks the prepared statement.
            "prepare_threshold": None,
            "fallback_application_name": "migrator hook" if for_hook else "migrator",
            "connect_timeout": max(2, int(timeout)),
            "tcp_user_timeout": 30_000,
            "keepalives_idle": 10,
            "keepalives_interval": 5,
        }
        writers = _HOOK_WRITERS if for_hook else 1
        # Left to itself the pool backs off for minutes, and would be slow to notice that a restart is over.
        self._pool = ConnectionPool(
            url,
            kwargs=self._options,
            min_size=1,
            max_size=writers + _READERS,
            timeout=max(min(timeout, 3), 1),
            reconnect_timeout=0.5,
            open=False,
        )
        self._readers = DaemonThreadPool("migrator-read", _READERS)
        self._writers = DaemonThreadPool("migrator-write", writers)
        self._writes = {mode: self._write_queue(locks.begin_as_engine(timeout, mode)) for mode in LockMode}

    def _write_queue(self, begin: str) -> WriteQueue:
        return WriteQueue(partial(self._transaction, begin), psycopg.Error)

    @classmethod
    async def open(cls, url: str, *, create: bool, read_only: bool, timeout: float, for_hook: bool) -> Self:
        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # its message would quote the password
            raise InputError("The store's address is not a valid PostgreSQL one.") from None
        store = cls(url, read_only=read_only, timeout=timeout, for_hook=for_hook)
        try:
            await asyncio.wrap_future(store._writers.submit(partial(store._prepare, create)))
        except BaseException:
            await store.close()
            raise
        store._pool.open()
        return store

    @contextmanager
    def _own_connection(self) -> Iterator[PostgresConnection]:
        """Yields a new connection that does not come from the pool."""
        with translate_errors(self._where), psycopg.connect(self._url, **self._options) as connection:
            sql = PostgresConnection(connection)
            with self._naming_lock_owners(sql):
                yield sql

    def _prepare(self, create: bool) -> None:
        """Checks that the database is a migrator store, upgrades it if that is due, and reads its identity.

        It uses a connection of its own, since the pool would hide the reason why it cannot connect.
        """
        with self._own_connection() as sql:
            [(exists, has_events_table)] = sql.rows(
                "SELECT to_regclass('migrator_schema'), to_regclass('events')"
            )
            if not exists and has_events_table:
                hint = "Give migrator a database of its own."
                raise StoreError(f"{self._where} is another program's database.", hint=hint)
            if not exists and not create:
                hint = (
                    "Create it with `migrator store create`, `migrator import FILE`"
                    " or `migrator adopt --instructions FILE`."
                )
                raise StoreMissingError(f"There is no store at {public_url(self._url)}.", hint=hint)
            found = upgrade.version(sql, for_hook=self._for_hook) if exists else 0
            if upgrade.is_due(found, for_hook=self._for_hook):
                self._upgrade(sql, is_new=not exists)
            if not self._for_hook and roles.guards_are_due(sql):
                self._install_guards(sql)
            if self._for_hook and not sql.has_privilege("INSERT", "turns"):
                raise errors.InsufficientPrivilege("permission denied for table turns")
            self.identity = StoreIdentity(address_of(self._url), stored_id(sql), _place(sql))

    def _upgrade(self, sql: PostgresConnection, *, is_new: bool) -> None:
        """Creates or upgrades the schema.

        An upgrade changes none of the hook's tables, so it does not wait for the hooks, and no app can block it.
        """
        if is_new:
            sql.begin(locks.begin_creation(self._timeout))
        else:
            sql.begin(locks.begin_as_engine(self._timeout, LockMode.ALLOW_HOOKS))
        upgrade.upgrade(sql)
        roles.renew_grants(sql)
        sql.connection.commit()

    def _install_guards(self, sql: PostgresConnection) -> None:
        """Installs the triggers, or leaves that to a later command if the hook's tables cannot be locked soon.

        They need those tables to themselves, and a rollback must not wait for that.
        """
        try:
            sql.begin(locks.begin_as_engine(self._timeout, LockMode.BLOCK_HOOKS_OR_FAIL_FAST))
            roles.install_guards(sql)
            scrub.keep_content_out_of_statistics(sql)
            sql.connection.commit()
        except (errors.LockNotAvailable, errors.DeadlockDetected):
            sql.connection.rollback()

    @contextmanager
    def _naming_lock_owners(self, sql: PostgresConnection) -> Iterator[None]:
        """Turns a lock timeout into an error that says who has the lock."""
        try:
            yield
        except errors.LockNotAvailable:
            if self._for_hook:  # a turn is waiting, and finding the owners takes time
                raise
            sql.connection.rollback()
            raise locked_error(self._where, locks.describe_lock_owners(sql)) from None

    def _begin(self, begin: str) -> PostgresConnection:
        """Takes a connection from the pool, and begins a transaction on it with the statements in `begin`.

        After a server restart every connection in the pool may be dead. That shows at BEGIN, when nothing has been
        done yet, so it is safe to try the next one.
        """
        try:  # every turn comes through here, so the first attempt does not pay for tenacity
            return self._try_to_begin(begin)
        except _DeadConnectionError:
            pass
        retrying = Retrying(
            retry=retry_if_exception_type(_DeadConnectionError),
            stop=stop_after_attempt(self._pool.max_size),
            reraise=True,
        )
        try:
            return retrying(self._try_to_begin, begin)
        except _DeadConnectionError as error:
            raise error.original from None

    def _try_to_begin(self, begin: str) -> PostgresConnection:
        sql = PostgresConnection(self._pool.getconn())
        try:
            with self._naming_lock_owners(sql):
                sql.begin(begin)
        except (psycopg.Error, StoreError) as error:
            is_dead = sql.connection.broken
            self._return_to_pool(sql)
            if is_dead:
                raise _DeadConnectionError(error) from None
            raise
        return sql

    def _return_to_pool(self, sql: PostgresConnection) -> None:
        with suppress(psycopg.Error):
            sql.connection.rollback()
        self._pool.putconn(sql.connection)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Tx]:
        with translate_errors(self._where):
            sql = self._begin(begin)
            try:
                with self._naming_lock_owners(sql):
                    yield Tx(sql)
                sql.connection.commit()
            finally:
                self._return_to_pool(sql)

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def transact() -> T:
            with self._transaction(locks.BEGIN_READ) as tx:
                return work(tx, *args, **kwargs)

        return await asyncio.wrap_future(self._readers.submit(transact))

    def submit(self, work: Callable[[Tx], T], mode: LockMode = LockMode.BLOCK_HOOKS) -> Future[T]:
        writes = self._queue_for(mode)
        done = writes.add(work)
        self._writers.submit(writes.commit)
        return done

    def _queue_for(self, mode: LockMode) -> WriteQueue:
        if self._for_hook:
            # Each write gets its own queue, since two groups could lock the same sessions in opposite orders.
            return self._write_queue(locks.begin_as_hook(self._timeout))
        return self._writes[mode]

    async def scrub(self) -> bool:
        def rewrite() -> bool:
            with self._own_connection() as sql:
                return scrub.rewrite_content_tables(sql)

        return await asyncio.wrap_future(self._writers.submit(rewrite))

    async def close(self) -> None:
        # A hook closes on a new thread, since its writers may all be waiting for a server that has gone silent.
        # The engine closes on its writer's thread, so that its queued writes finish first.
        closer = DaemonThreadPool("migrator-close", 1) if self._for_hook else self._writers
        await asyncio.wrap_future(closer.submit(partial(self._pool.close, 1)))
        for workers in {closer, self._readers, self._writers}:
            workers.stop()


def _place(sql: PostgresConnection) -> str:
    """Returns a name for the database that is the same by any address, or "" if this role may not read it."""
    with suppress(errors.InsufficientPrivilege, errors.UndefinedFunction):
        return str(sql.rows(_PLACE)[0][0])
    return ""
