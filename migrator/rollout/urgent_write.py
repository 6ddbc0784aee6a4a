"""Makes the writes, such as a rollback, that must go through even while an app's hook has the store's lock."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from migrator.core.audit import DRIVER
from migrator.core.errors import StoreLockedError
from migrator.rollout.rollback import roll_back
from migrator.store import LockMode, Store, Tx

T = TypeVar("T")
OnLocked = Callable[[StoreLockedError], None]
"""A callback that is given the error which says who has the lock."""

_TURNS_UNDER_WAY_SECONDS = 1.0


async def write_urgently(store: Store, work: Callable[[Tx], T], blocked: OnLocked | None = None) -> T:
    """Runs `work` in a transaction. It waits a second for the hooks' lock, and then writes without that lock."""
    try:
        return await store.write_with(LockMode.BLOCK_HOOKS_OR_FAIL_FAST, work)
    except StoreLockedError as error:
        if blocked:
            blocked(error)
    result = await store.write_with(LockMode.ALLOW_HOOKS, work)
    # A hook that read the default just before a rollback may pin a new session to it just after.
    await asyncio.sleep(_TURNS_UNDER_WAY_SECONDS)
    await store.write_with(LockMode.ALLOW_HOOKS, _roll_back_late_sessions)
    return result


def _roll_back_late_sessions(tx: Tx) -> None:
    """Reverts the sessions that were pinned to a run's default after the run was rolled back."""
    for run_id in tx.rollbacks.rolled_back_with_pins():
        roll_back(tx, run_id, DRIVER.because("a session began during the rollback"))
