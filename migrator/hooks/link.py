"""The hook's connection to the store: short of patience, and quick to reconnect."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from migrator.core.errors import StoreError, StoreMissingError
from migrator.core.threads import promise, settle
from migrator.store import Store, Tx, open_store

T = TypeVar("T")
log = logging.getLogger("migrator.hook")
# A write that fails is followed by a read, and both must fit in the hook's timeout.
_WRITE_SHARE = 0.7
_READ_SHARE = 0.3
_TICK_SHARE = 0.025


class Link:
    def __init__(self, url: str, timeout: float) -> None:
        self._url = url
        self._timeout = timeout
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self._failing = False
        self._lock = threading.Lock()
        self._under_way: dict[Future[Any], tuple[float, Future[Any]]] = {}
        """Each attempt, with its deadline and the future that its caller holds."""
        self._watching = False

    async def connect(self) -> Store:
        async with self._opening:
            self._loop = asyncio.get_running_loop()
            if self._store is None:
                self._store = await open_store(self._url, timeout=self._timeout * _WRITE_SHARE, for_hook=True)
            return self._store

    async def read(self, work: Callable[[Tx], T]) -> T:
        try:
            async with asyncio.timeout(self._timeout * _READ_SHARE):
                return await (await self.connect()).read(work)
        except TimeoutError:
            raise StoreError("The store did not answer in time.") from None

    def write(self, work: Callable[[Tx], T]) -> Future[T]:
        """From any thread, and straight to the store's: a hop through the hook's loop would cost more than the commit."""
        outcome: Future[T] = promise()
        if (store := self._store) is None:
            self._fail(outcome, StoreError("The store is not there."))
            return outcome
        # While the store is failing, users do not each wait the whole timeout to learn so again.
        deadline = time.monotonic() + self._timeout * (_READ_SHARE if self._failing else _WRITE_SHARE)
        attempt = store.submit(work)
        with self._lock:
            self._under_way[attempt] = deadline, outcome
            watching, self._watching = self._watching, True
        if not watching:
            self._loop.call_soon_threadsafe(self._watch)
        attempt.add_done_callback(self._finish)
        return outcome

    def _finish(self, attempt: Future[Any]) -> None:
        with self._lock:
            _, outcome = self._under_way.pop(attempt, (0, None))
        if outcome is None:
            return
        if isinstance(error := attempt.exception(), StoreError):
            self._fail(outcome, error)
            return
        if self._failing:
            self._failing = False
            log.warning("The store takes writes again.")
        settle(outcome, attempt.result)

    def _watch(self) -> None:
        tick = self._timeout * _TICK_SHARE
        with self._lock:
            late = [
                attempt
                for attempt, (deadline, _) in self._under_way.items()
                if deadline < time.monotonic() + tick
            ]
            given_up = [(attempt, self._under_way.pop(attempt)[1]) for attempt in late]
        for attempt, outcome in given_up:
            attempt.cancel()  # the lock may come free after the caller has acted on the failure
            self._fail(outcome, StoreError("The store did not take a write in time."))
        self._loop.call_later(tick, self._watch_again)

    def _watch_again(self) -> None:
        with self._lock:
            watching = self._watching = bool(self._under_way)
        if watching:
            self._watch()

    def _fail(self, outcome: Future[Any], error: StoreError) -> None:
        if not self._failing:
            log.warning("%s Turns go on, and are spooled until it is back.", error)
        self._failing = True
        outcome.set_exception(error)

    async def drop_if_replaced(self) -> None:
        """Lets go of a file that is no longer at the store's address, so that the next call opens the one that is."""
        try:
            await self.read(lambda tx: None)
        except StoreMissingError:
            await self.close()

    async def close(self) -> None:
        store, self._store = self._store, None
        if store:
            await store.close()
