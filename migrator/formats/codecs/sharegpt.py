"""ShareGPT's `from` and `value`, with the calls and observations of its tool dialect."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import without_keys

_ROLES = {
    "observation": "tool",
    "function_response": "tool",
    "chatgpt": "assistant",
    "bing": "assistant",
    "bard": "assistant",
}


def recognises(raw: JsonObject) -> bool:
    return "from" in raw and "value" in raw


def decode(raw: JsonObject) -> list[JsonObject]:
    role, value, vendor = neutral.role_of(raw["from"]), raw["value"], without_keys(raw, ("from", "value"))
    if role not in ("function_call", "tool_call"):
        return [{**vendor, "role": _ROLES.get(role, role), "content": value}]
    made = map(fields, items(value) or [value])
    return neutral.assemble(
        "assistant", (neutral.call("", c.get("name"), c.get("arguments")) for c in made), vendor
    )
