"""The store is the one database that contains pins, runs, snapshots and the audit log.

Open it with `open_store`. Read and write it with functions that take a `Tx`.
"""

from pathlib import Path

from migrator.core.errors import InputError
from migrator.extras import needs_extra
from migrator.store.sqlite.store import SqliteStore, sqlite_path
from migrator.store.transaction import LockMode, Store, Tx

__all__ = ["LockMode", "Store", "Tx", "absolute_url", "is_postgres", "open_store", "sqlite_path"]


def absolute_url(url: str, folder: Path) -> str:
    """Returns `url`, with a relative SQLite path resolved against `folder`."""
    if path := sqlite_path(url):
        return f"sqlite:///{folder.absolute() / path}"
    return url


def is_postgres(url: str) -> bool:
    return url.startswith(("postgresql://", "postgres://"))


async def open_store(
    url: str, *, create: bool = False, read_only: bool = False, timeout: float = 10, for_hook: bool = False
) -> Store:
    """Opens the SQLite or PostgreSQL store at `url`, and upgrades its schema if that is needed.

    `timeout` is how many seconds a write waits for another writer. `for_hook` opens it as an app does, which
    needs only the hook's tables.
    """
    if is_postgres(url):
        with needs_extra("postgres", "A PostgreSQL store"):
            from migrator.store.postgres.store import PostgresStore
        return await PostgresStore.open(
            url, create=create, read_only=read_only, timeout=timeout, for_hook=for_hook
        )
    if (path := sqlite_path(url)) is None:
        # Only the scheme is quoted, since the rest of the address may contain a password.
        raise InputError(
            f"A store's address must start with sqlite:/// or postgresql://, not {url.partition(':')[0]!r}.",
            hint="Write it as sqlite:///relative/store.db or sqlite:////absolute/store.db.",
        )
    return await SqliteStore.open(
        path.absolute(), create=create, read_only=read_only, timeout=timeout, for_hook=for_hook
    )
