"""Reads the sessions of Google's Agent Development Kit (ADK), from either of its SQLite layouts or PostgreSQL."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from migrator.core.compactions import Compaction
from migrator.core.errors import InputError, SchemaError, UnreadableError
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject, to_json
from migrator.formats.codecs.adk import EventContents, join_session_id, read_events, split_session_id
from migrator.formats.lenient_json import as_object, to_epoch_seconds
from migrator.sources.database import Database, Statement, quoted
from migrator.sources.table_source import RowsBySession, TableSource, parse_cell, require_columns
from migrator.sources.transcripts import decode_or_refuse, decode_transcript, withdrawn_turns

_SESSION_COLUMNS = ("app_name", "user_id", "id", "state", "create_time", "update_time")
_EVENT_COLUMNS = ("id", "app_name", "user_id", "session_id", "invocation_id", "timestamp", "event_data")


class AdkSource(TableSource):
    """Reads and restores ADK sessions. If `app` is given, it sees only that app's."""

    def __init__(self, database: Database, app: str | None) -> None:
        super().__init__(database)
        self._app = app
        self._tie_breaker = "id"

    async def _check_schema(self) -> None:
        await require_columns(self._db, "Google ADK", "sessions", *_SESSION_COLUMNS)
        has_metadata = bool(await self._db.columns("adk_internal_metadata"))
        version = await self._schema_version(has_metadata)
        if version != "1":
            hint = "Convert it with `adk migrate session`." if version == "0" else "Upgrade migrator."
            raise SchemaError(
                f"{self._db.where} has ADK's schema v{version}, and only v1 can be read.", hint=hint
            )
        await require_columns(self._db, "Google ADK", "events", *_EVENT_COLUMNS)
        # Each of ADK's two session services has its own order for events of the same instant.
        if not has_metadata and await self._db.columns("sqlite_master"):
            self._tie_breaker = "rowid"
        else:
            self._tie_breaker = "id"

    async def _schema_version(self, has_metadata: bool) -> str:
        """Return the version that the database states, or else the one that its columns imply."""
        if has_metadata:
            rows = await self._db.rows("SELECT value FROM adk_internal_metadata WHERE key = 'schema_version'")
            if rows:
                return str(rows[0]["value"])
        if "actions" in await self._db.columns("events"):
            return "0"
        return "1"

    async def _list_sessions(self) -> dict[str, float]:
        rows = await self._db.rows("SELECT app_name, user_id, id, update_time FROM sessions")
        return {
            join_session_id(row["app_name"], row["user_id"], row["id"]): to_epoch_seconds(row["update_time"])
            for row in rows
            if self._app in (None, row["app_name"])
        }

    async def _read_rows(self, session_ids: Sequence[str]) -> RowsBySession:
        owned = "app_name = :app AND user_id = :user"
        session_query = f"SELECT * FROM sessions WHERE {owned} AND id = :id"
        order = f"timestamp, {self._tie_breaker}"
        events_query = f"SELECT * FROM events WHERE {owned} AND session_id = :id ORDER BY {order}"
        stored: RowsBySession = {}
        for session_id in session_ids:
            key = split_session_id(session_id)
            if not key or self._app not in (None, key[0]):
                continue
            values = dict(zip(("app", "user", "id"), key, strict=True))
            for session in await self._db.rows(session_query, **values):
                events = await self._db.rows(events_query, **values)
                stored[session_id] = {"session": session, "events": events}
        return stored

    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript:
        events = [parse_cell(event["event_data"], row) for row, event in enumerate(stored["events"], 1)]
        if not all(isinstance(event, dict) for event in events):
            raise UnreadableError("one of its events is not a JSON object")
        try:
            found = read_events(list(map(as_object, events)))
        except ValueError as error:
            raise UnreadableError(str(error)) from None
        record = stored | withdrawn_turns(found.rewound)
        transcript = decode_transcript(session_id, found.contents, revision, record)
        return replace(transcript, interrupted=found.interrupted, compactions=tuple(_compactions(found)))

    def why_not_restore(self, transcript: Transcript) -> str | None:
        if transcript.interrupted:
            return "it waits on a confirmation, which two sessions could then each give"
        return None

    async def restore(self, transcript: Transcript, new_id: str) -> None:
        session = transcript.record["session"]
        key = split_session_id(new_id)
        if not key or key[:2] != (session["app_name"], session["user_id"]):
            example = join_session_id(session["app_name"], session["user_id"], "NAME")
            raise InputError(f"A restored session stays with its app and user, so its id is like {example}.")
        statements = [_insert("sessions", {**session, "id": key[2]})]
        for event in transcript.record["events"]:
            statements.append(_insert("events", {**event, "session_id": key[2]}))
        await self._db.write(statements)


def _compactions(found: EventContents) -> Iterator[Compaction]:
    """Yield the session's compactions with positions among its messages, of which one content may give several."""
    if not found.compacted:
        return
    sizes = (len(decode_or_refuse([content])) for content in found.contents)
    position_of = list(accumulate(sizes, initial=0))
    for covered in found.compacted:
        summary = decode_or_refuse([covered.summary])[0]
        yield Compaction(
            summary, position_of[covered.start], position_of[covered.end], position_of[covered.position]
        )


def _insert(table: str, row: JsonObject) -> Statement:
    values = {}
    for number, value in enumerate(row.values()):
        values[f"v{number}"] = to_json(value) if isinstance(value, dict) else value
    columns = ", ".join(map(quoted, row))
    placeholders = ", ".join(f":{name}" for name in values)
    return f"INSERT INTO {table} ({columns}) VALUES ({placeholders})", values
