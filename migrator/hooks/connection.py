"""Connects the hook to the store, and limits how long a turn waits for it.

After a failure, turns do not try the store again until a background probe finds that it is back.
"""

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
from migrator.threads import resolve_with, uncancellable_future

T = TypeVar("T")
log = logging.getLogger("migrator.hook")
# A write that fails is followed by a read, and both must fit in the hook's timeout.
_WRITE_SHARE = 0.7
_READ_SHARE = 0.3
# On a distant store, a turn's write and its read take this many times as long as an empty transaction.
_WRITE_COST = 4
_READ_COST = 2.5
_TICK_SHARE = 0.025
"""How long before its deadline a write may be given up, as a share of the hook's timeout."""
_BACKGROUND_SECONDS = 30.0
"""The time limit of work that no turn waits for."""


class TooSlowError(StoreAwayError):
    """The store answers, but a turn's write would not be done in time."""


class StoreConnection:
    """The hook's connection to the store, which remembers whether the store can be read and written in time."""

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
        self._pending_writes: dict[Future[Any], tuple[float, Future[Any]]] = {}
        """Each write that a turn is waiting for, with its deadline and the future that its caller was given."""
        self._expiry_is_scheduled = False

    @property
    def is_connected(self) -> bool:
        return self._store is not None

    async def connect(self) -> Store:
        """Returns the store, and opens it first if it is not open."""
        async with self._opening:
            self._loop = asyncio.get_running_loop()
            if self._store is None:
                self._store = await self._open_store()
                self.identity = self._store.identity
            return self._store

    async def _open_store(self) -> Store:
        try:
            return await open_store(self._url, timeout=self._timeout * _WRITE_SHARE, for_hook=True)
        except StoreMissingError as error:
            # The app's developer reads this in a traceback, which shows notes but not the hint.
            error.add_note(
                "A relative address starts from the app's working directory: start the app in the folder"
                " that has migrator.toml, or give a full address. If there is no store yet: migrator store create"
            )
            raise

    async def close(self) -> None:
        store = self._store
        self._store = None
        if store:
            await store.close()

    # For turns, from any thread

    def read(self, work: Callable[[Tx], T]) -> Future[T]:
        """Reads within a turn's time limit. It fails at once if the store is known to be unreadable."""
        if not self._takes_reads:
            return _unreachable()
        return asyncio.run_coroutine_threadsafe(self._read_in_time(work), self._loop)

    def write(self, work: Callable[[Tx], T]) -> Future[T]:
        """Writes within a turn's time limit. It fails at once if the store is known not to take writes."""
        if not self.takes_writes:
            return _unreachable()
        return self._write_in_time(work)

    async def _read_in_time(self, work: Callable[[Tx], T]) -> T:
        try:
            return await self.read_in_background(work, self._read_seconds)
        except StoreError as error:
            self.record_failure(error, unreachable=True)
            raise

    def _write_in_time(self, work: Callable[[Tx], T]) -> Future[T]:
        """Submits a write and sets its deadline.

        The write goes straight to the store's thread: a hop through the hook's loop would cost more than the
        commit.
        """
        store = self._store
        if store is None:
            self.record_failure(StoreError("The hook is not connected to the store."))
            return _unreachable()
        outcome: Future[T] = uncancellable_future()
        attempt = store.submit(partial(self._run_and_set_clock, work))
        with self._lock:
            deadline = time.monotonic() + self._timeout * _WRITE_SHARE
            self._pending_writes[attempt] = deadline, outcome
            was_scheduled = self._expiry_is_scheduled
            self._expiry_is_scheduled = True
        if not was_scheduled:
            self._loop.call_soon_threadsafe(self._expire_before, deadline)
        attempt.add_done_callback(self._finish_write)
        return outcome

    def _run_and_set_clock(self, work: Callable[[Tx], T], tx: Tx) -> T:
        result = work(tx)
        self.clock.set(tx.now)
        return result

    def _finish_write(self, attempt: Future[Any]) -> None:
        with self._lock:
            _, outcome = self._pending_writes.pop(attempt, (0, None))
        if outcome is None:  # it was late, and its caller has been told so
            return
        error = attempt.exception()
        if isinstance(error, StoreError):
            self.record_failure(error)
        resolve_with(outcome, attempt.result)

    def _expire_before(self, deadline: float) -> None:
        """Looks for late writes just before a deadline. Until then, no other write wakes the hook's loop."""
        margin = self._timeout * _TICK_SHARE / 2
        self._loop.call_later(deadline - margin - time.monotonic(), self._expire_late_writes)

    def _expire_late_writes(self) -> None:
        """Fails the writes whose deadline comes before the next tick. It runs again while any write is pending."""
        next_tick = time.monotonic() + self._timeout * _TICK_SHARE
        with self._lock:
            late = [
                attempt for attempt, (deadline, _) in self._pending_writes.items() if deadline < next_tick
            ]
            given_up = [(attempt, self._pending_writes.pop(attempt)[1]) for attempt in late]
            self._expiry_is_scheduled = bool(self._pending_writes)
            if self._expiry_is_scheduled:
                self._expire_before(min(deadline for deadline, _ in self._pending_writes.values()))
        for attempt, outcome in given_up:
            attempt.cancel()  # the lock may come free after the caller has acted on the failure
            error = StoreAwayError("The store did not take a write in time.")
            self.record_failure(error)
            outcome.set_exception(error)

    def record_failure(self, error: StoreError, *, unreachable: bool = False) -> None:
        """Stops turns from trying to write to the store, and from reading it too if it is `unreachable`."""
        if self.takes_writes:
            log.warning("%s Turns go on, and are spooled until the store is back.", error)
        self.takes_writes = False
        if unreachable:
            self._takes_reads = False

    # In the background, on the hook's loop

    async def probe(self, refresh: Callable[[Tx], None]) -> None:
        """Times the store, and lets turns read and write again as far as it is quick enough for them.

        It runs `refresh` as its first read. Raises StoreError unless turns can write again.
        """
        try:
            await self.read_in_background(refresh)
            began = time.monotonic()
            await self.read_in_background(lambda tx: None)
        except StoreError:
            self.is_too_slow = False
            self._takes_reads = False
            raise
        took = time.monotonic() - began
        self.is_too_slow = took * _WRITE_COST > self._timeout * _WRITE_SHARE
        self._takes_reads = took * _READ_COST < self._timeout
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
        async with _time_limit(seconds):
            store = await self.connect()
            try:
                return await store.read(partial(self._run_and_set_clock, work))
            except StoreMissingError:  # the next call opens whichever file is now at the address
                await self.close()
                raise

    async def write_in_background(self, work: Callable[[Tx], T]) -> T:
        async with _time_limit(_BACKGROUND_SECONDS):
            store = await self.connect()
            return await asyncio.wrap_future(store.submit(work))


@asynccontextmanager
async def _time_limit(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise StoreAwayError("The store did not answer in time.") from None


def _unreachable() -> Future[Any]:
    """Returns a future that has already failed with StoreAwayError."""
    outcome = uncancellable_future()
    outcome.set_exception(StoreAwayError("The store is unreachable."))
    return outcome
