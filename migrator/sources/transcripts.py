"""Turns the messages that any external source finds into a transcript, or into an entry in a list of sessions."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from migrator.core.errors import UnreadableError
from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.sessions import SessionInfo, Transcript, check_session_id
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages
from migrator.text import clip, printable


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
    messages = decode_or_refuse(raw_messages)
    if messages and messages[0].role == "system":
        record = {**record, "stored_prompt": messages.pop(0).text}
    return Transcript(session_id, History.of(messages), revision, record=record)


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
    return transcript and transcript.to_session_info(active_at)
