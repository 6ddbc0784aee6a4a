"""Relays HTTP requests to the upstream, and its replies back. It knows nothing of models, sessions or the store."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

from migrator.core.values import to_json
from migrator.gateway.silence import SilenceLimit
from migrator.gateway.upstream import Upstream

AsgiMessage = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[AsgiMessage]]
Send = Callable[[AsgiMessage], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

_CONNECT_SECONDS = 10
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}
_ANSWERED_HERE = (b"host", b"expect")


@dataclass(frozen=True, slots=True)
class HttpRequest:
    """A whole request, on its way to the upstream. Its headers contain the caller's key."""

    method: str
    url: URL = field(repr=False)
    headers: Headers = field(repr=False)
    body: bytes = field(repr=False)


class ReplyWatcher:
    """Sees each part of a reply before the client does, and may change it. This base class changes nothing."""

    is_broken = False
    """Whether the reply stopped early, though its HTTP body ended cleanly."""

    async def begin(self, status: int, headers: Headers) -> Headers:
        """Returns the headers to send to the client."""
        return headers

    async def feed(self, chunk: bytes, *, is_last: bool) -> bytes:
        """Returns the bytes to send to the client."""
        return chunk

    async def close(self, *, client_left: bool = False) -> None:
        """Ends the watch. It is always called, even if no reply came, or either side left in the middle of one."""


class Relay:
    """Reads requests from an ASGI server, and passes them to one upstream. Create it on the loop that is to run it."""

    def __init__(self, upstream: Upstream, *, max_body: int = 32_000_000, timeout: float = 600) -> None:
        """Opens the pool of connections. `timeout` is how many seconds the upstream may be silent for."""
        self._upstream = upstream
        self._max_body = max_body
        self._timeout = timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=min(_CONNECT_SECONDS, timeout)),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )

    async def close(self) -> None:
        await self._session.close()

    async def read(self, scope: AsgiMessage, receive: Receive, send: Send) -> HttpRequest | None:
        """Reads a whole request. Returns None if it has been refused, or the client has left."""
        url = self._upstream.url_for(
            scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
        )
        if url is None or scope["method"] == "CONNECT":
            await send_error(send, 400, "The path must be a plain one, without `..`.")
            return None
        headers = without(_end_to_end(scope["headers"]), *_ANSWERED_HERE)
        stated_size = int(header(headers, b"content-length") or 0)
        body = bytearray()
        while max(stated_size, len(body)) <= self._max_body:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            if not message.get("more_body") and len(body) <= self._max_body:
                return HttpRequest(scope["method"], url, headers, bytes(body))
        await send_error(send, 413, f"The body is larger than {self._max_body:,} bytes.")
        return None

    async def forward(
        self, request: HttpRequest, watcher: ReplyWatcher, receive: Receive, send: Send
    ) -> None:
        """Sends a request on, and relays its reply until that ends or the client leaves.

        If the reply breaks off, the response is left unfinished, so that the server aborts the connection.
        """
        relaying = asyncio.create_task(self._relay(request, watcher, send))
        # Sending to a client that has left does not fail. Only `receive` reports the disconnection.
        leaving = asyncio.ensure_future(receive())
        leaving.add_done_callback(lambda _: relaying.cancel())
        try:
            await asyncio.wait([relaying])
        finally:
            leaving.cancel()
            await watcher.close(client_left=relaying.cancelled())
        if not relaying.cancelled():
            relaying.result()

    async def _relay(self, request: HttpRequest, watcher: ReplyWatcher, send: Send) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._session.request(
                    request.method,
                    request.url,
                    headers=[(name.decode(), _as_text(value)) for name, value in request.headers],
                    data=request.body or None,
                    allow_redirects=False,
                )
        except TimeoutError:
            await watcher.close()
            await send_error(send, 504, "The upstream did not answer in time.")
        except aiohttp.ClientError as error:
            await watcher.close()
            await send_error(send, 502, f"The upstream did not answer ({type(error).__name__}).")
        else:
            async with response:
                with closing(SilenceLimit(response.content, self._timeout)) as silence:
                    await _relay_reply(response, silence, watcher, send)


async def _relay_reply(
    response: aiohttp.ClientResponse, silence: SilenceLimit, watcher: ReplyWatcher, send: Send
) -> None:
    headers = await watcher.begin(response.status, _end_to_end(response.raw_headers))
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    is_last = False
    while not is_last:
        try:
            chunk = await silence.read()
        except (aiohttp.ClientError, TimeoutError):
            return
        is_last = response.content.at_eof()
        chunk = await watcher.feed(chunk, is_last=is_last)
        if watcher.is_broken and header(headers, b"content-length"):
            chunk = chunk[:-1]  # a client that has every byte would not notice the abort
        await send(
            {"type": "http.response.body", "body": chunk, "more_body": watcher.is_broken or not is_last}
        )


async def send_whole(send: Send, status: int, content_type: str, body: bytes) -> None:
    headers = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def send_error(send: Send, status: int, message: str) -> None:
    """Answers with an error of the gateway's own, in a shape that both OpenAI's and Anthropic's SDKs can show."""
    error = {"type": "error", "error": {"type": "gateway_error", "message": f"migrator gateway: {message}"}}
    await send_whole(send, status, "application/json", to_json(error).encode())


def header(headers: Headers, name: bytes) -> str:
    """Returns a header's value, with those of any repeats after commas, or "" if there is none."""
    return ", ".join(_as_text(value) for given, value in headers if given == name)


def without(headers: Headers, *names: bytes) -> Headers:
    return [(name, value) for name, value in headers if name not in names]


def _end_to_end(given: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Returns the headers that are meant for the other end, and not for this connection."""
    headers = [(name.lower(), value) for name, value in given]
    named = header(headers, b"connection").lower().encode(errors="replace").replace(b",", b" ").split()
    left_out = _HOP_BY_HOP.union(named)
    return [(name, value) for name, value in headers if name not in left_out]


def _as_text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:  # as JavaScript's `fetch` sends an accented letter
        return value.decode("latin-1")
