"""The sessions of the OpenAI Agents SDK, in SQLite or PostgreSQL."""

from collections.abc import Sequence
from dataclasses import replace

from migrator.config.settings import TargetConfig
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import fields, seconds_of
from migrator.sources.database import Database, Statement, among, quoted
from migrator.sources.table_source import Stored, TableSource, json_in
from migrator.sources.transcripts import transcript_of

_LACKS = "the approval that it waits on is in a RunState that the app keeps, and a snapshot lacks that"


class AgentsSource(TableSource):
    def __init__(self, database: Database, settings: TargetConfig) -> None:
        super().__init__(database)
        self._settings = settings
        self._sessions_table, self._messages_table = (
            quoted(settings.sessions_table),
            quoted(settings.messages_table),
        )

    async def _check_schema(self) -> None:
        layout, settings = "the OpenAI Agents SDK", self._settings
        await self._require(layout, settings.sessions_table, "session_id", "updated_at")
        await self._require(layout, settings.messages_table, "id", "session_id", "message_data")

    async def _sessions(self) -> dict[str, float]:
        rows = await self._db.rows(f"SELECT session_id, updated_at FROM {self._sessions_table}")
        return {str(row["session_id"]): seconds_of(row["updated_at"]) for row in rows}

    async def _stored(self, session_ids: Sequence[str]) -> Stored:
        ids, values = among(session_ids)
        query = f"""SELECT s.session_id, m.message_data FROM {self._sessions_table} s
            LEFT JOIN {self._messages_table} m ON m.session_id = s.session_id
            WHERE s.session_id IN {ids} ORDER BY m.id"""
        stored: Stored = {}
        for row in await self._db.rows(query, **values):
            items = stored.setdefault(row["session_id"], {"items": []})["items"]
            items += [] if row["message_data"] is None else [row["message_data"]]
        return stored

    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript:
        items = [json_in(item, row) for row, item in enumerate(stored["items"], 1)]
        transcript = transcript_of(session_id, items, revision, stored)
        asks_approval = bool(items) and fields(items[-1]).get("type") == "mcp_approval_request"
        if asks_approval or transcript.waiting:
            return replace(
                transcript, interrupted=asks_approval, record={**transcript.record, "lacks": _LACKS}
            )
        return transcript

    def why_not_restore(self, transcript: Transcript) -> str | None:
        return None

    async def restore(self, transcript: Transcript, new_id: str) -> None:
        add = f"INSERT INTO {self._messages_table} (session_id, message_data) VALUES (:id, :item)"
        session: Statement = f"INSERT INTO {self._sessions_table} (session_id) VALUES (:id)", {"id": new_id}
        await self._db.write(
            [session, *((add, {"id": new_id, "item": item}) for item in transcript.record["items"])]
        )
