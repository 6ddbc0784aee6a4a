"""What every outside source does with the messages that it finds."""

from collections.abc import Callable, Iterable

from migrator.core.errors import UnreadableError
from migrator.core.history import History
from migrator.core.sessions import SessionInfo, Transcript, check_session_id
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages
from migrator.text import clip, printable


def transcript_of(session_id: str, listed: Iterable[object], revision: str, record: JsonObject) -> Transcript:
    """A leading system message is the app's copy of a prompt. Left in, it would follow the session into a replay."""
    try:
        messages = decode_messages(listed)
    except ValueError as error:
        raise UnreadableError(str(error)) from None
    if messages and messages[0].role == "system":
        record = {**record, "stored_prompt": messages.pop(0).text}
    return Transcript(session_id, History.of(messages), revision, record=record)


def listing_of(session_id: str, active_at: float, read: Callable[[], Transcript]) -> SessionInfo:
    """One session that cannot be read is listed as such, and does not stop the rest."""
    try:
        check_session_id(session_id)
    except ValueError as error:
        return SessionInfo(
            clip(printable(session_id), 200) or "(blank)", 0, False, active_at, problem=str(error)
        )
    try:
        return read().listing(active_at)
    except UnreadableError as error:
        return SessionInfo(session_id, 0, False, active_at, problem=str(error))
