"""Reads sessions from an app's own tables, with two queries that the config gives."""

from collections.abc import Sequence

from migrator.config.target_config import TargetConfig
from migrator.core.errors import UnreadableError
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_list, to_epoch_seconds
from migrator.sources.database import Database
from migrator.sources.read_only import ReadOnlySource
from migrator.sources.table_source import RowsBySession, TableSource, parse_cell
from migrator.sources.transcripts import decode_transcript


class SqlSource(ReadOnlySource, TableSource):
    """Reads sessions with the target's `sessions_query` and `messages_query`. It cannot restore one."""

    read_only_because = "the sql source only has queries that read"

    def __init__(self, database: Database, settings: TargetConfig) -> None:
        super().__init__(database)
        self._settings = settings
        self._listed: dict[str, float] = {}

    async def _check_schema(self) -> None:
        """Check nothing in advance, since the database refuses a query that does not fit its tables."""

    async def _list_sessions(self) -> dict[str, float]:
        rows = await self._db.rows(self._settings.sessions_query)
        self._listed = {str(_first_cell(row)): to_epoch_seconds(row.get("active_at")) for row in rows}
        return self._listed

    async def _read_rows(self, session_ids: Sequence[str]) -> RowsBySession:
        stored: RowsBySession = {}
        for session_id in session_ids:
            found = await self._query_messages(session_id)
            # With no rows, only the list of sessions tells an empty or unreadable session from a missing one, or
            # from an id of the wrong type. A page was listed just now, but a single read needs a fresh list.
            if not found.get("rows") and len(session_ids) == 1:
                await self._list_sessions()
            if found.get("rows") or session_id in self._listed:
                stored[session_id] = found
        return stored

    async def _query_messages(self, session_id: str) -> JsonObject:
        try:
            return {"rows": await self._db.rows(self._settings.messages_query, session_id=session_id)}
        except UnreadableError as error:
            return {"problem": str(error)}

    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript:
        if "problem" in stored:
            raise UnreadableError(stored["problem"])
        messages: list[object] = []
        for number, row in enumerate(stored["rows"], 1):
            messages += _messages_in(row, number)
        return decode_transcript(session_id, messages, revision, stored)


def _first_cell(row: JsonObject) -> object:
    return next(iter(row.values()))


def _messages_in(row: JsonObject, number: int) -> list[object]:
    """Return the messages in one row.

    A row has either a message's fields as columns, or JSON: one message in any vendor's format, or a list of them.
    """
    if "role" in row:
        message = {column: value for column, value in row.items() if value is not None}
        if row.get("tool_calls"):
            message["tool_calls"] = as_list(parse_cell(row["tool_calls"], number))
        return [message]
    if "message" not in row and len(row) != 1:
        raise UnreadableError("`messages_query` must give a `message` column, or `role` and `content`")
    parsed = parse_cell(row.get("message", _first_cell(row)), number)
    if isinstance(parsed, list):
        return parsed
    return [parsed]
