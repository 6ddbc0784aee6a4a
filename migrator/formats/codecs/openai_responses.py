"""Decodes the items of OpenAI's Responses API, which the Agents SDK also stores."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import first_present, without_keys

_CALL_TYPES = ("function_call", "custom_tool_call")
_RESULT_TYPES = ("function_call_output", "custom_tool_call_output")
_ITEM_TYPE_SUFFIXES = (
    "_call",
    "_output",
    "_request",
    "_response",
    "_tools",
    "reasoning",
    "compaction",
    "_reference",
)


def recognises(raw: JsonObject) -> bool:
    return "role" not in raw and str(raw.get("type")).endswith(_ITEM_TYPE_SUFFIXES)


def decode(raw: JsonObject) -> list[JsonObject]:
    """Convert one item. Reasoning, and the calls of tools that OpenAI runs itself, become parts of a reply."""
    call_id = first_present(raw, "call_id", "callId")
    vendor = without_keys(raw, ("type", "id", "call_id", "name", "arguments", "input", "output"))
    if raw.get("id"):
        vendor["item_id"] = raw["id"]
    if raw["type"] in _RESULT_TYPES:
        return [neutral.tool_result(call_id, raw.get("output"), vendor)]
    if raw["type"] in _CALL_TYPES:
        call = neutral.tool_call(call_id, raw.get("name"), first_present(raw, "arguments", "input"), vendor)
        return [{"role": "assistant", "content": None, "tool_calls": [call]}]
    return [{"role": "assistant", "content": [raw]}]
