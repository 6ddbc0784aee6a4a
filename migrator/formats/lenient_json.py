"""JSON from other tools, where any value may be missing, of another type, or JSON inside a string."""

import json
import math
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from migrator.core.values import JsonObject

MAX_DEPTH = 100
TOO_DEEP = f"the JSON is nested too deeply; the limit is {MAX_DEPTH} levels"


def _finite(text: str) -> float | None:
    """Python and pandas write NaN for a missing value, and no other JSON reader would take it back."""
    return number if math.isfinite(number := float(text)) else None


def _unambiguous(pairs: list[tuple[str, Any]]) -> JsonObject:
    made = dict(pairs)
    if len(made) < len(pairs):
        for key, value in pairs:
            if made[key] != value:
                raise ValueError(f"the key `{key[:40]}` is given twice, with different values")
    return made


_DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite, object_pairs_hook=_unambiguous)


def parse_at(text: str, start: int = 0) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends. Raises ValueError."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("{", start, end) + text.count("[", start, end) > MAX_DEPTH:
        _check_depth(value)
    return value, end


def _check_depth(value: object) -> None:
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        inner = (item for outer in level for item in (outer.values() if type(outer) is dict else outer))
        if not (level := [item for item in inner if type(item) in (dict, list)]):
            return
    raise ValueError(TOO_DEEP)


def parse(text: str) -> Any:
    value, end = parse_at(text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def unwrapped(value: Any) -> Any:
    """An object or list that has been written as a JSON string, even twice over. Any other value is left alone."""
    inner = value
    while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"{', '"[')):
        try:
            inner = parse(inner)
        except ValueError:
            break
    return value if isinstance(inner, str) else inner


def fields(value: object) -> JsonObject:
    return inner if isinstance(inner := unwrapped(value), dict) else {}


def items(value: object) -> list[Any]:
    return inner if isinstance(inner := unwrapped(value), list) else []


def first(raw: JsonObject, *keys: str) -> Any:
    """Tools spell one field in several ways."""
    return next((raw[key] for key in keys if raw.get(key) not in (None, "", [], {})), None)


def without(raw: JsonObject, keys: Container[str]) -> JsonObject:
    return {key: value for key, value in raw.items() if key not in keys}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def seconds_of(time: object) -> float:
    """From ISO 8601, or a count since 1970 in any unit down to nanoseconds. 0 if it is neither."""
    with suppress(ValueError, TypeError, OverflowError):
        seconds = float(time[0] + time[1] / 1e9 if isinstance(time, list) and len(time) == 2 else str(time))
        while 1e11 < seconds < 1e20:
            seconds /= 1000
        return seconds if 0 <= seconds < 1e20 else 0
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(time))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return 0
