"""Decodes the values that a LangGraph checkpointer stores, to plain JSON.

A stored value names the classes to build it from. None of them is ever imported, and a pickle is never loaded.
"""

import base64
from typing import Any

from migrator.core.errors import UnreadableError
from migrator.extras import needs_extra
from migrator.formats.lenient_json import parse_json

# LangGraph's codes for its extensions to msgpack. Up to `_LAST_OBJECT_CODE`, each is `[module, class, arguments, ...]`.
_LAST_OBJECT_CODE = 5
_CHANNEL_OF_CODE = {7: "DeltaChannel", 8: "TranscriptChannel"}
_CHANNEL_KEY = "__stored_by__"


class ValueDecoder:
    """Decodes what LangGraph's default serializer wrote."""

    def __init__(self) -> None:
        with needs_extra("langgraph", "Reading a LangGraph checkpointer"):
            import ormsgpack
        self._msgpack = ormsgpack

    def decode(self, kind: object, cell: object) -> Any:
        """Decode a cell, given the `type` column beside it. Raises UnreadableError."""
        if kind in ("null", "empty"):
            return None
        if "+" in str(kind):  # the name of a cipher follows
            raise UnreadableError("its checkpoint is encrypted")
        if kind == "pickle":
            raise UnreadableError("its checkpoint is pickled, and loading a pickle could run any code")
        data = str(cell).encode("utf-8", "surrogateescape")  # `Database.rows` gives bytes as text
        try:
            if kind == "msgpack":
                return _to_plain(self._unpack(data))
            if kind == "json":
                return parse_json(data.decode())
        except (ValueError, TypeError, LookupError, RecursionError):
            raise UnreadableError("its checkpoint is damaged") from None
        if kind in ("bytes", "bytearray"):
            return _to_plain(data)
        raise UnreadableError("its checkpoint was written by a serializer other than LangGraph's own")

    def _unpack(self, data: bytes) -> Any:
        return self._msgpack.unpackb(
            data, ext_hook=self._unpack_object, option=self._msgpack.OPT_NON_STR_KEYS
        )

    def _unpack_object(self, code: int, data: bytes) -> Any:
        """Return an object as the arguments that it would be built from. For a message, those are its fields."""
        if code <= _LAST_OBJECT_CODE:
            return self._unpack(data)[2]
        if code in _CHANNEL_OF_CODE:
            return {_CHANNEL_KEY: _CHANNEL_OF_CODE[code], "value": self._unpack(data)}
        return self._unpack(data)


def special_channel(value: object) -> str | None:
    """Name the kind of channel that left this marker in place of its value, or return None for an ordinary value."""
    if isinstance(value, dict):
        return value.get(_CHANNEL_KEY)
    return None


def _to_plain(value: object) -> Any:
    """Convert what JSON cannot carry: bytes become base64, and keys become text."""
    if isinstance(value, dict):
        return {str(key): _to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_plain, value))
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value
