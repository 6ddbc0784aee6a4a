"""Decodes the items of OpenAI's Responses API, which the Agents SDK also stores, and its replies."""

from migrator.core.messages import Message
from migrator.core.models import Reply, Usage
from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.codecs.finish_reasons import Finish, read_finish
from migrator.formats.codecs.outgoing import token_count
from migrator.formats.lenient_json import as_list, as_object, first_present, without_keys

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


def decode_reply(body: object) -> Reply:
    """Convert the body of a response to a reply. Raises ValueError if it is not a response.

    Each item becomes one part or one call, with its id and place, so that the items can be sent back as they came.
    """
    response = as_object(body)
    if not isinstance(response.get("output"), list):
        raise ValueError("it has no `output`")
    pieces = [_decode_output(index, as_object(item)) for index, item in enumerate(response["output"])]
    message = Message.parse(neutral.build_messages("assistant", pieces, {})[0])
    finish = "refusal" if message.refusal else _decode_status(response)
    return Reply(message, finish, _decode_usage(response.get("usage")), str(response.get("model") or ""))


def _decode_output(index: int, item: JsonObject) -> JsonObject:
    if item.get("type") in _CALL_TYPES:
        call: JsonObject = decode(item)[0]["tool_calls"][0]
        return call | {"block": index}
    if item.get("type") != "message":
        return item
    parts = list(map(as_object, as_list(item.get("content"))))
    if refusal := "".join(str(part.get("refusal") or "") for part in parts):
        return {"type": "refusal", "refusal": refusal}
    text = "".join(str(part.get("text") or "") for part in parts)
    kept = {"item_id": item.get("id"), "phase": item.get("phase")}
    return neutral.text_part(text, **{key: value for key, value in kept.items() if value})


def _decode_status(response: JsonObject) -> Finish:
    if response.get("status") in ("completed", None):
        return "stop"
    if read_finish(as_object(response.get("incomplete_details")).get("reason")) == "refusal":
        return "refusal"
    return "cut_off"


def _decode_usage(usage: object) -> Usage:
    input_tokens = token_count(usage, "input_tokens")
    cached_tokens = token_count(as_object(usage).get("input_tokens_details"), "cached_tokens")
    return Usage(
        input_tokens, token_count(usage, "output_tokens"), cached_tokens=min(cached_tokens, input_tokens)
    )
