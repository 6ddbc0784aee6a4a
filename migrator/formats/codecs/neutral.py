"""Builds messages in the neutral form, which is OpenAI's chat shape with other vendors' parts and fields kept."""

from collections.abc import Iterable, Sequence
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_text

_ROLES = {"human": "user", "ai": "assistant", "gpt": "assistant", "model": "assistant", "bot": "assistant"}


def role_of(name: object) -> str:
    spelled = str(name).strip().lower()
    return _ROLES.get(spelled, spelled)


def text_part(text: object, **vendor: Any) -> JsonObject:
    return {**vendor, "type": "text", "text": as_text(text)}


def call(call_id: object, name: object, arguments: object, vendor: JsonObject | None = None) -> JsonObject:
    function = {"name": name, "arguments": as_text(arguments) or "{}"}
    return {**(vendor or {}), "id": as_text(call_id), "type": "function", "function": function}


def result(call_id: object, output: object, vendor: JsonObject | None = None) -> JsonObject:
    typed = isinstance(output, list) and output and all(isinstance(p, dict) and "type" in p for p in output)
    content = output if typed else as_text(output)
    return {**(vendor or {}), "role": "tool", "tool_call_id": as_text(call_id), "content": content}


def parts_of(content: Any) -> list[Any]:
    if isinstance(content, list):
        return [text_part(part) if isinstance(part, str) else part for part in content]
    return [text_part(content)] if content else []


def content_of(parts: list[Any]) -> object:
    """Plain text where that is all there is."""
    match parts:
        case [{"type": "text", "text": str(text), **rest}] if not rest:
            return text
    return parts or None


def assemble(role: object, pieces: Iterable[JsonObject], vendor: JsonObject) -> list[JsonObject]:
    """The messages of a vendor that keeps calls and results among the parts.

    `pieces` are parts, and what `call` and `result` made. A user message that holds only results is no turn.
    """
    parts: list[JsonObject] = []
    calls: list[JsonObject] = []
    results: list[JsonObject] = []
    for piece in pieces:
        (results if piece.get("role") == "tool" else calls if "function" in piece else parts).append(piece)
    if results and not (parts or calls):
        return [vendor | one for one in results]
    message = {**vendor, "role": role_of(role), "content": content_of(parts)}
    if calls:
        return [{**message, "role": "assistant", "tool_calls": calls}, *results]
    return [*results, message]


def one_reply(messages: Sequence[JsonObject]) -> JsonObject:
    """Of what some formats list apart: reasoning, text, and each of several calls."""
    if len(messages) == 1:
        return messages[0]
    whole = {key: value for message in messages for key, value in message.items()}
    whole["content"] = content_of([part for m in messages for part in parts_of(m.get("content"))])
    if calls := [one for message in messages for one in message.get("tool_calls") or ()]:
        whole["tool_calls"] = calls
    return whole
