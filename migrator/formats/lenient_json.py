"""Reads JSON from other tools, in which any value may be missing, of another type, or JSON inside a string."""

import json
import math
import re
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from migrator.core.values import JsonObject

MAX_DEPTH = 100
TOO_DEEP = f"the JSON is nested too deeply; the limit is {MAX_DEPTH} levels"
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[ -]+")


def _finite_or_none(text: str) -> float | None:
    """Parse a number, reading NaN and infinity as null.

    Python and pandas write NaN for a missing value, and no other JSON reader would accept it from us.
    """
    number = float(text)
    return number if math.isfinite(number) else None


def _reject_conflicting_keys(pairs: list[tuple[str, Any]]) -> JsonObject:
    """Build an object from its pairs. A key may be repeated only with the same value."""
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] != value:
                raise ValueError(f"the key `{key[:40]}` is given twice, with different values")
    return merged


_DECODER = json.JSONDecoder(
    parse_constant=_finite_or_none, parse_float=_finite_or_none, object_pairs_hook=_reject_conflicting_keys
)


def parse_json_at(text: str, start: int = 0) -> tuple[Any, int]:
    """Parse the JSON value that begins at `start`, and return it with the index where it ends. Raises ValueError."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("{", start, end) + text.count("[", start, end) > MAX_DEPTH:
        _check_depth(value)
    return value, end


def _check_depth(value: object) -> None:
    """Raise ValueError if `value` is nested more than MAX_DEPTH levels deep."""
    if not isinstance(value, dict | list):
        return
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        children: list[Any] = []
        for container in level:
            children += container.values() if type(container) is dict else container
        level = [child for child in children if type(child) in (dict, list)]
        if not level:
            return
    raise ValueError(TOO_DEEP)


def parse_json(text: str) -> Any:
    """Parse text that is exactly one JSON value. Raises ValueError."""
    start = len(text) - len(text.lstrip())
    value, end = parse_json_at(text, start)
    if text[end:].strip():
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def parse_if_json(value: Any) -> Any:
    """Parse a string that contains a JSON object or list, even one encoded twice. Return any other value unchanged."""
    inner = value
    while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"{', '"[')):
        try:
            inner = parse_json(inner)
        except ValueError:
            break
    if isinstance(inner, str):
        return value
    return inner


def as_object(value: object) -> JsonObject:
    """Return `value` as a JSON object, parsing it if it is a string. Anything else gives an empty object."""
    parsed = parse_if_json(value)
    return parsed if isinstance(parsed, dict) else {}


def as_list(value: object) -> list[Any]:
    """Return `value` as a list, parsing it if it is a string. Anything else gives an empty list."""
    parsed = parse_if_json(value)
    return parsed if isinstance(parsed, list) else []


def first_present(raw: JsonObject, *keys: str) -> Any:
    """Return the first value under `keys` that is not null or empty, for a field that has several spellings."""
    for key in keys:
        value = raw.get(key)
        if value not in (None, "", [], {}):
            return value
    return None


def without_keys(raw: JsonObject, keys: Container[str]) -> JsonObject:
    return {key: value for key, value in raw.items() if key not in keys}


def snake_case(key: str) -> str:
    """Respell a key such as `traceId` or `Trace ID` as `trace_id`."""
    return _WORD_BOUNDARY.sub("_", key).lower()


def as_text(value: object) -> str:
    """Return a string unchanged, None as an empty string, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return json.dumps(value, ensure_ascii=False)


def to_epoch_seconds(time: object) -> float:
    """Convert a timestamp to seconds since 1970, or to 0 if it cannot be read.

    It may be ISO 8601, a count since 1970 in any unit down to nanoseconds, or a pair of seconds and nanoseconds.
    """
    with suppress(ValueError, TypeError, OverflowError):
        seconds = _to_number(time)
        while 1e11 < seconds < 1e20:  # too large to be seconds, so the unit is a smaller one
            seconds /= 1000
        if 0 <= seconds < 1e20:
            return seconds
        return 0
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(time))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return 0


def _to_number(time: object) -> float:
    if isinstance(time, list) and len(time) == 2:
        seconds, nanoseconds = time
        return float(seconds + nanoseconds / 1e9)
    return float(str(time))
