"""Reads an HTTP reply within limits on its time and on its size, both compressed and decompressed."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable

import httpx

_COMPRESSED = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class TooLargeError(Exception):
    """A reply is over its size limit. Asking again would only fetch it again."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"its reply is larger than the limit of {max_bytes // 1_000_000} MB")


async def fetch(
    send: Callable[[httpx.Request], Awaitable[httpx.Response]],
    request: httpx.Request,
    *,
    max_bytes: int,
    seconds: float,
) -> httpx.Response:
    """Send a request and read its whole reply. Raises TooLargeError, or one of httpx's errors.

    `send` must return the reply with its body unread. `seconds` covers the whole exchange: httpx's own timeouts start
    again with each byte, so a reply that arrives a byte at a time would never reach them.
    """
    request.headers["accept-encoding"] = "gzip"
    try:
        async with asyncio.timeout(seconds):
            streamed = await send(request)
            encoding = streamed.headers.pop("content-encoding", "").strip().lower()
            try:
                body = await _read_body(streamed, encoding, max_bytes)
            finally:
                await streamed.aclose()
    except TimeoutError:
        raise httpx.ReadTimeout("the reply did not end in time") from None
    return httpx.Response(streamed.status_code, headers=streamed.headers, content=body)


async def _read_body(streamed: httpx.Response, encoding: str, max_bytes: int) -> bytes:
    """Read a body and decompress it. httpx's decoders take no limit, so a small reply could fill the memory."""
    decompressor = None
    if encoding in _COMPRESSED:
        decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)
    body = bytearray()
    async for chunk in streamed.aiter_raw():
        if decompressor:
            try:
                body += decompressor.decompress(chunk, max_bytes - len(body) + 1)
            except zlib.error:
                raise httpx.DecodingError("the reply cannot be decompressed") from None
        else:
            body += chunk
        if max(streamed.num_bytes_downloaded, len(body)) > max_bytes:
            raise TooLargeError(max_bytes)
    return bytes(body)
