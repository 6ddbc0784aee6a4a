"""Reads HTTP replies within a limit on their size, packed or unpacked, and on their time."""

import asyncio
import zlib
from collections.abc import Sequence

import httpx

_PACKINGS = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class TooLargeError(Exception):
    """A reply is over its limit. Asking again would only fetch it again."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"its reply is larger than the limit of {max_bytes // 1_000_000} MB")


class BoundedReply:
    """Collects a reply as it arrives. It unpacks the body itself, since httpx does that with no limit."""

    def __init__(self, status: int, headers: Sequence[tuple[bytes, bytes]], max_bytes: int) -> None:
        self._status = status
        self._max_bytes = max_bytes
        self._received = 0
        self._body = bytearray()
        self._headers = httpx.Headers(headers)
        packing = self._headers.pop("content-encoding", "").strip().lower()
        self._unpacker = zlib.decompressobj(_GZIP_OR_ZLIB) if packing in _PACKINGS else None

    def add(self, chunk: bytes | bytearray) -> None:
        self._received += len(chunk)
        self._body += self._unpacked(chunk)
        if max(self._received, len(self._body)) > self._max_bytes:
            raise TooLargeError(self._max_bytes)

    def _unpacked(self, chunk: bytes | bytearray) -> bytes | bytearray:
        if self._unpacker is None:
            return chunk
        room = self._max_bytes - len(self._body)
        try:
            return self._unpacker.decompress(chunk, room + 1)
        except zlib.error:
            raise httpx.DecodingError("the reply cannot be unpacked") from None

    def response(self) -> httpx.Response:
        return httpx.Response(self._status, headers=self._headers, content=bytes(self._body))


async def fetch(
    client: httpx.AsyncClient, request: httpx.Request, *, max_bytes: int, seconds: float
) -> httpx.Response:
    """Send a request and read its whole reply. Raises TooLargeError, or one of httpx's errors.

    httpx's own timeouts start again with each byte, so a reply that drips would never reach them.
    """
    request.headers["accept-encoding"] = "gzip"
    try:
        async with asyncio.timeout(seconds):
            streamed = await client.send(request, stream=True)
            try:
                reply = BoundedReply(streamed.status_code, streamed.headers.raw, max_bytes)
                async for chunk in streamed.aiter_raw():
                    reply.add(chunk)
            finally:
                await streamed.aclose()
    except TimeoutError:
        raise httpx.ReadTimeout("the reply did not end in time") from None
    return reply.response()
