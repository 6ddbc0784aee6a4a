"""Builds messages in the neutral form, which is OpenAI's chat format with other vendors' parts and fields kept.

A `vendor` argument contains the fields that only that vendor has. They are copied into the result.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_text

_ROLES = {"human": "user", "ai": "assistant", "gpt": "assistant", "model": "assistant", "bot": "assistant"}


def normalize_role(name: object) -> str:
    """Convert any vendor's name for a role to OpenAI's."""
    spelled = str(name).strip().lower()
    return _ROLES.get(spelled, spelled)


def text_part(text: object, **vendor: Any) -> JsonObject:
    return {**vendor, "type": "text", "text": as_text(text)}


def tool_call(
    call_id: object, name: object, arguments: object, vendor: JsonObject | None = None
) -> JsonObject:
    """Build one entry of an assistant message's `tool_calls`."""
    function = {"name": name, "arguments": as_text(arguments) or "{}"}
    return {**(vendor or {}), "id": as_text(call_id), "type": "function", "function": function}


def tool_result(call_id: object, output: object, vendor: JsonObject | None = None) -> JsonObject:
    """Build a tool message. A list of typed parts is kept as it is, and any other output becomes text."""
    content = output if _is_list_of_parts(output) else as_text(output)
    return {**(vendor or {}), "role": "tool", "tool_call_id": as_text(call_id), "content": content}


def _is_list_of_parts(value: object) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(part, dict) and "type" in part for part in value)


def content_to_parts(content: Any) -> list[Any]:
    """Return a message's content as a list of parts, wrapping each plain string in a text part."""
    if isinstance(content, list):
        return [text_part(part) if isinstance(part, str) else part for part in content]
    if content:
        return [text_part(content)]
    return []


def parts_to_content(parts: list[Any]) -> object:
    """Return parts as a message's content: a string if they are one plain text part, and None if there are none."""
    match parts:
        case [{"type": "text", "text": str(text), **rest}] if not rest:
            return text
    return parts or None


def build_messages(role: object, pieces: Iterable[JsonObject], vendor: JsonObject) -> list[JsonObject]:
    """Build neutral messages from one message of a vendor that puts tool calls and results among its parts.

    Each of `pieces` is a content part, or was made by `tool_call` or `tool_result`. A user message that contains
    only results is not a turn, so it gives only tool messages.
    """
    parts: list[JsonObject] = []
    calls: list[JsonObject] = []
    results: list[JsonObject] = []
    for piece in pieces:
        if piece.get("role") == "tool":
            results.append(piece)
        elif "function" in piece:
            calls.append(piece)
        else:
            parts.append(piece)
    if results and not (parts or calls):
        return [vendor | result for result in results]
    message = {**vendor, "role": normalize_role(role), "content": parts_to_content(parts)}
    if calls:
        return [{**message, "role": "assistant", "tool_calls": calls}, *results]
    return [*results, message]


def merge_replies(messages: Sequence[JsonObject]) -> JsonObject:
    """Merge assistant messages into one, for formats that list reasoning, text and each tool call separately."""
    if len(messages) == 1:
        return messages[0]
    merged: JsonObject = {}
    parts: list[Any] = []
    calls: list[Any] = []
    for message in messages:
        merged |= message
        parts += content_to_parts(message.get("content"))
        calls += message.get("tool_calls") or ()
    merged["content"] = parts_to_content(parts)
    if calls:
        merged["tool_calls"] = calls
    return merged
