"""Stores moves. A move is one session's progress through one run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter

from migrator.core.audit import Actor
from migrator.core.moves import IN_FORCE, TRANSITIONS, Move, MoveState
from migrator.core.runs import Run
from migrator.store.sql import Row, Sql, TableBase, columns, literals, placeholders, values_of
from migrator.store.tables.events import EventTable

_COLUMNS = columns(Move)
_STATE_INDEX = _COLUMNS.split(", ").index("state")
_MUTABLE = (
    "turns",
    "state",
    "reason",
    "snapshot_id",
    "prior_run_id",
    "prior_handover",
    "retry_at",
    "deferred_at",
    "applied_at",
)
_ASSIGNMENTS = ", ".join(f"{name} = ?" for name in _MUTABLE)
_mutable_values = attrgetter(*_MUTABLE)
# This must be spelled as in the partial index `moves_to_do`, or that index is not used.
_UNAPPLIED = "applied_at IS NULL AND state <> 'skipped'"


def to_move(row: Row) -> Move:
    values = list(row)
    values[_STATE_INDEX] = MoveState(values[_STATE_INDEX])
    return Move(*values)


class MoveTable(TableBase):
    """Reads and writes moves. A change of state must be in `TRANSITIONS`, and commits with its audit event."""

    def __init__(self, sql: Sql, events: EventTable) -> None:
        super().__init__(sql)
        self._events = events
        self._unwritten: list[Row] | None = None

    def add(self, moves: Iterable[Move]) -> None:
        self.sql.run_many(
            f"INSERT INTO moves ({_COLUMNS}) VALUES ({placeholders(15)})", map(values_of, moves)
        )

    def get(self, run_id: str, session_id: str) -> Move | None:
        row = self._row(
            f"SELECT {_COLUMNS} FROM moves WHERE run_id = ? AND session_id = ?", run_id, session_id
        )
        return to_move(row) if row else None

    def get_or_implied(self, run: Run, session_id: str) -> Move | None:
        """Returns the session's move.

        For a session that began on the run's default or ramp, and so has none, it makes one up, which is not
        stored. Returns None if the run neither enrolled nor served the session.
        """
        if move := self.get(run.id, session_id):
            return move
        query = """SELECT t.digest, p.run_id FROM turns t JOIN pins p USING (target, session_id)
            WHERE t.run_id = ? AND session_id = ? LIMIT 1"""
        old_digest = self._digest_without_run(run, session_id)
        if old_digest is None:
            return None
        row = self._row(query, run.id, session_id)
        if row is None:
            return None
        served, pinned_by = row
        state = MoveState.APPLIED if pinned_by == run.id else MoveState.REVERTED
        reason = "born on the run's default"
        return Move(run.id, session_id, -1, None, old_digest, served, 0, state, reason)

    def _digest_without_run(self, run: Run, session_id: str) -> str | None:
        """Returns what a new session would have begun on, or None if the run has changed nothing for new sessions."""
        query = """SELECT coalesce(
            (SELECT prior_digest FROM ramp_draws WHERE run_id = ? AND session_id = ? AND chosen = 1),
            CAST(? AS TEXT), (SELECT min(default_digest) FROM ramps WHERE run_id = ?))"""
        digest: str | None = self._value(query, run.id, session_id, run.prior_default_digest, run.id)
        return digest

    def checked_new_sessions(self, run_id: str) -> list[str]:
        """Lists the sessions that a watch has checked and that have no move, because they began on the run's default."""
        query = "SELECT session_id FROM checks WHERE run_id = ? EXCEPT SELECT session_id FROM moves WHERE run_id = ?"
        return sorted(self._column(query, run_id, run_id))

    def many(self, run_id: str, session_ids: Sequence[str]) -> list[Move]:
        """Returns the sessions' moves, in the run's order."""
        query = f"SELECT {_COLUMNS} FROM moves WHERE run_id = ? AND session_id IN ({placeholders(len(session_ids))})"
        rows = self.sql.rows(query, run_id, *session_ids)
        return sorted(map(to_move, rows), key=lambda move: move.position)

    def transition(
        self, now: float, move: Move, state: MoveState, actor: Actor, reason: str = "", *, seals: str = ""
    ) -> Move:
        """Stores `move` in a new state, with any other changes that the caller has made to it, and returns it.

        The audit event gets `reason` and `seals` as its detail.
        """
        if state not in TRANSITIONS[move.state]:
            raise AssertionError(f"a move cannot go from {move.state} to {state}")
        moved = replace(move, state=state, reason=reason)
        self._save(moved, move.state)
        detail = "; ".join(filter(None, (reason, seals)))
        self._events.add(now, state, actor, detail, move.run_id, move.session_id)
        return moved

    def update(self, move: Move) -> None:
        """Stores a change that leaves the state as it is."""
        self._save(move, move.state)

    @contextmanager
    def batched(self) -> Iterator[None]:
        """Writes the changes and events that are made inside the block all at its end, in fewer statements.

        A move that is read inside the block does not show them yet.
        """
        changes: list[Row] = []
        with self._events.batched():
            self._unwritten = changes
            try:
                yield
            finally:
                self._unwritten = None
            self._write(changes)

    def _save(self, move: Move, stored_state: MoveState) -> None:
        change = (*_mutable_values(move), move.run_id, move.session_id, stored_state)
        if self._unwritten is None:
            self._write([change])
        else:
            self._unwritten.append(change)

    def _write(self, changes: list[Row]) -> None:
        statement = f"UPDATE moves SET {_ASSIGNMENTS} WHERE run_id = ? AND session_id = ? AND state = ?"
        if changes and self.sql.run_many(statement, changes) != len(changes):
            raise AssertionError("a move is no longer in the state that was read outside this transaction")

    def skip_unapplied(self, run_id: str, reason: str) -> int:
        """Skips every move that has not been applied, and returns how many.

        A move's earlier reason follows the new one.
        """
        query = f"""UPDATE moves SET state = 'skipped',
            reason = ? || CASE WHEN reason = '' THEN '' ELSE '; ' || reason END WHERE run_id = ? AND {_UNAPPLIED}"""
        return self.sql.run(query, reason, run_id)

    def reset_patience(self, run_id: str) -> None:
        """Restarts each busy session's `patience`, so that time in which the run stood still does not count against it."""
        query = f"UPDATE moves SET deferred_at = NULL WHERE run_id = ? AND {_UNAPPLIED} AND deferred_at IS NOT NULL"
        self.sql.run(query, run_id)

    def due(self, now: float, run_id: str, step: int, limit: int, fewest_turns: int = 0) -> list[str]:
        """Returns the sessions to move next. Those of an earlier wave are due again once their cause is accepted."""
        query = f"""SELECT session_id FROM moves WHERE run_id = ? AND step <= ? AND {_UNAPPLIED}
            AND state <> 'review' AND retry_at <= ? AND turns >= ? ORDER BY step, position LIMIT ?"""
        return self._column(query, run_id, step, now, fewest_turns, limit)

    def any_to_do(self, run_id: str, step: int) -> bool:
        """Whether a wave up to this step has a move that is due, or will be without anyone's help."""
        return self._any(f"step <= ? AND {_UNAPPLIED} AND state <> 'review'", run_id, step)

    def any_unapplied(self, run_id: str) -> bool:
        return self._any(_UNAPPLIED, run_id)

    def any_in_force(self, run_id: str) -> bool:
        """Whether any of the run's moves has been applied and not rolled back."""
        return self._any(f"state IN ({literals(IN_FORCE)})", run_id)

    def any_in_a_wave(self, run_id: str, step: int | None = None) -> bool:
        """Whether any move belongs to the wave at `step`, or to any wave if that is None."""
        return self._any("step = coalesce(?, step)", run_id, step)

    def _any(self, condition: str, run_id: str, *values: object) -> bool:
        return bool(
            self._row(f"SELECT 1 FROM moves WHERE run_id = ? AND {condition} LIMIT 1", run_id, *values)
        )

    def size(self, run_id: str) -> int:
        """Returns how many moves the run has."""
        return int(self._value("SELECT coalesce(max(position) + 1, 0) FROM moves WHERE run_id = ?", run_id))

    def session_ids(self, run_id: str) -> list[str]:
        return self._column("SELECT session_id FROM moves WHERE run_id = ? ORDER BY position", run_id)

    def next_with_turns(self, run_id: str, limit: int) -> list[str]:
        """Returns the next sessions to move, leaving out those that have no turns."""
        query = f"SELECT session_id FROM moves WHERE run_id = ? AND {_UNAPPLIED} AND turns > 0 ORDER BY position LIMIT ?"
        return self._column(query, run_id, limit)

    def counts_by_step(self, run_id: str) -> dict[int | None, dict[MoveState, int]]:
        counts: dict[int | None, dict[MoveState, int]] = {}
        query = "SELECT step, state, count(*) FROM moves WHERE run_id = ? GROUP BY step, state"
        for step, state, count in self.sql.rows(query, run_id):
            counts.setdefault(step, {})[MoveState(state)] = count
        return counts

    def count_by_reason(self, run_id: str, state: MoveState) -> dict[str, int]:
        """Counts the moves in a state by their reason, commonest first."""
        query = (
            "SELECT reason, count(*) FROM moves WHERE run_id = ? AND state = ? GROUP BY 1 ORDER BY 2 DESC, 1"
        )
        return dict(self.sql.rows(query, run_id, state))
