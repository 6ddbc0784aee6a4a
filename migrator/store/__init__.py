"""Pins, runs, snapshots and the audit log, in one database."""

from pathlib import Path

from migrator.core.errors import InputError
from migrator.extras import needs_extra
from migrator.store.sqlite.store import SqliteStore, sqlite_path
from migrator.store.transaction import Hooks, Store, Tx

__all__ = ["Hooks", "Store", "Tx", "absolute_url", "is_postgres", "open_store", "sqlite_path"]


def absolute_url(url: str, folder: Path) -> str:
    """`url`, with a relative file's path read from `folder`."""
    path = sqlite_path(url)
    return f"sqlite:///{folder.absolute() / path}" if path else url


def is_postgres(url: str) -> bool:
    return url.startswith(("postgresql://", "postgres://"))


async def open_store(
    url: str, *, create: bool = False, read_only: bool = False, timeout: float = 10, for_hook: bool = False
) -> Store:
    """`timeout` is how many seconds a write waits for another writer."""
    if is_postgres(url):
        with needs_extra("postgres", "A PostgreSQL store"):
            from migrator.store.postgres.store import PostgresStore
        return await PostgresStore.open(
            url, create=create, read_only=read_only, timeout=timeout, for_hook=for_hook
        )
    if (path := sqlite_path(url)) is None:
        # The rest of the address may hold a password.
        raise InputError(
            f"A store's address must start with sqlite:/// or postgresql://, not {url.partition(':')[0]!r}.",
            hint="Write it as sqlite:///relative/store.db or sqlite:////absolute/store.db.",
        )
    return await SqliteStore.open(
        path.absolute(), create=create, read_only=read_only, timeout=timeout, for_hook=for_hook
    )
