"""Stores what the gateway's replicas share: each session's open turn, and the counts of requests."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from migrator.store.sql import TableBase, placeholders

_HOURS_KEPT = 24


class GatewayRow(NamedTuple):
    """What the store has of one session. The first two fields are JSON, and `state` is "" if there is none."""

    requests: str = "{}"
    state: str = ""
    stored_turns: int = 0
    """How many turns the session's transcript has."""
    is_waiting: bool = False
    """Whether its transcript ends at a tool call."""
    unanswered: tuple[str, ...] = ()
    """Hashes of the unanswered messages at its transcript's end. Only read for a session that is new to the gateway."""


class GatewayTable(TableBase):
    """Reads and writes the gateway's sessions and counts."""

    def lock(self, target: str, session_ids: Iterable[str]) -> None:
        """Adds a row for each session that has none, and keeps other replicas from the rows until the commit."""
        # They are locked in order of id, so that two replicas cannot each wait for a row that the other has.
        self.sql.run_many(
            """INSERT INTO gateway_sessions (target, session_id) VALUES (?, ?)
            ON CONFLICT (target, session_id) DO UPDATE SET busy_until = gateway_sessions.busy_until""",
            ((target, session_id) for session_id in sorted(session_ids)),
        )

    def many(self, target: str, session_ids: Sequence[str]) -> dict[str, GatewayRow]:
        query = f"""SELECT g.session_id, requests, state, coalesce(turns, 0), coalesce(waiting, 0) > 0
            FROM gateway_sessions g LEFT JOIN transcripts t ON t.target = g.target AND t.session_id = g.session_id
            WHERE g.target = ? AND g.session_id IN ({placeholders(len(session_ids))})"""
        return {row[0]: GatewayRow(*row[1:]) for row in self.sql.rows(query, target, *session_ids)}

    def set_requests(self, target: str, rows: Iterable[tuple[str, str, float]]) -> None:
        """Each row is a session's id, its requests, and when the last of their leases runs out."""
        self.sql.run_many(
            "UPDATE gateway_sessions SET requests = ?, busy_until = ? WHERE target = ? AND session_id = ?",
            ((requests, until, target, session_id) for session_id, requests, until in rows),
        )

    def set_states(self, target: str, rows: Iterable[tuple[str, str, float | None]]) -> None:
        """Each row is a session's id, its state, and when that next needs attention."""
        self.sql.run_many(
            "UPDATE gateway_sessions SET state = ?, due_at = ? WHERE target = ? AND session_id = ?",
            ((state, due_at, target, session_id) for session_id, state, due_at in rows),
        )

    def due(self, now: float, target: str, limit: int) -> list[str]:
        """Lists the sessions that have a turn to be recorded, since no request has gone on with it."""
        query = """SELECT session_id FROM gateway_sessions
            WHERE target = ? AND due_at <= ? AND busy_until <= ? ORDER BY due_at LIMIT ?"""
        return self._column(query, target, now, now, limit)

    def add_counts(self, now: float, target: str, counts: Mapping[str, int]) -> None:
        hour = int(now // 3600)
        self.sql.run_many(
            """INSERT INTO gateway_counts AS c (target, outcome, slot, hour, requests) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (target, outcome, slot) DO UPDATE SET hour = excluded.hour,
                requests = excluded.requests + CASE WHEN c.hour = excluded.hour THEN c.requests ELSE 0 END""",
            ((target, outcome, hour % _HOURS_KEPT, hour, counts[outcome]) for outcome in sorted(counts)),
        )

    def counts(self, now: float, target: str) -> dict[str, int]:
        """Returns how many requests had each outcome in the last day, on all replicas together."""
        query = """SELECT outcome, CAST(sum(requests) AS BIGINT) FROM gateway_counts
            WHERE target = ? AND hour > ? GROUP BY outcome"""
        return dict(self.sql.rows(query, target, int(now // 3600) - _HOURS_KEPT))
