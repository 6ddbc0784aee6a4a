"""The hook's connection to the store. After a failure, turns stop waiting for it until a probe finds it back."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from migrator.core.errors import StoreAwayError, StoreError, StoreMissingError
from migrator.hooks.clock import StoreClock
from migrator.store import Store, Tx, open_store
from migrator.store.identity import StoreIdentity, address_of
from migrator.threads import promise, settle

T = TypeVar("T")
log = logging.getLogger("migrator.hook")
# A write that fails is followed by a read, and both must fit in the hook's timeout.
_WRITE_SHARE = 0.7
_READ_SHARE = 0.3
_WRITE_TO_PROBE = 4
_READ_TO_PROBE = 2.5
"""How many times as long as an empty transaction a turn's write takes, and its read, where the store is far away."""
_TICK_SHARE = 0.025
_BACKGROUND_SECONDS = 30.0
"""The time limit of work that no turn waits for."""


class TooSlowError(StoreAwayError):
    """The store answers, but a turn's write would not be done in time."""


class StoreConnection:
    def __init__(self, url: str, timeout: float) -> None:
        self.clock = StoreClock()
        self.identity = StoreIdentity(address_of(url))
        self.takes_writes = True
        self.is_too_slow = False
        self._takes_reads = True
        self._read_seconds = timeout * _READ_SHARE
        self._url = url
        self._timeout = timeout
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self._lock = threading.Lock()
        self._under_way: dict[Future[Any], tuple[float, Future[Any]]] = {}
        """Each of the turns' writes, with its deadline and the future that its caller holds."""
        self._watching = False

    @property
    def is_connected(self) -> bool:
        return self._store is not None

    async def connect(self) -> Store:
        async with self._opening:
            self._loop = asyncio.get_running_loop()
            if self._store is None:
                self._store = await open_store(self._url, timeout=self._timeout * _WRITE_SHARE, for_hook=True)
                self.identity = self._store.identity
            return self._store

    async def close(self) -> None:
        store = self._store
        self._store = None
        if store:
            await store.close()

    # For turns, from any thread

    def read(self, work: Callable[[Tx], T]) -> Future[T]:
        if not self._takes_reads:
            return _failed()
        return asyncio.run_coroutine_threadsafe(self._read_in_time(work), self._loop)

    def write(self, work: Callable[[Tx], T]) -> Future[T]:
        return self._write_in_time(work) if self.takes_writes else _failed()

    async def _read_in_time(self, work: Callable[[Tx], T]) -> T:
        try:
            return await self.read_in_background(work, self._read_seconds)
        except StoreError as error:
            self.note_failure(error, unreachable=True)
            raise

    def _write_in_time(self, work: Callable[[Tx], T]) -> Future[T]:
        """It goes straight to the store's thread: a hop through the hook's loop would cost more than the commit."""
        if (store := self._store) is None:
            self.note_failure(StoreError("The store is not there."))
            return _failed()
        outcome: Future[T] = promise()
        attempt = store.submit(partial(self._setting_clock, work))
        with self._lock:
            self._under_way[attempt] = time.monotonic() + self._timeout * _WRITE_SHARE, outcome
            was_watching = self._watching
            self._watching = True
        if not was_watching:
            self._loop.call_soon_threadsafe(self._watch)
        attempt.add_done_callback(self._finish)
        return outcome

    def _setting_clock(self, work: Callable[[Tx], T], tx: Tx) -> T:
        result = work(tx)
        self.clock.set(tx.now)
        return result

    def _finish(self, attempt: Future[Any]) -> None:
        with self._lock:
            _, outcome = self._under_way.pop(attempt, (0, None))
        if outcome is None:
            return
        if isinstance(error := attempt.exception(), StoreError):
            self.note_failure(error)
        settle(outcome, attempt.result)

    def _watch(self) -> None:
        """Gives up on the writes that would miss their deadline before the next look."""
        tick = self._timeout * _TICK_SHARE
        next_look = time.monotonic() + tick
        with self._lock:
            late = [attempt for attempt, (deadline, _) in self._under_way.items() if deadline < next_look]
            given_up = [(attempt, self._under_way.pop(attempt)[1]) for attempt in late]
            self._watching = bool(self._under_way)
            if self._watching:
                self._loop.call_later(tick, self._watch)
        for attempt, outcome in given_up:
            attempt.cancel()  # the lock may come free after the caller has acted on the failure
            error = StoreAwayError("The store did not take a write in time.")
            self.note_failure(error)
            outcome.set_exception(error)

    def note_failure(self, error: StoreError, *, unreachable: bool = False) -> None:
        if self.takes_writes:
            log.warning("%s Turns go on, and are spooled until it is back.", error)
        self.takes_writes = False
        if unreachable:
            self._takes_reads = False

    # In the background, on the hook's loop

    async def probe(self, look: Callable[[Tx], None]) -> None:
        """Lets turns use the store again, as far as it is quick enough for them. Raises StoreError if not wholly."""
        try:
            await self.read_in_background(look)
            began = time.monotonic()
            await self.read_in_background(lambda tx: None)
        except StoreError:
            self.is_too_slow = False
            self._takes_reads = False
            raise
        took = time.monotonic() - began
        self.is_too_slow = took * _WRITE_TO_PROBE > self._timeout * _WRITE_SHARE
        self._takes_reads = took * _READ_TO_PROBE < self._timeout
        # A turn that tries no write has all of its time for the read.
        self._read_seconds = self._timeout if self.is_too_slow else self._timeout * _READ_SHARE
        if self.is_too_slow:
            effect = "are spooled" if self._takes_reads else "get the last pin seen, even after a rollback"
            raise TooSlowError(
                f"The store is too slow for the hook's timeout, so turns {effect}.", hint="Raise `timeout`."
            )
        await asyncio.wrap_future(self._write_in_time(lambda tx: None))
        self.takes_writes = True
        log.warning("The store takes writes again.")

    async def read_in_background(self, work: Callable[[Tx], T], seconds: float = _BACKGROUND_SECONDS) -> T:
        async with _limit(seconds):
            store = await self.connect()
            try:
                return await store.read(partial(self._setting_clock, work))
            except StoreMissingError:  # the next call opens whichever file is now at the address
                await self.close()
                raise

    async def write_in_background(self, work: Callable[[Tx], T]) -> T:
        async with _limit(_BACKGROUND_SECONDS):
            return await asyncio.wrap_future((await self.connect()).submit(work))


@asynccontextmanager
async def _limit(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise StoreAwayError("The store did not answer in time.") from None


def _failed() -> Future[Any]:
    outcome = promise()
    outcome.set_exception(StoreAwayError("The store is unreachable."))
    return outcome
