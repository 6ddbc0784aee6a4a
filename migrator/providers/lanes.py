"""HTTP clients that stay quick at high concurrency."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx


class Lanes:
    """Lends out one-connection clients.

    A single httpx pool rescans every connection on each request, and stalls the event loop from a few dozen
    requests up. Whole clients are lent, rather than transports, so that proxy settings keep working.
    """

    def __init__(self, headers: dict[str, str], timeout: float) -> None:
        self._headers = headers
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, 10))
        self._tls = httpx.create_ssl_context()
        self._all: list[httpx.AsyncClient] = []
        self._free: list[httpx.AsyncClient] = []

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[httpx.AsyncClient]:
        client = self._free.pop() if self._free else self._another()
        try:
            yield client
        finally:
            self._free.append(client)

    def _another(self) -> httpx.AsyncClient:
        client = httpx.AsyncClient(headers=self._headers, timeout=self._timeout, verify=self._tls)
        self._all.append(client)
        return client

    async def close(self) -> None:
        for client in self._all:
            await client.aclose()
