"""Decodes what a span logged as its output, which is in the shape of whichever framework was traced."""

from typing import Any

from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages
from migrator.formats.lenient_json import as_list, as_object, as_text, first_present
from migrator.formats.traces.logged_messages import ROLES, is_call, repair_messages
from migrator.formats.traces.request_logs import extract_replies
from migrator.formats.traces.span_inputs import parse_logged
from migrator.formats.traces.spans import Span

_PART_TYPES = ("text", "output_text", "thinking", "tool_use", "tool-call")
_ITEM_TYPES = ("ai", "AIMessage", "AIMessageChunk", "human", "tool", "message", "reasoning", "constructor")
_ROLE_LABEL = "assistant: "
_ANSWER_KEYS = ("output", "text", "completion", "answer")
_DSPY_FIELD = "[[ ## "
_MASTRA_KEYS = frozenset({"text", "files", "reasoning", "reasoningText", "sources", "warnings"})
_CALL_LIST_KEYS = ("tool_calls", "toolCalls")
_ENVELOPE_KEYS = (
    *_CALL_LIST_KEYS,
    "additional_kwargs",
    "finish_reason",
    "finishReason",
    "generation_id",
    "generation_info",
    "model",
    "reasoning",
    "response_metadata",
    "stop_reason",
    "usage",
    "usage_metadata",
)
"""An object with one of these was made by a framework. Without, it may be a model's own structured answer."""


def decode_output(span: Span) -> list[Message]:
    """Decode the messages that a span returned. Raises ValueError."""
    logged = parse_logged(span.output, span.kind)
    replies = _find_replies(logged, is_model=span.kind == "model")
    if replies is None:
        is_as_written = isinstance(span.output, str) and not span.output.startswith('"')
        replies = [{"role": "assistant", "content": span.output if is_as_written else as_text(logged)}]
    return decode_messages(repair_messages(replies))


def _find_replies(logged: Any, *, is_model: bool) -> list[Any] | None:
    """Return the raw messages in an output, or None if the output is itself what was said."""
    match logged:
        case None | "" | [] | {} if not logged:
            return []
        case {"generations": [[generation, *_], *_] | [generation, *_]}:
            return _unwrap(first_present(as_object(generation), "message", "text"), is_model=is_model)
        case {"messages": list(messages)}:
            return messages
        case {"replies": [{"role": "assistant"} as message, *_]}:  # Haystack's choices
            return [message]
        case {"text": str(text), "files": []} if logged.keys() <= _MASTRA_KEYS:
            return [{"role": "assistant", "content": text}]
        case [str(text), *_] if is_model and text.startswith(_DSPY_FIELD):  # DSPy's choices
            return [{"role": "assistant", "content": text}]
        case [dict(part), *_] if "role" not in part and part.get("type") in _PART_TYPES:
            return [{"role": "assistant", "content": logged}]
        case [dict(message), *_] if _is_message(message):
            return list(logged)
        case [dict(), *_] if all(map(is_call, logged)):
            return [{"role": "assistant", "content": None, "tool_calls": logged}]
        case [{"message": {"role": "assistant"} as message}, *_]:  # a response's `choices`
            return [message]
        case str() if is_model and logged.startswith(_ROLE_LABEL):  # as LlamaIndex prints a response
            return [{"role": "assistant", "content": logged.removeprefix(_ROLE_LABEL)}]
        case dict():
            return _find_replies_in_object(logged, is_model=is_model)
    return None


def _find_replies_in_object(logged: JsonObject, *, is_model: bool) -> list[Any] | None:
    if "role" in logged and _is_message(logged):
        return [logged]
    if logged.get("type") == "ai" or "lc" in logged:
        return [logged]
    if (replies := extract_replies(logged)) and all(map(_has_known_shape, replies)):
        return replies
    if is_call(logged):
        return [{"role": "assistant", "content": None, "tool_calls": [logged]}]
    if wrapped := _find_replies(as_object(logged.get("response")), is_model=True):
        return wrapped
    if any(as_list(logged.get(key)) for key in _CALL_LIST_KEYS):
        return [{"role": "assistant", **logged}]
    if is_model and len(logged) > 1 and not _is_envelope(logged):
        return None
    if isinstance(logged.get("content"), str) or isinstance(logged.get("tool_calls"), list):
        return [{"role": "assistant", **logged}]
    inner = first_present(logged, *_ANSWER_KEYS)
    if inner is None or (is_model and "answer" in logged):
        return None
    return _unwrap(inner, is_model=is_model)


def _unwrap(inner: object, *, is_model: bool) -> list[Any]:
    replies = _find_replies(inner, is_model=is_model)
    if replies is None:
        return [{"role": "assistant", "content": as_text(inner)}]
    return replies


def _is_envelope(logged: JsonObject) -> bool:
    keys = [key for key in _ENVELOPE_KEYS if key in logged]
    return bool(keys) and keys not in (["reasoning"], ["model"])  # a model's answer may have either


def _is_message(logged: JsonObject) -> bool:
    """Return whether an object is a message or an item of a response, and not a model's answer with a `type` or `role`."""
    if "role" in logged:
        return str(logged["role"]).lower() in ROLES
    kind = str(logged.get("type"))
    if kind == "tool_call":  # LangChain's, unlike the Responses API's `function_call`, is no item
        return False
    has_parts = any(isinstance(part, dict) for part in as_list(logged.get("parts")))
    return has_parts or kind in _ITEM_TYPES or kind.endswith(("_call", "_call_output"))


def _has_known_shape(reply: object) -> bool:
    """Return whether what was found under `output` or `content` is a reply, and not a list in a model's answer."""
    if not isinstance(reply, dict):
        return False
    content = reply.get("content")
    if isinstance(content, list) and not all(isinstance(part, dict) for part in content):
        return False
    return _is_message(reply)
