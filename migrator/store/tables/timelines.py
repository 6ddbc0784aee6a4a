"""Reads when one session had its turns, and when runs moved it and were rolled back."""

from dataclasses import dataclass

from migrator.core.audit import Event
from migrator.core.moves import MoveState
from migrator.store.sql import TableBase, columns
from migrator.store.tables.hook_turns import FIRST_HOOK_TO_REPORT_FAILURE
from migrator.views.timelines import TimelineTurn


@dataclass(frozen=True, slots=True)
class Exposure:
    """A run's hold on one session: when the session got the run's instructions, and whether it still has them."""

    run_id: str
    since: float
    from_digest: str | None
    """What it was moved from, or None if it began on the run's instructions."""
    to_digest: str | None
    rolled_back: bool


class TimelineQueries(TableBase):
    """Reads the records from which a session's timeline is put together."""

    def hook_turns(self, target: str, session_id: str) -> list[TimelineTurn]:
        """Returns the turns that went through the hook, oldest first, with nothing from the transcript.

        One whose request lacked its pin is not said to have had those instructions.
        """
        query = """SELECT started_at, CASE WHEN r.turn_id IS NULL THEN digest END,
                CASE WHEN r.turn_id IS NULL THEN run_id END, resumed,
                CASE WHEN f.turn_id IS NOT NULL THEN 1 WHEN ended_at IS NOT NULL AND h.version >= ? THEN 0 END
            FROM turns t LEFT JOIN failed_turns f ON f.turn_id = t.id LEFT JOIN turn_hooks h ON h.turn_id = t.id
            LEFT JOIN turn_reports r ON r.turn_id = t.id AND r.unhooked = 1
            WHERE t.target = ? AND t.session_id = ? ORDER BY started_at"""
        rows = self.sql.rows(query, FIRST_HOOK_TO_REPORT_FAILURE, target, session_id)
        return [
            TimelineTurn(
                None, at, digest, run_id, None if failed is None else bool(failed), resumed=bool(resumed)
            )
            for at, digest, run_id, resumed, failed in rows
        ]

    def exposures(self, target: str, session_id: str) -> list[Exposure]:
        """Returns each run that has given the session its instructions, oldest first."""
        query = """SELECT r.id, m.applied_at, m.from_digest, m.to_digest, m.state, b.run_id, p.pinned_at
            FROM runs r JOIN pins p ON p.target = r.target AND p.session_id = ?
            LEFT JOIN moves m ON m.run_id = r.id AND m.session_id = p.session_id
            LEFT JOIN reverted_births b ON b.run_id = r.id AND b.session_id = p.session_id
            WHERE r.target = ? AND (m.applied_at IS NOT NULL OR b.run_id IS NOT NULL OR p.run_id = r.id
                OR EXISTS (SELECT 1 FROM runs later JOIN moves lm ON lm.run_id = later.id AND lm.session_id = p.session_id
                           WHERE later.target = r.target AND lm.applied_at IS NOT NULL AND lm.prior_run_id = r.id))
            ORDER BY r.number"""
        exposures = []
        for row in self.sql.rows(query, session_id, target):
            run_id, applied_at, from_digest, to_digest, state, taken_back, pinned_at = row
            if applied_at is None:
                exposures.append(Exposure(run_id, pinned_at, None, None, bool(taken_back)))
            else:
                exposures.append(
                    Exposure(run_id, applied_at, from_digest, to_digest, state == MoveState.REVERTED)
                )
        return exposures

    def rollbacks(self, run_id: str, session_id: str) -> list[Event]:
        """Returns the records of the rollbacks of this session in the run, and of the whole run, oldest first."""
        query = f"""SELECT {columns(Event)} FROM events WHERE run_id = ? AND (kind = 'reverted' AND session_id = ?
            OR kind IN ('rolled_back', 'rollback_incomplete') AND session_id IS NULL) ORDER BY seq"""
        return [Event(*row) for row in self.sql.rows(query, run_id, session_id)]
