"""Stores what a run's watches found, and which live turns each watch step has taken to check.

A turn is identified by its id and not by its time, since it may come from a spool long after it ended.
"""

import json
from dataclasses import dataclass

from migrator.core.signals import WatchResult
from migrator.core.stored_records import read_stored_json
from migrator.core.values import to_json
from migrator.store.sql import TableBase

# A turn that failed has no reply to replay. It counts as a signal instead.
_NOT_TAKEN = """run_id = ? AND ended_at IS NOT NULL AND resumed = 0
    AND NOT EXISTS (SELECT 1 FROM failed_turns WHERE turn_id = t.id)
    AND NOT EXISTS (SELECT 1 FROM watched_turns WHERE turn_id = t.id AND step < ?)"""


@dataclass(frozen=True, slots=True)
class StoredLook:
    """The latest look at a comparison, with what the driver needs to go on from it."""

    result: WatchResult
    next_look_at: float
    blocked_for: list[str]
    """The signals whose harm has already blocked the run."""


class WatchTable(TableBase):
    """Keeps the result of each comparison, and shares out live turns so that only one watch step checks each."""

    def results(self, run_id: str) -> list[WatchResult]:
        """Returns the run's comparisons, oldest first, without those that saw no session and that no watch waited on."""
        bodies = self._column("SELECT body FROM watch_results WHERE run_id = ? ORDER BY step", run_id)
        results = [read_stored_json(WatchResult, body) for body in bodies]
        return [result for result in results if result.watched or result.sessions]

    def latest_look(self, run_id: str, step: int) -> StoredLook | None:
        """Returns the latest look at the comparison that began at `step`."""
        query = "SELECT body, next_look_at, blocked_for FROM watch_results WHERE run_id = ? AND step = ?"
        row = self._row(query, run_id, step)
        if row is None:
            return None
        body, next_look_at, blocked_for = row
        return StoredLook(read_stored_json(WatchResult, body), next_look_at, json.loads(blocked_for))

    def save_look(self, run_id: str, look: StoredLook) -> None:
        body = to_json(look.result.model_dump(mode="json"))
        self.sql.run(
            """INSERT INTO watch_results (run_id, step, body, next_look_at, blocked_for) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (run_id, step) DO UPDATE
            SET body = excluded.body, next_look_at = excluded.next_look_at, blocked_for = excluded.blocked_for""",
            *(run_id, look.result.step, body, look.next_look_at, to_json(look.blocked_for)),
        )

    def sessions_with_new_turns(self, run_id: str, step: int, limit: int = 2**62) -> list[str]:
        """Lists the sessions that are on the run's instructions, and have had a turn on them that no earlier watch took.

        Those that the run moved come first, in its order, and then those that began on its default.
        """
        query = f"""SELECT p.session_id FROM (SELECT DISTINCT target, session_id FROM turns t WHERE {_NOT_TAKEN}) served
            JOIN pins p ON p.target = served.target AND p.session_id = served.session_id AND p.run_id = ?
            LEFT JOIN moves m ON m.run_id = p.run_id AND m.session_id = p.session_id
            WHERE coalesce(m.state, 'applied') IN ('applied', 'verified')
            ORDER BY m.position IS NULL, m.position, p.session_id LIMIT ?"""
        return self._column(query, run_id, step, run_id, limit)

    def take_turns(self, run_id: str, step: int, session_id: str) -> set[float]:
        """Gives a watch the session's turns that no earlier one took. Returns when each of them began."""
        query = f"SELECT id, started_at FROM turns t WHERE {_NOT_TAKEN} AND session_id = ?"
        turns = self.sql.rows(query, run_id, step, session_id)
        self.sql.run_many(
            "INSERT INTO watched_turns (turn_id, step) VALUES (?, ?) ON CONFLICT DO NOTHING",
            ((turn_id, step) for turn_id, _ in turns),
        )
        return {started_at for _, started_at in turns}

    def count_unfinished(self, now: float, run_id: str) -> int:
        """Counts the run's turns whose lease has run out with no end stored. They may be in a spool."""
        query = "SELECT count(*) FROM turns WHERE run_id = ? AND ended_at IS NULL AND lease_until < ?"
        return int(self._value(query, run_id, now))
