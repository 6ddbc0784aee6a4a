"""What commands do with the hooks' spools: count their turns, and deliver them."""

from functools import partial
from pathlib import Path

from migrator.app.wiring import Wiring
from migrator.core.errors import InputError
from migrator.core.threads import Workers
from migrator.hooks.delivery import deliver_spool
from migrator.hooks.spool import Spool
from migrator.store import Hooks


async def deliver(wiring: Wiring, folder: Path | None = None, *, any_store: bool = False) -> int:
    """Delivers the spool in `folder`, or else this machine's default one. Returns how many turns that was."""
    if folder and not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder.", hint="Give the folder that the hook has as its `spool`."
        )
    store = await wiring.store()
    files = Workers("migrator-spool", 1)
    try:
        return await deliver_spool(
            Spool(wiring.store_url, folder),
            None if any_store else store.identity,
            partial(store.write_with, Hooks.LET_IN),
            files,
        )
    finally:
        files.stop()


def count_waiting(wiring: Wiring, folder: Path | None = None) -> int:
    return sum(1 for _ in Spool(wiring.store_url, folder))
