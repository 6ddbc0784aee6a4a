"""The transcripts of the built-in source. They only ever grow."""

import json
from collections import defaultdict
from collections.abc import Sequence

from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.sessions import Listing, Serving, Transcript
from migrator.core.values import JsonObject, to_json
from migrator.store.sql import Row, Tables, marks


class Transcripts(Tables):
    def touch(self, at: float, target: str, session_id: str) -> None:
        """Makes the session known, and notes that it was active."""
        self.sql.run(
            "INSERT INTO transcripts VALUES (?, ?, 0, 0, 0, ?) ON CONFLICT (target, session_id)"
            " DO UPDATE SET active_at = excluded.active_at WHERE transcripts.active_at < excluded.active_at",
            *(target, session_id, at),
        )

    def append(
        self,
        at: float,
        target: str,
        session_id: str,
        messages: Sequence[Message],
        *,
        turn_id: str | None = None,
        record: JsonObject | None = None,
        late: bool = False,
    ) -> None:
        """A `late` chunk waited in a spool, and takes the place that its time gives it. Any other goes last."""
        # The hook's database role cannot read earlier chunks, so what the session waits on is kept as a count.
        added = History.of(messages)
        [(revision, latest)] = self.sql.rows(
            """INSERT INTO transcripts AS t VALUES (?, ?, 1, ?, ?, ?) ON CONFLICT (target, session_id) DO UPDATE
            SET revision = t.revision + 1, turns = t.turns + excluded.turns,
                active_at = CASE WHEN t.active_at < excluded.active_at THEN excluded.active_at ELSE t.active_at END,
                waiting = CASE WHEN ? = 1 AND excluded.turns > 0 AND t.active_at > excluded.active_at THEN t.waiting
                               WHEN excluded.turns > 0 OR t.waiting < ? THEN excluded.waiting
                               ELSE t.waiting - ? + excluded.waiting END
            RETURNING revision, active_at""",
            *(target, session_id, len(added.turns), len(added.awaited_calls), at),
            *(late, len(added.orphans), len(added.orphans)),
        )
        body = to_json([message.raw for message in messages])
        self.sql.run(
            "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(target, session_id, revision, at if late else latest, turn_id, to_json(record or {}), body),
        )

    def page(self, target: str, after: str, limit: int) -> list[Listing]:
        """In order of id, which no write changes, so paging misses and repeats nothing."""
        query = """SELECT session_id, turns, waiting, active_at FROM transcripts
            WHERE target = ? AND session_id > ? ORDER BY session_id LIMIT ?"""
        return [
            Listing(id_, turns, bool(w), at)
            for id_, turns, w, at in self.sql.rows(query, target, after, limit)
        ]

    def revisions(self, target: str, session_ids: Sequence[str]) -> dict[str, str]:
        query = f"""SELECT session_id, revision FROM transcripts
            WHERE target = ? AND session_id IN ({marks(len(session_ids))})"""
        return {id_: str(revision) for id_, revision in self.sql.rows(query, target, *session_ids)}

    def has(self, target: str, session_id: str) -> bool:
        return bool(self.revisions(target, [session_id]))

    def get(self, target: str, session_id: str) -> Transcript | None:
        return self.many(target, [session_id]).get(session_id)

    def many(self, target: str, session_ids: Sequence[str]) -> dict[str, Transcript]:
        revisions, chunks = self.revisions(target, session_ids), defaultdict(list)
        for row in self.sql.rows(
            f"""SELECT c.session_id, c.messages, c.record, t.digest, t.run_id, x.body, t.started_at, t.ended_at
            FROM chunks c LEFT JOIN turns t ON t.id = c.turn_id LEFT JOIN turn_contexts x ON x.turn_id = c.turn_id
            WHERE c.target = ? AND c.session_id IN ({marks(len(session_ids))}) ORDER BY c.at, c.revision""",
            *(target, *session_ids),
        ):
            chunks[row[0]].append(row[1:])
        return {id_: _transcript(id_, revision, chunks[id_]) for id_, revision in revisions.items()}


def _transcript(session_id: str, revision: str, chunks: list[Row]) -> Transcript:
    messages: list[Message] = []
    servings = []
    record: JsonObject = {}
    for body, extra, digest, run_id, context, started_at, ended_at in chunks:
        if started_at is not None:
            servings.append(
                Serving(len(messages), digest, run_id, json.loads(context or "{}"), started_at, ended_at)
            )
        messages += map(Message.parse, json.loads(body))
        record |= json.loads(extra)
    return Transcript(session_id, History.of(messages), revision, tuple(servings), record)
