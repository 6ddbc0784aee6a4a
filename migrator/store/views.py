"""Queries that exist only to be shown."""

from dataclasses import fields

from migrator.core.moves import Move
from migrator.core.reports import Verdict
from migrator.core.runs import Run
from migrator.core.views import MoveRow
from migrator.store.moves import to_move
from migrator.store.sql import Tables, columns

_MOVE_WIDTH = len(fields(Move))


class Views(Tables):
    def move_rows(self, run_id: str, start: int, limit: int) -> list[MoveRow]:
        """By position, which never changes, so a page costs the same anywhere in a fleet."""
        query = f"""SELECT {columns(Move, "m.")}, s.score, c.verdict, c.score,
                EXISTS (SELECT 1 FROM turns WHERE run_id = m.run_id AND session_id = m.session_id)
            FROM moves m
            LEFT JOIN snapshots s ON s.id = m.snapshot_id
            LEFT JOIN checks c ON c.run_id = m.run_id AND c.session_id = m.session_id AND c.step =
                (SELECT max(step) FROM checks WHERE run_id = m.run_id AND session_id = m.session_id)
            WHERE m.run_id = ? AND m.position >= ? ORDER BY m.position LIMIT ?"""
        rows = []
        for row in self.sql.rows(query, run_id, start, limit):
            completeness, verdict, score, served = row[_MOVE_WIDTH:]
            move = to_move(row[:_MOVE_WIDTH])
            rows.append(MoveRow(move, completeness, verdict and Verdict(verdict), score, bool(served)))
        return rows

    def births(self, run: Run) -> tuple[int, int, int]:
        """Sessions with no move: born in the run on an earlier default, on the run's own, and taken back."""
        no_move = "NOT EXISTS (SELECT 1 FROM moves m WHERE m.run_id = ? AND m.session_id = pins.session_id)"
        taken_back = "SELECT session_id FROM reverted_births WHERE run_id = ?"
        ended = run.ended_at or float("inf")
        on_old, on_new = self.sql.rows(
            f"""SELECT count(*) FILTER (WHERE coalesce(run_id, '') <> ? AND pinned_at <= ?
                                        AND session_id NOT IN ({taken_back})),
                       count(*) FILTER (WHERE run_id = ?)
            FROM pins WHERE target = ? AND pinned_at > ? AND {no_move}""",
            *(run.id, ended, run.id, run.id, run.target, run.started_at, run.id),
        )[0]
        return on_old, on_new, self._value(f"SELECT count(*) FROM ({taken_back}) AS back", run.id)

    def sessions_served(self, run_id: str) -> int:
        return int(self._value("SELECT count(DISTINCT session_id) FROM turns WHERE run_id = ?", run_id))
