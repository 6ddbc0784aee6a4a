"""The sessions of Google's Agent Development Kit, in either SQLite layout or in PostgreSQL."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from migrator.core.errors import InputError, SchemaError, UnreadableError
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject, to_json
from migrator.formats.codecs.adk import contents_of, session_id_of, session_key_of
from migrator.formats.lenient_json import fields, seconds_of
from migrator.sources.database import Database, Statement, quoted
from migrator.sources.table_source import Stored, TableSource, json_in
from migrator.sources.transcripts import transcript_of

_SESSION = ("app_name", "user_id", "id", "state", "create_time", "update_time")
_EVENT = ("id", "app_name", "user_id", "session_id", "invocation_id", "timestamp", "event_data")


class AdkSource(TableSource):
    def __init__(self, database: Database, app: str | None) -> None:
        super().__init__(database)
        self._app = app
        self._order = "id"

    async def _check_schema(self) -> None:
        await self._require("Google ADK", "sessions", *_SESSION)
        versioned = bool(await self._db.columns("adk_internal_metadata"))
        query = "SELECT value FROM adk_internal_metadata WHERE key = 'schema_version'"
        stated = [str(row["value"]) for row in await self._db.rows(query)] if versioned else []
        version = stated[0] if stated else "0" if "actions" in await self._db.columns("events") else "1"
        if version != "1":
            hint = "Convert it with `adk migrate session`." if version == "0" else "Upgrade migrator."
            raise SchemaError(
                f"{self._db.where} has ADK's schema v{version}, and only v1 can be read.", hint=hint
            )
        await self._require("Google ADK", "events", *_EVENT)
        # Between events of the same instant, as each of ADK's two services orders them.
        self._order = "rowid" if not versioned and await self._db.columns("sqlite_master") else "id"

    async def _sessions(self) -> dict[str, float]:
        rows = await self._db.rows("SELECT app_name, user_id, id, update_time FROM sessions")
        return {
            session_id_of(row["app_name"], row["user_id"], row["id"]): seconds_of(row["update_time"])
            for row in rows
            if self._app in (None, row["app_name"])
        }

    async def _stored(self, session_ids: Sequence[str]) -> Stored:
        stored: Stored = {}
        for session_id in session_ids:
            if not (key := session_key_of(session_id)) or self._app not in (None, key[0]):
                continue
            values, owned = (
                dict(zip(("app", "user", "id"), key, strict=True)),
                "app_name = :app AND user_id = :user",
            )
            for session in await self._db.rows(
                f"SELECT * FROM sessions WHERE {owned} AND id = :id", **values
            ):
                query = f"SELECT * FROM events WHERE {owned} AND session_id = :id ORDER BY timestamp, {self._order}"
                stored[session_id] = {"session": session, "events": await self._db.rows(query, **values)}
        return stored

    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript:
        events = [json_in(event["event_data"], row) for row, event in enumerate(stored["events"], 1)]
        if not all(isinstance(event, dict) for event in events):
            raise UnreadableError("one of its events is not a JSON object")
        contents, interrupted = contents_of(list(map(fields, events)))
        return replace(transcript_of(session_id, contents, revision, stored), interrupted=interrupted)

    def why_not_restore(self, transcript: Transcript) -> str | None:
        return (
            "it waits on a confirmation, which two sessions could then each give"
            if transcript.interrupted
            else None
        )

    async def restore(self, transcript: Transcript, new_id: str) -> None:
        session, key = transcript.record["session"], session_key_of(new_id)
        if not key or key[:2] != (session["app_name"], session["user_id"]):
            example = session_id_of(session["app_name"], session["user_id"], "NAME")
            raise InputError(f"A restored session stays with its app and user, so its id is like {example}.")

        def inserts() -> Iterator[Statement]:
            yield _insert("sessions", {**session, "id": key[2]})
            yield from (
                _insert("events", {**event, "session_id": key[2]}) for event in transcript.record["events"]
            )

        await self._db.write(list(inserts()))


def _insert(table: str, row: JsonObject) -> Statement:
    values = {
        f"v{n}": to_json(value) if isinstance(value, dict) else value for n, value in enumerate(row.values())
    }
    return f"INSERT INTO {table} ({', '.join(map(quoted, row))}) VALUES (:{', :'.join(values)})", values
