"""Moves turns from a spool into their store, a batch at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from migrator.core.errors import StoreError
from migrator.hooks import transactions
from migrator.hooks.batching import MAX_BATCH_TURNS
from migrator.hooks.metadata import SessionMetadata, store_late_metadata
from migrator.hooks.spool import Spool, SpooledTurn
from migrator.hooks.transactions import EndedTurn
from migrator.store import Tx
from migrator.threads import DaemonThreadPool

WriteToStore = Callable[[Callable[[Tx], None]], Awaitable[None]]
_BATCH_BYTES = 2_000_000
"""A batch of long turns must still cross a slow network within its time limit."""


async def deliver_spool(
    spool: Spool, waiting: Iterator[SpooledTurn], write: WriteToStore, file_threads: DaemonThreadPool
) -> int:
    """Stores the `waiting` turns, removes them from the spool, and returns how many were delivered.

    Raises StoreError when the store fails. What was delivered by then stays delivered.
    """
    delivered = 0
    read_batch = partial(_next_batch, waiting)
    while batch := await asyncio.wrap_future(file_threads.submit(read_batch)):
        delivered += await _deliver_batch(spool, batch, write, file_threads)
    return delivered


def _next_batch(waiting: Iterator[SpooledTurn]) -> list[SpooledTurn]:
    batch = []
    size = 0
    for spooled in islice(waiting, MAX_BATCH_TURNS):
        batch.append(spooled)
        size += spooled.size
        if size > _BATCH_BYTES:
            break
    return batch


async def _deliver_batch(
    spool: Spool, batch: list[SpooledTurn], write: WriteToStore, file_threads: DaemonThreadPool
) -> int:
    """Stores one batch, and returns how many of its turns were delivered.

    A batch that the store rejects is tried again in halves, so that one bad turn delays no other.
    """
    try:
        await write(partial(_store_batch, [spooled.content for spooled in batch]))
    except StoreError:
        raise
    except Exception as error:  # noqa: BLE001 - the turn stays in the spool
        if len(batch) == 1:
            spool.postpone(batch[0], error)
            return 0
        middle = len(batch) // 2
        from_first_half = await _deliver_batch(spool, batch[:middle], write, file_threads)
        from_second_half = await _deliver_batch(spool, batch[middle:], write, file_threads)
        return from_first_half + from_second_half
    await asyncio.wrap_future(file_threads.submit(partial(spool.remove, batch)))
    return sum(spooled.is_turn for spooled in batch)


def _store_batch(batch: list[EndedTurn | SessionMetadata], tx: Tx) -> None:
    now = tx.now
    skew = now - time.time()
    if turns := [_by_store_clock(one, skew, now) for one in batch if isinstance(one, EndedTurn)]:
        transactions.store_late_turns(tx, turns)
    metadata = [_metadata_by_store_clock(one, skew, now) for one in batch if isinstance(one, SessionMetadata)]
    store_late_metadata(tx, metadata)


def _metadata_by_store_clock(metadata: SessionMetadata, skew: float, now: float) -> SessionMetadata:
    shift = skew if metadata.by_app_clock else 0
    return replace(metadata, at=min(metadata.at + shift, now))


def _by_store_clock(ended: EndedTurn, skew: float, now: float) -> EndedTurn:
    """Returns the turn with its times by the store's clock, and none in the future.

    Times by an app's clock are shifted by this machine's skew, since a spool is nearly always read on the machine
    that wrote it.
    """
    shift = skew if ended.by_app_clock else 0
    turn = replace(ended.turn, started_at=min(ended.turn.started_at + shift, now))
    return replace(ended, turn=turn, ended_at=min(ended.ended_at + shift, now))
