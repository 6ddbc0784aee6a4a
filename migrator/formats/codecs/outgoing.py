"""Prepares a history for sending, in the ways that every API needs. The stored history is never changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from migrator.core.history import History, ToolUse
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object, first_present

_SAFE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


@dataclass(frozen=True, slots=True)
class Dialect:
    """The choices on which servers of the same API differ, as one server needs them."""

    merges_system_messages: bool = False
    """Whether a system message after the prompt has to be sent as part of a user message."""
    takes_schemas: bool = True
    """Whether the server accepts a JSON schema for its reply."""
    token_limit: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """The name of the setting that limits output tokens."""
    needs_call_signatures: bool = False
    """Whether every tool call needs a thought signature, as Gemini requires."""
    caches: bool = False
    """Whether to mark the prompt and history for Anthropic's cache."""


@dataclass(frozen=True, slots=True)
class OutgoingMessage:
    """A message to send, with the results of its tool calls."""

    message: Message
    answered_calls: Sequence[tuple[str, ToolUse, Message]]
    """For each call that has a result: the id to send, the call and the result."""
    in_last_turn: bool
    """In a replay, only the last turn was written under the instructions that are being sent."""


def prepare_history(messages: Sequence[Message]) -> Iterator[OutgoingMessage]:
    """Yield the messages to send, each with the results of its calls.

    APIs reject a call without its result and a result without its call, so both are left out.
    """
    history = History.of(messages)
    calls_by_position: dict[int, list[tuple[str, ToolUse, Message]]] = {}
    taken: set[str] = set()
    for use in history.uses:
        if use.result:
            call_id = _unique_call_id(use.call.id, taken)
            calls_by_position.setdefault(use.position, []).append((call_id, use, use.result))
    last_turn_start = history.turns[-1].position if history.turns else len(messages)
    for position, message in enumerate(messages):
        answered_calls = calls_by_position.get(position, ())
        if message.role != "tool" and (answered_calls or message.text or not message.calls):
            yield OutgoingMessage(message, answered_calls, in_last_turn=position >= last_turn_start)


def _unique_call_id(recorded: str, taken: set[str]) -> str:
    """Return the recorded id, or a new one if it is taken or an API would refuse it. The id is added to `taken`."""
    candidate = recorded
    number = len(taken)
    while candidate in taken or not _SAFE_ID.fullmatch(candidate):
        candidate = f"call_{number}"
        number += 1
    taken.add(candidate)
    return candidate


def raw_tool_call(message: Message, use: ToolUse) -> JsonObject:
    """Return a call as the message stores it, with its vendor's own fields."""
    for raw, call in zip(message.raw.get("tool_calls") or (), message.calls, strict=False):
        if call is use.call:
            return dict(raw)
    return {}


def system_note_text(message: Message) -> str:
    """Word a system message so that it can be sent as part of a user message."""
    return f"[System note] {message.text}"


def image_url(part: JsonObject) -> str | None:
    """Return the URL of the image in any vendor's part, or None. An inline image gives a `data:` URL."""
    if part["type"] in ("image_url", "input_image"):
        url = part.get("image_url")
        if isinstance(url, dict):
            url = url.get("url")
    else:
        source = as_object(first_present(part, "source", "inline_data", "inlineData")) or part
        media_type = str(first_present(source, "media_type", "mime_type", "mimeType") or "")
        if part["type"] != "image" and not media_type.startswith("image/"):
            return None
        data = first_present(source, "data", "base64", "content")
        if isinstance(data, str):
            return f"data:{media_type};base64,{data}"
        url = first_present(source, "url", "uri")
    return url if isinstance(url, str) else None


def token_count(usage: object, key: str) -> int:
    """Read a count of tokens from an object. Anything but a positive whole number counts as 0."""
    count = as_object(usage).get(key)
    if type(count) is int and count > 0:
        return count
    return 0
