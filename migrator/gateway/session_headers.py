"""Reads what a request's headers say about its session."""

import json
from urllib.parse import unquote

from migrator.core.sessions import check_session_id
from migrator.gateway.relay import Headers, header
from migrator.hooks.signals import Warn, read_attributes

# The header that an operator set comes first. None of these names a user, whose conversations would then be mixed.
_OWN_HEADER = b"x-session-id"
_SESSION_HEADERS = (
    *(_OWN_HEADER, b"x-openwebui-chat-id", b"x-librechat-conversation-id"),
    *(b"x-thread-id", b"x-claude-code-session-id"),
)
_NO_VALUE = ("", "null", "none", "undefined")
_NO_ID_YET = ("new", "local", "00000000-0000-0000-0000-000000000000")
"""What chat apps call a conversation that has not been saved. Many users would share it."""


def read_session_id(headers: Headers, in_body: str) -> str | None:
    """Returns the session that a request names, or None if it names none that can be trusted.

    The first header that is there decides, even if it is of no use: a later one might name another thing.
    """
    given = {in_body}
    names = {name for name, _ in headers}
    if first := next((name for name in _SESSION_HEADERS if name in names), None):
        given = {header([one], first).strip() for one in headers if one[0] == first}
    session_id = given.pop()
    if given or _is_placeholder(session_id):
        return None
    if first != _OWN_HEADER and session_id in _NO_ID_YET:
        return None
    try:
        return check_session_id(session_id)
    except ValueError:
        return None


def is_marked_side_call(headers: Headers) -> bool:
    """Whether the app says that the request is a task of its own, such as writing a title."""
    return not _is_placeholder(header(headers, b"x-session-task").strip())


def is_marked_retry(headers: Headers) -> bool:
    """Whether the request says that it has been sent before, as those of the official SDKs do."""
    return header(headers, b"x-stainless-retry-count") not in ("", "0")


def read_session_attributes(headers: Headers, warn: Warn) -> dict[str, str]:
    """Reads `x-session-attributes`: a JSON object, or percent-encoded `name=value` pairs between commas."""
    text = header(headers, b"x-session-attributes").strip()
    try:
        given = json.loads(text) if text.startswith("{") else _read_pairs(text)
    except (ValueError, RecursionError):
        warn(
            "`x-session-attributes` is dropped: it must be a JSON object, or `name=value` pairs between commas."
        )
        return {}
    return read_attributes(given, warn)


def _read_pairs(text: str) -> dict[str, str]:
    pairs = (pair.split("=", 1) for pair in text.split(",") if pair.strip())
    return {name.strip(): unquote(value.strip()) for name, value in pairs}


def _is_placeholder(value: str) -> bool:
    return value.lower() in _NO_VALUE or "{{" in value
