"""A read that is repeated for as long as a screen shows it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from migrator.api.queries import Queries
from migrator.core.errors import MigratorError, StoreError

Read = Callable[[], Awaitable[None]]

_RETRY_SECONDS = 1.0
_SOON_SECONDS = 0.08
_REST_FACTOR = 4
"""A read rests this many times as long as it took, so that a console on a large fleet leaves the CPU to the run."""


class Poll:
    """With no interval it reads once, and again only when woken. A read that failed is always tried again."""

    def __init__(self, read: Read, every: float | None) -> None:
        self.every = every
        self.fault: MigratorError | None = None
        self.read_at: float | None = None
        self._read = read
        self._woken = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    def wake(self) -> None:
        self._woken.set()

    def wake_soon(self) -> None:
        """For a read that follows the cursor: the cursor is painted first, and a held key is not read for each row."""
        if self._alarm is None or self._alarm.when() <= asyncio.get_running_loop().time():
            self._alarm = asyncio.get_running_loop().call_later(_SOON_SECONDS, self.wake)

    async def run(self, queries: Queries, wanted: Callable[[], bool], done: Callable[[], None]) -> None:
        while True:
            self._woken.clear()
            began = time.monotonic()
            if wanted():
                await self._attempt(queries)
                done()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._rest(time.monotonic() - began)):
                    await self._woken.wait()

    async def _attempt(self, queries: Queries) -> None:
        try:
            await self._read()
        except MigratorError as error:
            self.fault = error
            if isinstance(error, StoreError):
                await queries.disconnect()
        else:
            self.fault, self.read_at = None, time.time()

    def _rest(self, took: float) -> float | None:
        if self.fault:
            return _RETRY_SECONDS
        return self.every and max(self.every, took * _REST_FACTOR)
