"""Reads and writes JSON in a third of the standard library's time, which counts on every chunk of every reply.

pydantic's parser and writer refuse half a surrogate pair, which JavaScript sends when it cuts text inside an emoji.
The standard library then takes over.
"""

import json
from typing import Any

import pydantic_core

from migrator.core.values import to_json


def load_json(data: bytes) -> Any:
    """Parses a body or an event's data. Raises ValueError or RecursionError."""
    try:
        return pydantic_core.from_json(data, cache_strings="keys")
    except ValueError:
        return json.loads(data)


def dump_json(value: object) -> bytes:
    try:
        return pydantic_core.to_json(value)
    except pydantic_core.PydanticSerializationError:
        return to_json(value).encode()
