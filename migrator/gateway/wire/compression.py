"""Decompresses a copy of a reply, piece by piece and never past a limit."""

import sys
import zlib
from collections.abc import Callable

import brotli  # type: ignore[import-untyped]

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Decompress = Callable[[bytes, int], bytes]
"""Takes the next piece, and the size at which to stop."""
BAD_COMPRESSION = (zlib.error, brotli.error, zstd.ZstdError, EOFError)
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def decompressor(encoding: str) -> Decompress | None:
    """Returns a decompressor for one reply with this `content-encoding`, or None if there is none for it."""
    match encoding:
        case "gzip" | "x-gzip" | "deflate":
            return zlib.decompressobj(_GZIP_OR_ZLIB).decompress
        case "zstd":
            return zstd.ZstdDecompressor().decompress
        case "br":
            stream = brotli.Decompressor()
            return lambda piece, limit: stream.process(piece, output_buffer_limit=limit)
    return None
