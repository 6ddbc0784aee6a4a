"""Counts and delivers the turns that hooks have left in their spools."""

from functools import partial
from pathlib import Path

from migrator.api.resources import Resources
from migrator.core.errors import InputError
from migrator.hooks.spool import Spool, default_folder
from migrator.hooks.spool_delivery import deliver_spool
from migrator.store import LockMode
from migrator.threads import DaemonThreadPool


async def deliver(resources: Resources, folder: Path | None = None, *, any_store: bool = False) -> int:
    """Delivers the spool in `folder`, or else this machine's default ones. Returns how many turns it stored."""
    if folder and not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder.", hint="Give the folder that the hook has as its `spool`."
        )
    store = await resources.store()
    write = partial(store.write_with, LockMode.ALLOW_HOOKS)
    file_threads = DaemonThreadPool("migrator-spool", 1)
    try:
        own = _spool(resources, folder)
        turns = iter(own) if any_store else own.turns_deliverable_to(store.identity)
        delivered = await deliver_spool(own, turns, write, file_threads)
        if folder is None:
            others = _spool_of_other_addresses(resources)
            delivered += await deliver_spool(
                others, others.turns_marked_for(store.identity), write, file_threads
            )
    finally:
        file_threads.stop()
    return delivered


async def count_waiting(resources: Resources, folder: Path | None = None) -> int:
    """Counts the turns in the spool in `folder`, or else in this machine's default ones."""
    waiting = sum(spooled.is_turn for spooled in _spool(resources, folder))
    if folder is None and resources.is_connected:
        store = await resources.store()
        elsewhere = _spool_of_other_addresses(resources).turns_marked_for(store.identity)
        waiting += sum(spooled.is_turn for spooled in elsewhere)
    return waiting


def _spool(resources: Resources, folder: Path | None) -> Spool:
    if folder:
        return Spool(folder)
    return Spool.of_hook(resources.store_url, None)


def _spool_of_other_addresses(resources: Resources) -> Spool:
    """Returns this machine's default spools for every other store address.

    An app may reach this same store by another address, such as a connection pooler's.
    """
    own = default_folder(resources.store_url)
    return Spool(*(folder for folder in own.parent.glob("*") if folder != own))
