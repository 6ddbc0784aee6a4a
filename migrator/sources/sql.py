"""An app's own tables, read by two queries from the config."""

from collections.abc import Iterator, Sequence

from migrator.config.settings import TargetConfig
from migrator.core.errors import InputError, UnreadableError
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import items, seconds_of
from migrator.sources.database import Database
from migrator.sources.table_source import Stored, TableSource, json_in
from migrator.sources.transcripts import transcript_of

_READ_ONLY = "the sql source only has queries that read"


class SqlSource(TableSource):
    def __init__(self, database: Database, settings: TargetConfig) -> None:
        super().__init__(database)
        self._settings = settings
        self._listed: dict[str, float] = {}

    async def _check_schema(self) -> None:
        """The queries are the schema, and the database refuses one that does not fit."""

    async def _sessions(self) -> dict[str, float]:
        rows = await self._db.rows(self._settings.sessions_query)
        self._listed = {str(next(iter(row.values()))): seconds_of(row.get("active_at")) for row in rows}
        return self._listed

    async def _stored(self, session_ids: Sequence[str]) -> Stored:
        stored: Stored = {}
        for session_id in session_ids:
            try:
                held: JsonObject = {
                    "rows": await self._db.rows(self._settings.messages_query, session_id=session_id)
                }
            except UnreadableError as error:
                held = {"problem": str(error)}
            # Only the listing tells an empty or spoiled session from none, or from an id of the wrong type.
            if held.get("rows") or session_id in (
                self._listed if len(session_ids) > 1 else await self._sessions()
            ):
                stored[session_id] = held
        return stored

    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript:
        if "problem" in stored:
            raise UnreadableError(stored["problem"])
        messages = [
            message for number, row in enumerate(stored["rows"], 1) for message in _messages(row, number)
        ]
        return transcript_of(session_id, messages, revision, stored)

    def why_not_restore(self, transcript: Transcript) -> str | None:
        return _READ_ONLY

    async def restore(self, transcript: Transcript, new_id: str) -> None:
        raise InputError(f"A session cannot be restored: {_READ_ONLY}.")


def _messages(row: JsonObject, number: int) -> Iterator[object]:
    """A row is a message's columns, or holds JSON: one message in any vendor's shape, or a list of them."""
    if "role" in row:
        message = {column: value for column, value in row.items() if value is not None}
        yield message | (
            {"tool_calls": items(json_in(row["tool_calls"], number))} if row.get("tool_calls") else {}
        )
    elif "message" in row or len(row) == 1:
        held = json_in(row.get("message", next(iter(row.values()))), number)
        yield from held if isinstance(held, list) else [held]
    else:
        raise UnreadableError("`messages_query` must give a `message` column, or `role` and `content`")
