"""Decodes LangChain's messages, as LangGraph returns them, as they are stored and as they are serialised for a trace."""

from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_list, as_object, first_present, without_keys

_KINDS = ("human", "ai", "system", "tool", "function", "chat")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
"""For some models, each tool call is repeated in the content as a block of one of these types."""


def _message_kind(name: object) -> str:
    """Reduce a class or type name, such as `AIMessageChunk`, to its kind, such as `ai`."""
    return str(name).lower().removesuffix("chunk").removesuffix("message")


def recognises(raw: JsonObject) -> bool:
    return (
        ("lc" in raw and "kwargs" in raw)
        or "additional_kwargs" in raw
        or ("role" not in raw and _message_kind(raw.get("type")) in _KINDS)
        or any("args" in as_object(call) for call in as_list(raw.get("tool_calls")))
    )


def is_summary(raw: object) -> bool:
    """Whether SummarizationMiddleware wrote this message, in place of older ones. It has the role of a user."""
    extra = as_object(_fields(as_object(raw)).get("additional_kwargs"))
    return extra.get("lc_source") == "summarization"


def _fields(raw: JsonObject) -> JsonObject:
    return as_object(first_present(raw, "kwargs", "data")) or raw


def decode(raw: JsonObject) -> list[JsonObject]:
    message = _fields(raw)
    role = neutral.normalize_role(message.get("role") or _message_kind(_class_name(raw) or raw.get("type")))
    extra = as_object(message.get("additional_kwargs"))
    decoded = without_keys(message, ("type", "tool_calls", "invalid_tool_calls")) | {"role": role}
    calls = list(_decode_calls(message)) or as_list(extra.get("tool_calls"))
    content = message.get("content")
    if isinstance(content, list) and role != "tool":
        parts = neutral.content_to_parts(content)
        if calls:
            parts = [part for part in parts if as_object(part).get("type") not in _CALL_BLOCKS]
        decoded["content"] = parts
    if calls:
        decoded["tool_calls"] = calls
    elif extra.get("function_call"):
        decoded["function_call"] = extra["function_call"]
    if role == "assistant" and message.get("name"):  # `create_agent` signs each reply with its own name
        decoded["agent"] = message["name"]
    if role == "tool" and message.get("status") == "error":
        decoded["is_error"] = True
    if extra.get("refusal"):
        decoded["refusal"] = extra["refusal"]
    return [decoded]


def _class_name(raw: JsonObject) -> object:
    """Return the class of a serialised message, whose `id` is the import path of that class."""
    import_path = as_list(raw.get("id"))
    if "kwargs" in raw and import_path:
        return import_path[-1]
    return None


def _decode_calls(message: JsonObject) -> Iterator[JsonObject]:
    calls = as_list(message.get("tool_calls")) + as_list(message.get("invalid_tool_calls"))
    for call in map(as_object, calls):
        if "function" in call:
            yield call
        else:
            yield neutral.tool_call(call.get("id"), call.get("name"), call.get("args"))
