"""Limits how long the upstream may be silent within a reply."""

import asyncio
import time

import aiohttp


class SilenceLimit:
    """Reads a reply's body under one timer. aiohttp's `sock_read` would set a new one twice for each chunk."""

    def __init__(self, body: aiohttp.StreamReader, seconds: float) -> None:
        self._body = body
        self._seconds = seconds
        self._waiting_since: float | None = None
        """When the current read began. It is None between reads, so that waiting for a slow client does not count."""
        self._check_in(seconds)

    async def read(self) -> bytes:
        """Returns the bytes that have come. Raises TimeoutError if none do in time."""
        self._waiting_since = time.monotonic()
        chunk = await self._body.readany()
        self._waiting_since = None
        return chunk

    def close(self) -> None:
        self._timer.cancel()

    def _check_in(self, seconds: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def _check(self) -> None:
        waited = 0 if self._waiting_since is None else time.monotonic() - self._waiting_since
        if waited < self._seconds:
            self._check_in(self._seconds - waited)
        else:
            self._body.set_exception(TimeoutError())
