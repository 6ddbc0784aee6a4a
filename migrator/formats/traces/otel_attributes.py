"""Reads the attributes of an OpenTelemetry span, in whichever layout an exporter wrote them."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import MAX_DEPTH, as_list, as_object, first_present

_INTEGER = re.compile(r"-?[0-9]{1,19}")
_NAMESPACES = ("llm", "gen_ai", "openinference", "input", "output", "session", "tool")
_KEPT_WHOLE = (".messages", ".value", "json_schema", "parameters", "arguments", "instructions", "definitions")
"""The value of a key that ends in one of these is JSON in its own right, and is not flattened."""


def find_id(span: JsonObject, of: Literal["trace", "span"]) -> object:
    """Return the id of a span or of its trace, or None."""
    keys = (f"{of}_id", f"{of}Id", f"context.{of}_id")
    context = as_object(first_present(span, "context", "spanContext"))
    return first_present(span, *keys) or first_present(context, *keys)


def flatten_attributes(logged: object) -> JsonObject:
    """Return attributes under dotted keys, from OTLP's list of pairs, a plain object or Phoenix's nested object."""
    if isinstance(logged, list):
        return {str(pair.get("key")): unwrap_otlp_value(pair.get("value")) for pair in map(as_object, logged)}
    attributes: JsonObject = {}
    for key, value in as_object(logged).items():
        if key in _NAMESPACES or key.startswith("llm."):
            attributes.update(_flatten(key, value))
        else:
            attributes[key] = value
    return attributes


def unwrap_otlp_value(typed: object) -> Any:
    """Convert one of OTLP's typed values, such as `{"stringValue": "a"}`, to plain JSON."""
    match typed:
        case {"arrayValue": array} | {"array_value": array}:
            return [unwrap_otlp_value(item) for item in as_list(as_object(array).get("values"))]
        case {"kvlistValue": pairs} | {"kvlist_value": pairs}:
            return flatten_attributes(as_list(as_object(pairs).get("values")))
        case {"intValue": str(digits)} if _INTEGER.fullmatch(digits):
            return int(digits)
        case dict():
            return next(iter(typed.values()), None)
    return typed


def _flatten(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key.endswith(_KEPT_WHOLE) or not isinstance(value, dict | list):
        yield key, value
        return
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for name, child in children:
        yield from _flatten(f"{key}.{name}", child)


def list_under_prefix(attributes: JsonObject, prefix: str) -> list[JsonObject]:
    """Rebuild the list of objects that was flattened into `prefix.0.a.b`, `prefix.1.a.b` and so on."""
    tree: JsonObject = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}.") and key.count(".") < MAX_DEPTH:
            *path, leaf = key.removeprefix(f"{prefix}.").split(".")
            node = tree
            for name in path:
                if not isinstance(node.get(name), dict):
                    node[name] = {}
                node = node[name]
            node[leaf] = value
    return numbered_to_list(tree)


def numbered_to_list(numbered: object) -> list[JsonObject]:
    """Convert an object with the keys "0", "1" and so on to a list of objects. A real list is accepted too."""
    tree = as_object(numbered)
    numbers = sorted(filter(str.isdecimal, tree), key=lambda number: (len(number), number))
    return [as_object(tree[number]) for number in numbers] or list(map(as_object, as_list(numbered)))
