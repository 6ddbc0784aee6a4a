"""A history as any API will take it. The stored history is never changed: this is done on the way out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from migrator.core.history import History, ToolUse
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import fields, first

_SAFE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


@dataclass(frozen=True, slots=True)
class Dialect:
    """What one server wants, where servers of the same API differ."""

    merges_notes: bool = False
    """Whether a system message after the prompt has to be sent as part of a user message."""
    takes_schemas: bool = True
    token_limit: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    signs_calls: bool = False
    caches: bool = False


@dataclass(frozen=True, slots=True)
class Outgoing:
    message: Message
    uses: Sequence[tuple[str, ToolUse, Message]]
    """Its answered calls, each with the id to send and its result."""
    current: bool
    """Whether it is in the last turn. In a replay, only that was written under the instructions being sent."""


def outgoing(messages: Sequence[Message]) -> Iterator[Outgoing]:
    """APIs reject a call without its result and a result without its call, so neither is given."""
    history = History.of(messages)
    answered: dict[int, list[tuple[str, ToolUse, Message]]] = {}
    taken: set[str] = set()
    for use in history.uses:
        if use.result:
            answered.setdefault(use.position, []).append((_outgoing_id(use.call.id, taken), use, use.result))
    since = history.turns[-1].position if history.turns else len(messages)
    for position, message in enumerate(messages):
        uses = answered.get(position, ())
        if message.role != "tool" and (uses or message.text or not message.calls):
            yield Outgoing(message, uses, position >= since)


def _outgoing_id(recorded: str, taken: set[str]) -> str:
    candidate, number = recorded, len(taken)
    while candidate in taken or not _SAFE_ID.fullmatch(candidate):
        candidate, number = f"call_{number}", number + 1
    taken.add(candidate)
    return candidate


def raw_call(message: Message, use: ToolUse) -> JsonObject:
    """With its vendor's own fields."""
    listed = message.raw.get("tool_calls") or ()
    return next((raw for raw, call in zip(listed, message.calls, strict=False) if call is use.call), {})


def note_text(message: Message) -> str:
    return f"[System note] {message.text}"


def image_url(part: JsonObject) -> str | None:
    """Of an image in any vendor's part; a `data:` URL if it is inline."""
    if part["type"] in ("image_url", "input_image"):
        url = part.get("image_url")
        url = url.get("url") if isinstance(url, dict) else url
        return url if isinstance(url, str) else None
    source = fields(first(part, "source", "inline_data", "inlineData")) or part
    kind = str(first(source, "media_type", "mime_type", "mimeType") or "")
    if part["type"] != "image" and not kind.startswith("image/"):
        return None
    if isinstance(data := first(source, "data", "base64", "content"), str):
        return f"data:{kind};base64,{data}"
    return url if isinstance(url := first(source, "url", "uri"), str) else None


def token_count(usage: object, key: str) -> int:
    return count if type(count := fields(usage).get(key)) is int and count > 0 else 0
