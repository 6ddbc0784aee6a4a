"""Counts the sessions that a run has put on its instructions, and the turns that were really served with them."""

from typing import NamedTuple

from migrator.core.checks import CheckKind
from migrator.core.moves import IN_FORCE, MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import RunRecord
from migrator.store.sql import TableBase, and_equals, literals


class Reach(NamedTuple):
    """How far a run's instructions have reached."""

    switched: int
    """The sessions that have had the run's pin at any time, whether they moved or began on it."""
    still_pinned: int
    served: int
    """The sessions that have begun a turn which sent the run's instructions."""
    turns: int
    open_turns: int
    failed_turns: int


class ReachQueries(TableBase):
    """Reads a run's reach."""

    def of_run(self, run: RunRecord, session_id: str | None) -> Reach:
        """Counts the whole run or, with `session_id`, its part in one session."""
        only, only_values = and_equals("session_id", session_id)
        of_run = f"run_id = ?{only}"
        values = (run.id, *only_values)
        pins = f"SELECT session_id FROM pins WHERE target = ? AND {of_run}"
        switched = self._value(
            f"""SELECT count(*) FROM ({pins}
                UNION SELECT session_id FROM moves
                    WHERE {of_run} AND state IN ({literals([*IN_FORCE, MoveState.REVERTED])})
                UNION SELECT session_id FROM reverted_births WHERE {of_run}
                UNION SELECT session_id FROM turns WHERE {of_run}) AS switched""",
            *(run.target, *values * 4),
        )
        still_pinned = self._value(f"SELECT count(*) FROM ({pins}) AS pinned", run.target, *values)
        [turns] = self.sql.rows(
            f"""SELECT count(DISTINCT session_id), count(*), count(*) - count(ended_at), count(turn_id)
            FROM turns LEFT JOIN failed_turns ON turn_id = id WHERE {of_run}""",
            *values,
        )
        return Reach(switched, still_pinned, *turns)

    def rolled_back_unchecked(self, run_id: str) -> int:
        """Counts the sessions that moved, and were rolled back before a check had verified or flagged the move."""
        query = """SELECT count(*) FROM moves WHERE run_id = ? AND state = ? AND NOT EXISTS (
            SELECT 1 FROM checks WHERE checks.run_id = moves.run_id AND checks.session_id = moves.session_id
                AND kind != ? AND (verdict IN (?, ?) OR verdict = ? AND kind != ?))"""
        count: int = self._value(
            query,
            *(run_id, MoveState.REVERTED, CheckKind.REHEARSE),
            *(Verdict.REVIEW, Verdict.BLOCK, Verdict.PASS, CheckKind.PROBE),
        )
        return count
