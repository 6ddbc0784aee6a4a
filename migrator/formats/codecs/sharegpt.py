"""Decodes ShareGPT's messages, which have `from` and `value`, including its tool calls and observations."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_list, as_object, without_keys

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
    role = neutral.normalize_role(raw["from"])
    value = raw["value"]
    vendor = without_keys(raw, ("from", "value"))
    if role not in ("function_call", "tool_call"):
        return [{**vendor, "role": _ROLES.get(role, role), "content": value}]
    logged_calls = map(as_object, as_list(value) or [value])
    calls = [neutral.tool_call("", call.get("name"), call.get("arguments")) for call in logged_calls]
    return neutral.build_messages("assistant", calls, vendor)
