"""Identifies a message by what it says, so that it is recognised when a client sends it back."""

import hashlib
import json
import string

from migrator.core.messages import TEXT_PARTS, Message, ToolCall
from migrator.core.values import JsonObject, digest_of
from migrator.formats.lenient_json import without_keys

_WHITE_SPACE = string.whitespace.encode()


def fingerprint(message: Message) -> str:
    """Returns a hash that ignores what clients change in an echo.

    That is the form of `content`, white space, thinking, cache marks, call ids, and how arguments are serialised.
    """
    words = (message.text or message.refusal).encode().translate(None, _WHITE_SPACE)
    calls = [[call.name, _arguments(call)] for call in message.calls]
    others = [*calls, *_attachments(message)]
    head = f"{message.role} {digest_of(others) if others else ''} "
    return hashlib.sha256(head.encode() + words).hexdigest()


def _arguments(call: ToolCall) -> object:
    try:
        # JavaScript writes 2.0 back as 2.
        return json.loads(call.arguments.strip() or "{}", parse_int=float)
    except (ValueError, RecursionError):
        return call.arguments


def _attachments(message: Message) -> list[JsonObject]:
    content = message.raw.get("content")
    if message.role != "user" or not isinstance(content, list):
        return []
    return [without_keys(part, ("cache_control",)) for part in content if part["type"] not in TEXT_PARTS]
