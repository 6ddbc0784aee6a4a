"""The items of OpenAI's Responses API, which the Agents SDK also stores."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import without_keys

_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_RUN_BY_OPENAI = (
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
    return "role" not in raw and str(raw.get("type")).endswith(_RUN_BY_OPENAI)


def decode(raw: JsonObject) -> list[JsonObject]:
    """Reasoning, and the tools that OpenAI runs itself, become parts of the reply that they belong to."""
    call_id = first(raw, "call_id", "callId")
    vendor = without_keys(raw, ("type", "id", "call_id", "name", "arguments", "input", "output"))
    vendor |= {"item_id": raw["id"]} if raw.get("id") else {}
    if raw["type"] in _RESULTS:
        return [neutral.result(call_id, raw.get("output"), vendor)]
    if raw["type"] in _CALLS:
        call = neutral.call(call_id, raw.get("name"), first(raw, "arguments", "input"), vendor)
        return [{"role": "assistant", "content": None, "tool_calls": [call]}]
    return [{"role": "assistant", "content": [raw]}]
