"""Pins, runs, snapshots and the audit log, in one database."""

from pathlib import Path

from migrator.core.errors import InputError
from migrator.store.sqlite import SqliteStore, sqlite_path
from migrator.store.transaction import Store, Tx

__all__ = ["Store", "Tx", "absolute_url", "open_store", "sqlite_path"]


def absolute_url(url: str, folder: Path) -> str:
    """`url`, with a relative file's path read from `folder`."""
    path = sqlite_path(url)
    return f"sqlite:///{folder.absolute() / path}" if path else url


async def open_store(
    url: str, *, create: bool = False, read_only: bool = False, timeout: float = 10
) -> Store:
    """`timeout` is how many seconds a write waits for another writer."""
    if (path := sqlite_path(url)) is None:
        # The rest of the address may hold a password.
        raise InputError(
            f"A store's address must start with sqlite:///, not {url.partition(':')[0]!r}.",
            hint="Write it as sqlite:///relative/store.db or sqlite:////absolute/store.db.",
        )
    return await SqliteStore.open(path.absolute(), create=create, read_only=read_only, timeout=timeout)
