"""The attributes of an OpenTelemetry span, however an exporter spelled them."""

from collections.abc import Iterator
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import MAX_DEPTH, fields, items

_NAMESPACES = ("llm", "gen_ai", "openinference", "input", "output", "session", "tool")


def attributes_of(given: object) -> JsonObject:
    """With dotted keys, from OTLP's list of keys and values, a plain object, or Phoenix's nested one."""
    if isinstance(given, list):
        return {str(pair.get("key")): _value(pair.get("value")) for pair in map(fields, given)}
    plain: JsonObject = {}
    for key, value in fields(given).items():
        nested = key in _NAMESPACES or key.startswith("llm.")
        plain.update(_flattened(key, value) if nested else [(key, value)])
    return plain


def _value(typed: object) -> Any:
    match typed:
        case {"arrayValue": array} | {"array_value": array}:
            return [_value(item) for item in items(fields(array).get("values"))]
        case {"kvlistValue": pairs} | {"kvlist_value": pairs}:
            return attributes_of(items(fields(pairs).get("values")))
        case dict():
            return next(iter(typed.values()), None)
    return typed


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    whole = key.endswith(
        (".messages", ".value", "json_schema", "parameters", "arguments", "instructions", "definitions")
    )
    if whole or not isinstance(value, dict | list):
        yield key, value
        return
    for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flattened(f"{key}.{name}", inner)


def listed_under(attributes: JsonObject, prefix: str) -> list[JsonObject]:
    """What `prefix.0.a.b`, `prefix.1.a.b` and so on spell, in the order of their numbers."""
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
    return in_order(tree)


def in_order(numbered: object) -> list[JsonObject]:
    tree = fields(numbered)
    numbers = sorted(filter(str.isdecimal, tree), key=lambda number: (len(number), number))
    return [fields(tree[number]) for number in numbers] or list(map(fields, items(numbered)))
