"""Repeats a read for as long as a screen shows its result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from migrator.api.queries import Queries
from migrator.core.errors import MigratorError, StoreAwayError, StoreError

Read = Callable[[], Awaitable[None]]
T = TypeVar("T")

_AFTER_ERROR_SECONDS = 1.0
_SOON_SECONDS = 0.08
_PAUSE_FACTOR = 4
"""A poll pauses at least this many times as long as its read took, to leave the CPU to a large run."""
_KEY_WAIT_SECONDS = 8


async def read_for_a_key(read: Awaitable[T]) -> T:
    """Wait for a read that a key needs, but not for long, since no other key is handled meanwhile."""
    try:
        async with asyncio.timeout(_KEY_WAIT_SECONDS):
            return await read
    except TimeoutError:
        raise StoreAwayError("The store did not answer in time.", hint="Try again.") from None


class Poll:
    """A poll calls `read` every `interval` seconds, and whenever it is woken.

    With no interval it reads once, and again only when woken. After a failure it always reads again.
    """

    def __init__(self, read: Read, interval: float | None) -> None:
        self.interval = interval
        self.error: MigratorError | None = None
        """Why the latest read failed, if it did."""
        self.read_at: float | None = None
        """When a read last succeeded."""
        self._read = read
        self._reading_since: float | None = None
        self._woken = asyncio.Event()
        self._wake_timer: asyncio.TimerHandle | None = None

    @property
    def waited(self) -> float:
        """Return for how many seconds the read that is under way has had no answer, or 0 between reads."""
        if self._reading_since is None:
            return 0
        return time.monotonic() - self._reading_since

    def wake(self) -> None:
        self._woken.set()

    def wake_soon(self) -> None:
        """Wake after a short delay, for a read that depends on the cursor.

        The delay lets the cursor be painted first, and avoids one read for each row while a key repeats.
        """
        loop = asyncio.get_running_loop()
        if self._wake_timer is None or self._wake_timer.when() <= loop.time():
            self._wake_timer = loop.call_later(_SOON_SECONDS, self.wake)

    async def run(
        self, queries: Queries, is_wanted: Callable[[], bool], after_read: Callable[[], None]
    ) -> None:
        """Poll until cancelled, skipping the read whenever `is_wanted` returns False."""
        while True:
            self._woken.clear()
            began = time.monotonic()
            if is_wanted():
                await self._read_once(queries)
                after_read()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._pause_after(time.monotonic() - began)):
                    await self._woken.wait()

    async def _read_once(self, queries: Queries) -> None:
        self._reading_since = time.monotonic()
        try:
            await self._read()
        except MigratorError as error:
            self.error = error
            if isinstance(error, StoreError):
                await queries.disconnect()
        else:
            self.error = None
            self.read_at = time.time()
        finally:
            self._reading_since = None

    def _pause_after(self, read_seconds: float) -> float | None:
        """Return how many seconds to wait before the next read, or None to wait until woken."""
        if self.error:
            return _AFTER_ERROR_SECONDS
        if self.interval is None:
            return None
        return max(self.interval, read_seconds * _PAUSE_FACTOR)
