"""Rewrites the message classes of LlamaIndex, Semantic Kernel, Haystack, BeeAI and Koog in shapes that the codecs read."""

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_list, as_object, first_present, without_keys

_PART_LISTS = {"blocks": "block_type", "items": "content_type"}
"""The key that has a message's parts, and the key that has each part's type."""
_HAYSTACK_PARTS = ({"tool_call"}, {"tool_call_result"})


def from_framework(message: JsonObject) -> JsonObject:
    """Return a message that has a `role` with its words and calls under the usual keys."""
    content = message.get("content")
    if isinstance(content, list):
        return _with_standard_parts(message, content)
    if content:
        return _with_calls_from_text(message)
    for key, type_key in _PART_LISTS.items():
        parts = message.get(key)
        if isinstance(parts, list) and all(type_key in as_object(part) for part in parts):
            return _with_typed_parts(message, key, type_key)
    if "content" not in message and isinstance(message.get("message"), str):
        return without_keys(message, ("message",)) | {"content": message["message"]}
    return message


def _with_typed_parts(message: JsonObject, key: str, type_key: str) -> JsonObject:
    parts = [
        without_keys(part, (type_key,)) | {"type": part[type_key]} for part in map(as_object, message[key])
    ]
    extra = as_object(message.get("additional_kwargs"))
    lifted = ["tool_call_id"]
    if not any(part["type"] == "tool_call" for part in parts):  # LlamaIndex may log a call in both places
        lifted.append("tool_calls")
    rewritten = without_keys(message, (key,)) | {name: extra[name] for name in lifted if extra.get(name)}
    return rewritten | {"content": list(map(_to_standard_part, parts)) or None}


def _with_standard_parts(message: JsonObject, parts: list[object]) -> JsonObject:
    is_haystacks = any(isinstance(part, dict) and part.keys() in _HAYSTACK_PARTS for part in parts)
    if is_haystacks:
        parts = list(map(_from_haystack, parts))
    return {**message, "content": list(map(_to_standard_part, parts))}


def _from_haystack(part: object) -> object:
    match part:
        case {"tool_call": dict(call)}:
            return {**call, "type": "tool_call"}
        case {"tool_call_result": dict(outcome)}:
            call_id = as_object(outcome.get("origin")).get("id")
            return without_keys(outcome, ("origin",)) | {"type": "tool_call_response", "id": call_id}
        case dict():
            return {"type": next(iter(part), "empty"), **part}
    return part


def _to_standard_part(part: object) -> object:
    match part:
        case {"type": "tool_call" | "tool-call", "tool_name": name} if isinstance(part, dict):
            arguments = first_present(part, "tool_kwargs", "arguments", "args", "input")
            return without_keys(part, ("tool_name", "tool_kwargs")) | {"name": name, "arguments": arguments}
    return part


def _with_calls_from_text(message: JsonObject) -> JsonObject:
    """Read the calls that Koog logs as the JSON text of a reply, or of a tool's message that answers no call."""
    if message["role"] not in ("assistant", "tool") or first_present(message, "tool_calls", "tool_call_id"):
        return message
    calls = list(map(as_object, as_list(message["content"])))
    if calls and all(call.keys() == {"id", "type", "function"} for call in calls):
        return {**message, "role": "assistant", "content": None, "tool_calls": calls}
    return message
