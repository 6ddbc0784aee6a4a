"""Defines JSON values, their hashes, ids, and the base class of every validated type."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

JsonObject = dict[str, Any]

_COMPACT = json.JSONEncoder(separators=(",", ":"))
_SORTED = json.JSONEncoder(separators=(",", ":"), sort_keys=True)


class Frozen(BaseModel):
    """The base of migrator's pydantic models, which are immutable and reject unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def to_json(value: object) -> str:
    """Encodes a value as compact JSON in pure ASCII, so that even half a surrogate pair survives storage."""
    return _COMPACT.encode(value)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def digest_of(value: object) -> str:
    """Returns the SHA-256 of a JSON value, whatever the order of its keys."""
    return sha256(_SORTED.encode(value))


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(8)}"


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
