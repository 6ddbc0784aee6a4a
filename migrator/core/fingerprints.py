"""Identifies a message by what it says, so that it is recognised when a client sends it back.

These hashes are stored, so the way in which they are made must not change.
"""

import hashlib
import json
import string
from collections.abc import Sequence
from itertools import takewhile

from migrator.core.messages import TEXT_PARTS, Message, ToolCall
from migrator.core.values import JsonObject, digest_of, sha256

HASH_LENGTH = 12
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


def hash_each(messages: Sequence[Message]) -> tuple[str, ...]:
    """Returns a short hash of each message. A result's includes its call's id, since many results say the same."""
    return tuple(sha256(fingerprint(message) + message.call_id)[:HASH_LENGTH] for message in messages)


def hash_unanswered(transcript: Sequence[Message]) -> tuple[str, ...]:
    """Returns the hashes of the user's messages, or of the tool results, on which a transcript ends."""
    if not transcript or transcript[-1].role not in ("user", "tool"):
        return ()
    last_role = transcript[-1].role
    backwards = list(takewhile(lambda message: message.role == last_role, reversed(transcript)))
    return hash_each(backwards[::-1])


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
    parts = [part for part in content if part["type"] not in TEXT_PARTS]
    return [{key: value for key, value in part.items() if key != "cache_control"} for part in parts]
