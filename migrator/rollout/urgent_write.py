"""Writes that must go through even if an app holds the lock that it shares with the engine."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from migrator.core.errors import StoreLockedError
from migrator.core.runs import DRIVER
from migrator.rollout.rollback import roll_back
from migrator.store import Hooks, Store, Tx

T = TypeVar("T")
Blocked = Callable[[StoreLockedError], None]
"""Is told who holds the lock."""

_TURNS_UNDER_WAY_SECONDS = 1.0


async def write_urgently(store: Store, work: Callable[[Tx], T], blocked: Blocked | None = None) -> T:
    """Waits a second for the hooks to be out of the way, and then writes without waiting for them."""
    try:
        return await store.write_with(Hooks.SHUT_OUT_OR_FAIL_SOON, work)
    except StoreLockedError as error:
        if blocked:
            blocked(error)
    result = await store.write_with(Hooks.LET_IN, work)
    # A hook that read the default just before a rollback may pin a new session to it just after.
    await asyncio.sleep(_TURNS_UNDER_WAY_SECONDS)
    await store.write_with(Hooks.LET_IN, _take_back_late_births)
    return result


def _take_back_late_births(tx: Tx) -> None:
    for run_id in tx.rollbacks.rolled_back_with_pins():
        roll_back(tx, run_id, DRIVER.because("a session began during the rollback"))
