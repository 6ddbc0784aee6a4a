"""Reads the sessions of the OpenAI Agents SDK, from SQLite or PostgreSQL."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from migrator.config.target_config import TargetConfig
from migrator.core.errors import UnreadableError
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object, to_epoch_seconds
from migrator.sources.database import Database, Statement, in_list, quoted
from migrator.sources.session_branches import (
    add_to_main_branch,
    has_branch_table,
    items_of_other_branches,
    read_branched_rows,
)
from migrator.sources.table_source import RowsBySession, TableSource, parse_cell, require_columns
from migrator.sources.transcripts import decode_transcript, withdrawn_turns

_MISSING_APPROVAL = (
    "the approval that it waits on is in a RunState that the app keeps, and a snapshot lacks that"
)


class OpenAIAgentsSource(TableSource):
    """Reads and restores the sessions in the SDK's two tables."""

    def __init__(self, database: Database, settings: TargetConfig) -> None:
        super().__init__(database)
        self._settings = settings
        self._sessions_table = quoted(settings.sessions_table)
        self._messages_table = quoted(settings.messages_table)
        self._has_branches = False

    async def _check_schema(self) -> None:
        framework = "the OpenAI Agents SDK"
        settings = self._settings
        await require_columns(self._db, framework, settings.sessions_table, "session_id", "updated_at")
        await require_columns(
            self._db, framework, settings.messages_table, "id", "session_id", "message_data"
        )
        self._has_branches = await has_branch_table(self._db, settings.messages_table)

    async def _list_sessions(self) -> dict[str, float]:
        rows = await self._db.rows(f"SELECT session_id, updated_at FROM {self._sessions_table}")
        return {str(row["session_id"]): to_epoch_seconds(row["updated_at"]) for row in rows}

    async def _read_rows(self, session_ids: Sequence[str]) -> RowsBySession:
        if self._has_branches:
            return await read_branched_rows(self._db, self._sessions_table, self._messages_table, session_ids)
        placeholders, values = in_list(session_ids)
        query = f"""SELECT s.session_id, m.message_data FROM {self._sessions_table} s
            LEFT JOIN {self._messages_table} m ON m.session_id = s.session_id
            WHERE s.session_id IN {placeholders} ORDER BY m.id"""
        stored: RowsBySession = {}
        for row in await self._db.rows(query, **values):
            items = stored.setdefault(row["session_id"], {"items": []})["items"]
            if row["message_data"] is not None:
                items.append(row["message_data"])
        return stored

    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript:
        if "problem" in stored:
            raise UnreadableError(stored["problem"])
        items = _parse_items(stored["items"])
        record = stored | withdrawn_turns(_parse_items(items_of_other_branches(stored)))
        transcript = decode_transcript(session_id, items, revision, record)
        asks_approval = bool(items) and as_object(items[-1]).get("type") == "mcp_approval_request"
        if asks_approval or transcript.waiting:
            return replace(
                transcript,
                interrupted=asks_approval,
                record={**transcript.record, "lacks": _MISSING_APPROVAL},
            )
        return transcript

    def why_not_restore(self, transcript: Transcript) -> str | None:
        return None

    async def restore(self, transcript: Transcript, new_id: str) -> None:
        add_session = f"INSERT INTO {self._sessions_table} (session_id) VALUES (:id)"
        add_item = f"INSERT INTO {self._messages_table} (session_id, message_data) VALUES (:id, :item)"
        statements: list[Statement] = [(add_session, {"id": new_id})]
        for item, place in zip_longest(transcript.record["items"], transcript.record.get("structure", ())):
            statements.append((add_item, {"id": new_id, "item": item}))
            if place:
                statements.append(add_to_main_branch(self._messages_table, new_id, place))
        await self._db.write(statements)


def _parse_items(cells: list[object]) -> list[object]:
    return [parse_cell(cell, row) for row, cell in enumerate(cells, 1)]
