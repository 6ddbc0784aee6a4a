"""Turns the messages that any external source finds into a transcript, or into an entry in a list of sessions."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from migrator.core.errors import UnreadableError
from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.sessions import SessionInfo, Transcript, check_session_id, hash_user_text
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages
from migrator.text import clip, printable

WITHDRAWN_TURNS = "withdrawn_turns"
"""The key in a transcript's record for a hash of the user's text in each turn that the app has taken back."""


def decode_or_refuse(raw_messages: Iterable[object]) -> list[Message]:
    """Decode messages in any vendor's format. Raises UnreadableError."""
    try:
        return decode_messages(raw_messages)
    except ValueError as error:
        raise UnreadableError(str(error)) from None


def decode_transcript(
    session_id: str, raw_messages: Iterable[object], revision: str, record: JsonObject
) -> Transcript:
    """Decode a session's messages, in any vendor's format. Raises UnreadableError."""
    return Transcript(session_id, History.of(decode_or_refuse(raw_messages)), revision, record=record)


def withdrawn_turns(raw_messages: Iterable[object]) -> JsonObject:
    """Return the part of a record that notes turns which the source has, but which the app has taken back.

    A rewind or a new branch does that. Such a turn is not in the history, and was not lost either.
    """
    messages = decode_or_refuse(raw_messages)
    openings = [hash_user_text(message.text) for message in messages if message.role == "user"]
    if not openings:
        return {}
    return {WITHDRAWN_TURNS: openings}


def is_valid_id(session_id: str) -> bool:
    with suppress(ValueError):
        return bool(check_session_id(session_id))
    return False


async def describe_session(
    session_id: str, active_at: float, read: Callable[[], Awaitable[Transcript | None]]
) -> SessionInfo | None:
    """Describe a session for a list, or return None if it is gone.

    If it cannot be read, the entry says why, so that the rest are still listed.
    """
    try:
        check_session_id(session_id)
    except ValueError as error:
        shown_id = clip(printable(session_id), 200) or "(blank)"
        return SessionInfo(shown_id, 0, False, active_at, problem=str(error))
    try:
        transcript = await read()
    except UnreadableError as error:
        return SessionInfo(session_id, 0, False, active_at, problem=str(error))
    if transcript is None:
        return None
    return transcript.to_session_info(active_at)
