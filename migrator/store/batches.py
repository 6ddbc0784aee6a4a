"""Does bulk work in short transactions, since users' turns wait for the write lock too."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Generic, TypeVar

from migrator.core.errors import StoreError
from migrator.store.transaction import Store, Tx

Item = TypeVar("Item")
T = TypeVar("T")

_BATCH_SECONDS = 0.03
_FEWEST_ITEMS = 8
"""A batch takes at least this many items, so that a small job is one transaction however slow the machine."""
_REST_SECONDS = 0.008
"""The pause between batches. SQLite's lock has no queue, so a writer that is polling for it needs a gap."""
_CHUNK_SIZE = 100


def chunked(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Groups items into lists, for work that is too small to be worth a statement for each item."""
    rest = iter(items)
    while chunk := list(islice(rest, _CHUNK_SIZE)):
        yield chunk


class _Batches(Generic[Item]):
    """Hands out items in batches that are limited by time, and reads one item ahead."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._rest = iter(items)
        self.upcoming = list(islice(self._rest, 1))
        self.taken = 0

    def next_batch(self) -> Iterator[Item]:
        """Yields at least `_FEWEST_ITEMS`, and then more until the batch's time is up, counted from the first."""
        deadline = time.monotonic() + _BATCH_SECONDS
        fewest = self.taken + _FEWEST_ITEMS
        while self.upcoming and (self.taken < fewest or time.monotonic() < deadline):
            [item] = self.upcoming
            self.upcoming = list(islice(self._rest, 1))
            self.taken += 1
            yield item


async def write_in_batches(
    store: Store, items: Iterable[Item], work: Callable[[Tx, Iterator[Item]], T]
) -> list[T]:
    """Calls `work` with a batch of the items in one transaction after another, and returns its results.

    Other writers run between the batches, so `work` must check again what it relies on. It ends the job early by
    taking no item.
    """
    batches = _Batches(items)
    results = []
    while batches.upcoming:
        before = batches.taken
        results.append(await store.write(work, batches.next_batch()))
        if batches.taken == before:
            break
        if batches.upcoming:
            await asyncio.sleep(_REST_SECONDS)
    return results


async def update_statistics(store: Store) -> None:
    """Tells the query planner that many rows have been added. It takes no write lock, and never fails."""
    with suppress(StoreError):
        await store.read(lambda tx: tx.sql.update_statistics())
