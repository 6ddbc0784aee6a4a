"""Compresses long JSON objects for storage. A report quotes each reply and call on both sides, so it shrinks well."""

import zlib
from base64 import b64decode, b64encode

_PREFIX = "zlib:"
_SHORTEST_PACKED = 8192
"""A shorter text stays as it is, which any SQL client can read."""


def pack(text: str) -> str:
    """Returns what to store for a JSON object."""
    if len(text) < _SHORTEST_PACKED:
        return text
    return _PREFIX + b64encode(zlib.compress(text.encode())).decode()


def unpack(stored: str) -> str:
    """Returns the JSON text of what was stored, packed or not. Raises ValueError if it cannot be unpacked."""
    if not stored.startswith(_PREFIX):
        return stored
    try:
        return zlib.decompress(b64decode(stored.removeprefix(_PREFIX))).decode()
    except zlib.error as error:
        raise ValueError("the stored text is damaged") from error
