"""HTTP that stays quick at high concurrency.

httpx's pool rescans every connection on each request, and its layers cost more CPU than all the rest of a replay. So a
request borrows a lane of one connection: h11 on a plain socket, or a whole httpx client where a proxy is set.
"""

import asyncio
import ssl
from typing import Protocol
from urllib.request import getproxies, proxy_bypass

import h11
import httpx

from migrator.formats.http_replies import BoundedReply, fetch

_MAX_REPLY_BYTES = 8_000_000
"""The longest replies that models write are about one megabyte."""
_CONNECT_SECONDS = 10
_IDLE_SECONDS = 4
"""Servers commonly close an idle connection after five."""


class _Lane(Protocol):
    async def post(self, url: httpx.URL, *, content: bytes) -> httpx.Response: ...

    async def aclose(self) -> None: ...


class _Direct:
    def __init__(self, headers: httpx.Headers, tls: ssl.SSLContext | None, timeout: float) -> None:
        self._headers = headers.raw
        self._tls, self._timeout = tls, timeout
        self._open: tuple[asyncio.StreamReader, asyncio.StreamWriter, h11.Connection] | None = None
        self._used_at = 0.0

    async def post(self, url: httpx.URL, *, content: bytes) -> httpx.Response:
        try:
            async with asyncio.timeout(self._timeout):
                return await self._exchange(url, content)
        except BaseException as error:
            await self.aclose()
            if isinstance(error, OSError | h11.ProtocolError):
                kind = httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.NetworkError
                raise kind(type(error).__name__) from None
            raise

    async def _exchange(self, url: httpx.URL, content: bytes) -> httpx.Response:
        clock = asyncio.get_running_loop().time
        if self._open is None or self._open[0].at_eof() or clock() > self._used_at + _IDLE_SECONDS:
            await self.aclose()
            self._open = *await self._connect(url), h11.Connection(h11.CLIENT)
        reader, writer, http = self._open
        sent = [(b"host", url.netloc), (b"content-length", b"%d" % len(content)), *self._headers]
        events = (
            h11.Request(method="POST", target=url.raw_path, headers=sent),
            h11.Data(content),
            h11.EndOfMessage(),
        )
        writer.write(b"".join(http.send(event) or b"" for event in events))
        reply = None
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(1 << 16))
            elif isinstance(event, h11.Response):
                reply = BoundedReply(event.status_code, event.headers.raw_items(), _MAX_REPLY_BYTES)
            elif reply and isinstance(event, h11.Data):
                reply.add(event.data)
            elif not isinstance(event, h11.InformationalResponse):
                raise ConnectionResetError
        if http.our_state is http.their_state is h11.DONE:
            http.start_next_cycle()
            self._used_at = clock()
        else:
            await self.aclose()
        assert reply is not None
        return reply.response()

    async def _connect(self, url: httpx.URL) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        port = url.port or (443 if self._tls else 80)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(url.host, port, ssl=self._tls)
        except TimeoutError:
            raise httpx.ConnectTimeout("no connection was made in time") from None

    async def aclose(self) -> None:
        if self._open:
            self._open[1].transport.abort()
        self._open = None


class _Proxied:
    def __init__(self, headers: httpx.Headers, tls: ssl.SSLContext | None, timeout: float) -> None:
        limits = httpx.Timeout(timeout, connect=_CONNECT_SECONDS)
        self._client = httpx.AsyncClient(headers=headers, verify=tls or True, timeout=limits)
        self._timeout = timeout

    async def post(self, url: httpx.URL, *, content: bytes) -> httpx.Response:
        request = self._client.build_request("POST", url, content=content)
        return await fetch(self._client, request, max_bytes=_MAX_REPLY_BYTES, seconds=self._timeout)

    async def aclose(self) -> None:
        await self._client.aclose()


class Lanes:
    """To one host."""

    def __init__(self, address: httpx.URL, headers: dict[str, str], timeout: float) -> None:
        self._headers = httpx.Headers({"user-agent": "migrator", **headers})
        self._timeout = timeout
        proxied = bool({address.scheme, "all"} & getproxies().keys()) and not proxy_bypass(address.host)
        self._stock = proxied or bool(address.userinfo)
        self._tls = httpx.create_ssl_context() if self._stock or address.scheme == "https" else None
        self._urls: dict[str, httpx.URL] = {}
        self._all: list[_Lane] = []
        self._free: list[_Lane] = []

    async def post(self, url: str, content: str) -> httpx.Response:
        if url not in self._urls:
            self._urls[url] = httpx.URL(url)
        lane = self._free.pop() if self._free else self._another()
        try:
            return await lane.post(self._urls[url], content=content.encode())
        finally:
            self._free.append(lane)

    def _another(self) -> _Lane:
        kind = _Proxied if self._stock else _Direct
        self._all.append(kind(self._headers, self._tls, self._timeout))
        return self._all[-1]

    async def close(self) -> None:
        for lane in self._all:
            await lane.aclose()
