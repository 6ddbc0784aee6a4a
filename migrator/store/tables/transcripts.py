"""Stores the transcripts of the built-in source.

Messages are added in chunks, and a stored chunk is never changed.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from migrator.core.compactions import Compaction
from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.sessions import COPIED_COMPACTIONS, ServedTurn, SessionInfo, Transcript
from migrator.core.values import JsonObject, to_json
from migrator.store.sql import Row, TableBase, placeholders
from migrator.store.tables.turns import read_context

# The hook's database role cannot read earlier chunks, so `waiting` keeps a count of the tool calls with no result yet.
_COUNT_CHUNK = """INSERT INTO transcripts AS t (target, session_id, revision, turns, waiting, active_at)
    VALUES (?, ?, 1, ?, ?, ?) ON CONFLICT (target, session_id) DO UPDATE
    SET revision = t.revision + 1, turns = t.turns + excluded.turns,
        active_at = CASE WHEN t.active_at < excluded.active_at THEN excluded.active_at ELSE t.active_at END,
        waiting = CASE WHEN ? = 1 AND excluded.turns > 0 AND t.active_at > excluded.active_at THEN t.waiting
                       WHEN excluded.turns > 0 OR t.waiting < ? THEN excluded.waiting
                       ELSE t.waiting - ? + excluded.waiting END"""
_ADD_CHUNK = """INSERT INTO chunks (target, session_id, revision, at, turn_id, record, messages)
    SELECT target, session_id, revision - ?, coalesce(?, active_at), ?, ?, ?
    FROM transcripts WHERE target = ? AND session_id = ?"""


@dataclass(frozen=True, slots=True)
class Chunk:
    """Messages that are added to a transcript together."""

    at: float
    target: str
    session_id: str
    messages: Sequence[Message]
    turn_id: str | None = None
    record: JsonObject | None = None

    @property
    def session(self) -> tuple[str, str]:
        return self.target, self.session_id


class TranscriptTable(TableBase):
    """Reads and extends transcripts, and keeps each session's revision, turn count and time of last activity."""

    def touch(self, activity: Iterable[tuple[str, str, float]]) -> None:
        """Records when sessions were active, and adds any that is new.

        Each item is a target, a session id and a time.
        """
        self.sql.run_many(
            """INSERT INTO transcripts (target, session_id, revision, turns, waiting, active_at)
            VALUES (?, ?, 0, 0, 0, ?) ON CONFLICT (target, session_id)
            DO UPDATE SET active_at = excluded.active_at WHERE transcripts.active_at < excluded.active_at""",
            sorted(activity),
        )

    def append(
        self,
        at: float,
        target: str,
        session_id: str,
        messages: Sequence[Message],
        *,
        record: JsonObject | None = None,
    ) -> None:
        self.append_each([Chunk(at, target, session_id, messages, record=record)])

    def append_each(self, chunks: Iterable[Chunk], *, late: bool = False) -> None:
        """Adds chunks to the ends of their transcripts.

        With `late`, they come from a spool, and are placed by their times instead.
        """
        chunks = sorted(chunks, key=lambda chunk: (chunk.session, chunk.at))
        self.sql.run_many(_COUNT_CHUNK, (_count_chunk_values(chunk, late=late) for chunk in chunks))

        # Each session's revision is now that of its last chunk, so the others count back from it.
        still_to_come = Counter(chunk.session for chunk in chunks)
        rows = []
        for chunk in chunks:
            still_to_come[chunk.session] -= 1
            at = chunk.at if late else None
            record = to_json(chunk.record or {})
            body = to_json([message.raw for message in chunk.messages])
            rows.append((still_to_come[chunk.session], at, chunk.turn_id, record, body, *chunk.session))
        self.sql.run_many(_ADD_CHUNK, rows)

    def page(self, target: str, after: str, limit: int) -> list[SessionInfo]:
        """Returns the sessions that follow the id `after`.

        They are in order of id, which no write changes, so paging misses and repeats nothing.
        """
        query = """SELECT session_id, turns, waiting, active_at FROM transcripts
            WHERE target = ? AND session_id > ? ORDER BY session_id LIMIT ?"""
        return list(map(to_session_info, self.sql.rows(query, target, after, limit)))

    def revisions(self, target: str, session_ids: Sequence[str]) -> dict[str, str]:
        query = f"""SELECT session_id, revision FROM transcripts
            WHERE target = ? AND session_id IN ({placeholders(len(session_ids))})"""
        return {
            session_id: str(revision) for session_id, revision in self.sql.rows(query, target, *session_ids)
        }

    def has(self, target: str, session_id: str) -> bool:
        return bool(self.revisions(target, [session_id]))

    def get(self, target: str, session_id: str) -> Transcript | None:
        return self.many(target, [session_id]).get(session_id)

    def many(self, target: str, session_ids: Sequence[str]) -> dict[str, Transcript]:
        revisions = self.revisions(target, session_ids)
        chunks = defaultdict(list)
        for row in self.sql.rows(
            f"""SELECT c.session_id, c.messages, c.record, t.digest, t.run_id, x.body, s.body, t.started_at, t.ended_at
            FROM chunks c LEFT JOIN turns t ON t.id = c.turn_id LEFT JOIN turn_contexts x ON x.turn_id = c.turn_id
            LEFT JOIN turn_slots s ON s.turn_id = c.turn_id
            WHERE c.target = ? AND c.session_id IN ({placeholders(len(session_ids))}) ORDER BY c.at, c.revision""",
            *(target, *session_ids),
        ):
            chunks[row[0]].append(row[1:])
        return {
            session_id: _to_transcript(session_id, revision, chunks[session_id])
            for session_id, revision in revisions.items()
        }


def to_session_info(row: Row) -> SessionInfo:
    session_id, turns, waiting, active_at = row
    return SessionInfo(session_id, turns, bool(waiting), active_at)


def _count_chunk_values(chunk: Chunk, *, late: bool) -> Row:
    """Returns the values for `_COUNT_CHUNK`."""
    added = History.of(chunk.messages)
    answered = len(added.orphan_results)  # a result whose call is not in this chunk answers an earlier one
    return (*chunk.session, len(added.turns), len(added.awaited_calls), chunk.at, late, answered, answered)


def _to_transcript(session_id: str, revision: str, chunks: list[Row]) -> Transcript:
    messages: list[Message] = []
    served_turns = []
    record: JsonObject = {}
    for body, extra, digest, run_id, given, recovered, started_at, ended_at in chunks:
        if started_at is not None:
            context = read_context(given, recovered)
            served_turns.append(ServedTurn(len(messages), digest, run_id, context, started_at, ended_at))
        messages += map(Message.parse, json.loads(body))
        record |= json.loads(extra)
    compactions = tuple(map(Compaction.from_data, record.get(COPIED_COMPACTIONS, ())))
    return Transcript(
        session_id, History.of(messages), revision, tuple(served_turns), record, compactions=compactions
    )
