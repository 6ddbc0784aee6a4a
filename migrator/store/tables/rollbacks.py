"""Contains the SQL of a rollback.

Each statement covers a whole run at once, or one session of it. A move is "in force" if it has been applied and
not rolled back. A "new session" is one that began on the run's default or ramp, and so has its pin but no move.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from migrator.core.moves import IN_FORCE
from migrator.core.rollbacks import PostRollbackActivity
from migrator.core.runs import RunRecord
from migrator.core.sessions import Pin
from migrator.core.stored_records import read_stored_json
from migrator.store.sql import Row, TableBase, and_equals, literals, placeholders

_IN_FORCE = f"state IN ({literals(IN_FORCE)})"
_ORIGIN = "from_digest, prior_run_id, prior_handover, to_digest"
_ITS_PIN = "pins.target = ? AND pins.session_id = moves.session_id"


class Origin(NamedTuple):
    """What a move records of the pin that it replaced, and the digest that it moved to."""

    from_digest: str
    run_id: str | None
    handover: str
    to_digest: str

    def agrees_with(self, pin: Pin | None) -> bool:
        if pin is None:
            return False
        return (self.from_digest, self.run_id, self.handover) == (pin.digest, pin.run_id, pin.handover)


@dataclass(frozen=True, slots=True)
class RollbackScope:
    """What a rollback covers: a whole run, or one session of it."""

    run: RunRecord
    session_id: str | None
    later_runs: Sequence[str]
    note: str = ""
    """The handover note for sessions that have had a turn under what is being undone."""


def _moves_in_force(run_id: str, session_id: str | None, except_from: Sequence[str] = ()) -> tuple[str, Row]:
    """Returns a condition that selects the moves in force, and its values.

    It leaves out those that came from a digest in `except_from`.
    """
    only, only_values = and_equals("moves.session_id", session_id)
    condition = f"moves.run_id = ? AND {_IN_FORCE}{only}"
    if except_from:
        condition += f" AND from_digest NOT IN ({placeholders(len(except_from))})"
    return condition, (run_id, *only_values, *except_from)


def _with_note(scope: RollbackScope, handover: str) -> tuple[str, Row]:
    """Returns an SQL expression that adds the rollback's note to `handover`, and its values.

    The note is added only if the session has had a turn under a run being undone, and does not have the note yet.
    """
    if not scope.note:
        return handover, ()
    undone = (scope.run.id, *scope.later_runs)
    expression = f"""CASE WHEN replace({handover}, ?, '') <> {handover} OR NOT EXISTS
            (SELECT 1 FROM turns WHERE turns.run_id IN ({placeholders(len(undone))}) AND turns.session_id = pins.session_id)
        THEN {handover} WHEN {handover} = '' THEN ? ELSE {handover} || ? END"""
    return expression, (scope.note, *undone, scope.note, f"\n\n{scope.note}")


class RollbackStatements(TableBase):
    """Gives sessions their earlier pins back, and records what a rollback did."""

    def distinct_origins(self, run_id: str, session_id: str | None) -> dict[Origin, str]:
        """Returns each distinct origin of the moves in force, with one session that has it."""
        moves, values = _moves_in_force(run_id, session_id)
        query = f"SELECT max(session_id), {_ORIGIN} FROM moves WHERE {moves} GROUP BY {_ORIGIN}"
        return {Origin(*row[1:]): row[0] for row in self.sql.rows(query, *values)}

    def origins_by_session(self, run_id: str, session_id: str | None) -> list[tuple[str, Origin]]:
        """Returns the session and origin of each move in force."""
        moves, values = _moves_in_force(run_id, session_id)
        rows = self.sql.rows(f"SELECT session_id, {_ORIGIN} FROM moves WHERE {moves}", *values)
        return [(row[0], Origin(*row[1:])) for row in rows]

    def correct_origins(self, run_id: str, pins: Mapping[str, Pin]) -> None:
        """Overwrites what each session's move records of the pin that it replaced."""
        self.sql.run_many(
            "UPDATE moves SET from_digest = ?, prior_run_id = ?, prior_handover = ? WHERE run_id = ? AND session_id = ?",
            ((pin.digest, pin.run_id, pin.handover, run_id, session_id) for session_id, pin in pins.items()),
        )

    def moved_by_later_runs(self, scope: RollbackScope) -> dict[str, int]:
        """Returns the later runs that have moved sessions away from this run's pins, each with how many."""
        only, only_values = and_equals("session_id", scope.session_id)
        query = f"""SELECT run_id, count(*) FROM moves WHERE prior_run_id = ? AND {_IN_FORCE}{only}
            AND run_id IN ({placeholders(len(scope.later_runs))}) GROUP BY run_id"""
        return dict(self.sql.rows(query, scope.run.id, *only_values, *scope.later_runs))

    def pinned_by_later_runs(self, scope: RollbackScope) -> dict[str, int]:
        """Returns the later runs that now pin a session whose move is in force, each with how many."""
        moves, values = _moves_in_force(scope.run.id, scope.session_id)
        query = f"""SELECT pins.run_id, count(*) FROM moves JOIN pins ON {_ITS_PIN}
            WHERE {moves} AND pins.run_id IN ({placeholders(len(scope.later_runs))}) GROUP BY pins.run_id"""
        return dict(self.sql.rows(query, scope.run.target, *values, *scope.later_runs))

    def drawn_by_later_runs(self, scope: RollbackScope) -> dict[str, int]:
        """Returns the later runs whose ramps have taken new sessions on from this run's pins, each with how many."""
        only, only_values = and_equals("draws.session_id", scope.session_id)
        query = f"""SELECT draws.run_id, count(*) FROM ramp_draws AS draws
            JOIN pins ON pins.target = ? AND pins.session_id = draws.session_id
            WHERE chosen = 1 AND prior_run_id = ?{only} AND draws.run_id IN ({placeholders(len(scope.later_runs))})
            AND pins.run_id IN ({placeholders(len(scope.later_runs))})
            AND NOT EXISTS (SELECT 1 FROM reverted_births AS back
                            WHERE back.run_id = draws.run_id AND back.session_id = draws.session_id)
            AND NOT EXISTS (SELECT 1 FROM moves WHERE moves.run_id = draws.run_id AND moves.session_id = draws.session_id)
            GROUP BY draws.run_id"""
        values = (scope.run.target, scope.run.id, *only_values, *scope.later_runs, *scope.later_runs)
        return dict(self.sql.rows(query, *values))

    def block_unusable(self, scope: RollbackScope, digests: Sequence[str]) -> list[str]:
        """Blocks the moves that claim to have come from one of `digests`, and returns their sessions."""
        if not digests:
            return []
        moves, values = _moves_in_force(scope.run.id, scope.session_id)
        chosen = f"{moves} AND from_digest IN ({placeholders(len(digests))})"
        self.sql.run(
            f"UPDATE moves SET state = 'blocked', reason = 'its old instructions are not known' WHERE {chosen}",
            *(*values, *digests),
        )
        return self._column(f"SELECT session_id FROM moves WHERE {chosen}", *values, *digests)

    def revert_moves(self, scope: RollbackScope, except_from: Sequence[str], reason: str) -> int:
        """Gives each move in force its old pin back, and returns how many.

        A move is blocked instead if a later run now pins its session. Moves from a digest in `except_from` are
        left as they are.
        """
        run = scope.run
        moves, values = _moves_in_force(run.id, scope.session_id, except_from)
        if scope.later_runs:
            later = placeholders(len(scope.later_runs))
            self.sql.run(
                f"""UPDATE moves SET state = 'blocked', reason = 'moved since by ' || pins.run_id FROM pins
                WHERE {_ITS_PIN} AND {moves} AND pins.run_id IN ({later})""",
                *(run.target, *values, *scope.later_runs),
            )
            moves += f""" AND NOT EXISTS (SELECT 1 FROM pins AS newer WHERE newer.target = ?
                AND newer.session_id = moves.session_id AND newer.run_id IN ({later}))"""
            values = (*values, run.target, *scope.later_runs)
        handover, note_values = _with_note(scope, "prior_handover")
        self.sql.run(
            f"""UPDATE pins SET digest = from_digest, run_id = prior_run_id, handover = {handover},
            epoch = epoch + 1 FROM moves WHERE {_ITS_PIN} AND {moves}""",
            *(*note_values, run.target, *values),
        )
        return self.sql.run(f"UPDATE moves SET state = 'reverted', reason = ? WHERE {moves}", reason, *values)

    def still_pinned(self, scope: RollbackScope) -> list[str]:
        """Returns the sessions whose pin is the run's."""
        only, only_values = and_equals("session_id", scope.session_id)
        query = f"SELECT session_id FROM pins WHERE target = ? AND run_id = ?{only}"
        return self._column(query, scope.run.target, scope.run.id, *only_values)

    def restore_pin(self, scope: RollbackScope, session_id: str, pin: Pin, reason: str) -> None:
        """Gives one session the pin that its snapshot recorded, whatever its move says."""
        handover, note_values = _with_note(scope, "prior.handover")
        self.sql.run(
            f"""UPDATE pins SET digest = ?, run_id = ?, handover = {handover}, epoch = epoch + 1
            FROM (SELECT CAST(? AS TEXT) AS handover) AS prior WHERE target = ? AND session_id = ?""",
            *(pin.digest, pin.run_id, *note_values, pin.handover, scope.run.target, session_id),
        )
        self.sql.run(
            """UPDATE moves SET state = 'reverted', reason = ?
            WHERE run_id = ? AND session_id = ? AND snapshot_id IS NOT NULL""",
            *(reason, scope.run.id, session_id),
        )

    def revert_new_sessions(self, scope: RollbackScope, prior: Pin, *, only_drawn: bool = False) -> int:
        """Pins the run's new sessions to `prior`, records which they were, and returns how many.

        With `only_drawn`, it takes only those that a ramp chose, and that would otherwise have had `prior`.
        """
        only, only_values = and_equals("session_id", scope.session_id)
        new_sessions = f"""target = ? AND run_id = ?{only} AND NOT EXISTS
            (SELECT 1 FROM moves WHERE moves.run_id = pins.run_id AND moves.session_id = pins.session_id)"""
        values = (scope.run.target, scope.run.id, *only_values)
        if only_drawn:
            new_sessions += """ AND EXISTS (SELECT 1 FROM ramp_draws AS draws
                WHERE draws.run_id = pins.run_id AND draws.session_id = pins.session_id
                AND chosen = 1 AND prior_digest = ? AND coalesce(prior_run_id, '') = ?)"""
            values = (*values, prior.digest, prior.run_id or "")
        self.sql.run(
            f"""INSERT INTO reverted_births (run_id, session_id)
            SELECT run_id, session_id FROM pins WHERE {new_sessions} ON CONFLICT DO NOTHING""",
            *values,
        )
        handover, note_values = _with_note(scope, "''")
        return self.sql.run(
            f"UPDATE pins SET digest = ?, run_id = ?, handover = {handover}, epoch = epoch + 1 WHERE {new_sessions}",
            *(prior.digest, prior.run_id, *note_values, *values),
        )

    def rolled_back_with_pins(self) -> list[str]:
        """Returns the runs that have been rolled back, but that some session's pin still names."""
        query = """SELECT id FROM runs WHERE status = 'rolled_back'
            AND EXISTS (SELECT 1 FROM pins WHERE pins.target = runs.target AND run_id = runs.id)"""
        return self._column(query)

    def forget_reverted_new_session(self, run_id: str, session_id: str) -> None:
        """Deletes the record that a new session was rolled back."""
        self.sql.run("DELETE FROM reverted_births WHERE run_id = ? AND session_id = ?", run_id, session_id)

    def reverted_new_sessions(self, run_id: str) -> list[str]:
        """Returns the sessions that began on the run's new instructions, and were then rolled back."""
        return self._column("SELECT session_id FROM reverted_births WHERE run_id = ? ORDER BY 1", run_id)

    def save_activity(self, run_id: str, activity: PostRollbackActivity) -> None:
        """Stores the report of what a rolled-back session did while it had the run's instructions."""
        self.sql.run(
            """INSERT INTO aftermaths (run_id, session_id, body) VALUES (?, ?, ?)
            ON CONFLICT (run_id, session_id) DO UPDATE SET body = excluded.body""",
            *(run_id, activity.session_id, activity.model_dump_json()),
        )

    def activities(self, run_id: str) -> list[PostRollbackActivity]:
        """Returns what each rolled-back session did while it had the run's instructions."""
        bodies = self._column("SELECT body FROM aftermaths WHERE run_id = ? ORDER BY session_id", run_id)
        return [read_stored_json(PostRollbackActivity, body) for body in bodies]
