"""Looking after the store itself: an app's database role, and the move from SQLite to PostgreSQL."""

from migrator.api.resources import Resources
from migrator.core.errors import InputError
from migrator.store import Tx, is_postgres, open_store, sqlite_path
from migrator.store.copy import copy_store


async def grant(resources: Resources, role: str) -> None:
    if not is_postgres(resources.store_url):
        raise InputError("A SQLite store has no roles.", hint="Use PostgreSQL, or `migrator serve`.")

    from migrator.store.postgres import roles

    def give(tx: Tx) -> None:
        roles.grant(tx.sql, role)
        tx.events.add(tx.now, "granted", resources.actor(), f"the hook's privileges to {role}", None)

    await (await resources.store(create=True)).write(give)


async def copy(resources: Resources, url: str) -> dict[str, int]:
    """Returns the rows of each table. The SQLite store is left as it is."""
    if (path := sqlite_path(resources.store_url)) is None or not is_postgres(url):
        raise InputError(
            "A store is copied from SQLite to PostgreSQL.", hint="Give --to postgresql://HOST/DATABASE."
        )
    await resources.store()
    destination = await open_store(url, create=True)
    try:
        return await destination.write(copy_store, path, resources.actor())
    finally:
        await destination.close()
