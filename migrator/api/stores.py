"""Grants an app's database role the use of the hook, and copies a store from SQLite to PostgreSQL."""

from migrator.api.resources import Resources
from migrator.core.errors import InputError
from migrator.store import Tx, is_postgres, open_store, sqlite_path
from migrator.store.copy import copy_store


async def grant(resources: Resources, role: str) -> None:
    """Gives a PostgreSQL role the privileges that the hook needs. It creates the store if there is none."""
    if not is_postgres(resources.store_url):
        raise InputError(
            "A SQLite store has no roles.",
            hint="To limit what an app can read, use PostgreSQL, or have it connect through `migrator serve`.",
        )
    from migrator.store.postgres import roles

    def grant_and_log(tx: Tx) -> None:
        roles.grant(tx.sql, role)
        tx.events.add(tx.now, "granted", resources.actor(), f"the hook's privileges to {role}", None)

    store = await resources.store(create=True)
    await store.write(grant_and_log)


async def copy(resources: Resources, url: str) -> dict[str, int]:
    """Copies a SQLite store to PostgreSQL, and returns how many rows each table has. The original is kept."""
    path = sqlite_path(resources.store_url)
    if path is None or not is_postgres(url):
        hint = "Give --to postgresql://HOST/DATABASE."
        raise InputError("A store is copied from SQLite to PostgreSQL.", hint=hint)
    await resources.store()  # fails if there is no store, and upgrades an old one
    destination = await open_store(url, create=True)
    try:
        return await destination.write(copy_store, path, resources.actor())
    finally:
        await destination.close()
