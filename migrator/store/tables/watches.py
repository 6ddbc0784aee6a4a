"""Records which live turns each watch step has taken to check.

A turn is identified by its id and not by its time, since it may come from a spool long after it ended.
"""

from migrator.store.sql import TableBase

_NOT_TAKEN = """run_id = ? AND ended_at IS NOT NULL AND resumed = 0
    AND NOT EXISTS (SELECT 1 FROM watched_turns WHERE turn_id = t.id AND step < ?)"""


class WatchTable(TableBase):
    """Shares out a run's live turns among its watch steps, so that each turn is checked by only one."""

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
