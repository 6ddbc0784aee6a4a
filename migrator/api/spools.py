"""What commands do with the hooks' spools: count their turns, and deliver them."""

from functools import partial
from pathlib import Path

from migrator.api.resources import Resources
from migrator.core.errors import InputError
from migrator.hooks.delivery import deliver_spool
from migrator.hooks.spool import Spool, default_folder
from migrator.store import Hooks
from migrator.threads import Workers


async def deliver(resources: Resources, folder: Path | None = None, *, any_store: bool = False) -> int:
    """Delivers the spool in `folder`, or else this machine's default ones. Returns how many turns that was."""
    if folder and not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder.", hint="Give the folder that the hook has as its `spool`."
        )
    store = await resources.store()
    write = partial(store.write_with, Hooks.LET_IN)
    files = Workers("migrator-spool", 1)
    try:
        own = _spool(resources, folder)
        delivered = await deliver_spool(
            own, iter(own) if any_store else own.turns_for(store.identity), write, files
        )
        if folder is None:
            others = _of_other_addresses(resources)
            delivered += await deliver_spool(others, others.turns_that_name(store.identity), write, files)
    finally:
        files.stop()
    return delivered


async def count_waiting(resources: Resources, folder: Path | None = None) -> int:
    waiting = sum(1 for _ in _spool(resources, folder))
    if folder is None and resources.is_connected:
        identity = (await resources.store()).identity
        waiting += sum(1 for _ in _of_other_addresses(resources).turns_that_name(identity))
    return waiting


def _spool(resources: Resources, folder: Path | None) -> Spool:
    return Spool(folder) if folder else Spool.of_hook(resources.store_url, None)


def _of_other_addresses(resources: Resources) -> Spool:
    """An app may reach the same store by another address, as through a pooler."""
    own = default_folder(resources.store_url)
    return Spool(*(folder for folder in own.parent.glob("*") if folder != own))
