"""Moves turns from a spool into their store, a batch at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from migrator.core.errors import StoreError
from migrator.hooks import transactions
from migrator.hooks.batching import BATCH
from migrator.hooks.spool import Spool, SpooledTurn
from migrator.hooks.transactions import EndedTurn
from migrator.store import Tx
from migrator.threads import Workers

Write = Callable[[Callable[[Tx], None]], Awaitable[None]]
_BATCH_BYTES = 2_000_000
"""A batch of long turns must still cross a slow link within its time limit."""


async def deliver_spool(spool: Spool, waiting: Iterator[SpooledTurn], write: Write, files: Workers) -> int:
    """Delivers those of the spool's turns that are `waiting`, and returns how many.

    It raises StoreError when the store fails. What it had delivered by then stays delivered.
    """
    delivered = 0
    while batch := await asyncio.wrap_future(files.submit(partial(_next_batch, waiting))):
        delivered += await _deliver(spool, batch, write, files)
    return delivered


def _next_batch(waiting: Iterator[SpooledTurn]) -> list[SpooledTurn]:
    batch = []
    size = 0
    for spooled in islice(waiting, BATCH):
        batch.append(spooled)
        size += spooled.size
        if size > _BATCH_BYTES:
            break
    return batch


async def _deliver(spool: Spool, batch: list[SpooledTurn], write: Write, files: Workers) -> int:
    """Halves a batch that the store turns down, so that one bad turn holds up no other."""
    try:
        await write(partial(_store, [spooled.ended for spooled in batch]))
    except StoreError:
        raise
    except Exception as error:  # noqa: BLE001 - the turn stays in the spool
        if len(batch) == 1:
            spool.postpone(batch[0], error)
            return 0
        middle = len(batch) // 2
        return sum([await _deliver(spool, half, write, files) for half in (batch[:middle], batch[middle:])])
    await asyncio.wrap_future(files.submit(partial(spool.remove, batch)))
    return len(batch)


def _store(batch: list[EndedTurn], tx: Tx) -> None:
    now = tx.now
    skew = now - time.time()
    transactions.deliver(tx, [_by_store_clock(ended, skew, now) for ended in batch])


def _by_store_clock(ended: EndedTurn, skew: float, now: float) -> EndedTurn:
    """Converts an app's own times by this machine's skew, since a spool is nearly always read where it was written."""
    shift = skew if ended.by_app_clock else 0
    turn = replace(ended.turn, started_at=min(ended.turn.started_at + shift, now))
    return replace(ended, turn=turn, ended_at=min(ended.ended_at + shift, now))
