"""The turns that passed the hook: what each was served, and whether it is still open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from migrator.core.sessions import Pin, Standing
from migrator.core.values import JsonObject, to_json
from migrator.store.sql import Tables, marks


@dataclass(frozen=True, slots=True)
class TurnRecord:
    id: str
    target: str
    session_id: str
    context: JsonObject
    started_at: float
    digest: str | None = None
    """None if the turn was served the app's fallback."""
    run_id: str | None = None
    opening: str = ""
    """`opening_of` the user's message, where the hook is told it."""
    resumed: bool = False
    """Whether it carries an earlier turn on, as after an approval, and so has no user message."""
    lease: float = 15.0
    longest: float | None = None
    """Seconds after which it stops holding its session busy, for callers that may never say that it ended."""

    def lease_until(self, now: float) -> float:
        return min(now + self.lease, self.started_at + (self.longest or math.inf))


class Turns(Tables):
    def keep_open(self, turn: TurnRecord, now: float) -> bool:
        """Begins the turn or renews its lease. False if it has already ended."""
        changed = self.sql.run(
            "INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?) ON CONFLICT (id) DO UPDATE"
            " SET digest = excluded.digest, run_id = excluded.run_id, lease_until = excluded.lease_until"
            " WHERE turns.ended_at IS NULL",
            *(turn.id, turn.target, turn.session_id, turn.digest, turn.run_id, turn.started_at),
            *(turn.lease_until(now), int(turn.resumed)),
        )
        if changed and (turn.context or turn.opening):
            statement = "INSERT INTO turn_contexts VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            self.sql.run(statement, turn.id, to_json(turn.context), turn.opening)
        return changed > 0

    def end(self, turn: TurnRecord, at: float) -> bool:
        """False if it is not open."""
        statement = "UPDATE turns SET ended_at = ?, digest = ?, run_id = ? WHERE id = ? AND ended_at IS NULL"
        return self.sql.run(statement, at, turn.digest, turn.run_id, turn.id) > 0

    def standings(self, now: float, target: str, session_ids: Sequence[str]) -> dict[str, Standing]:
        among = f"target = ? AND session_id IN ({marks(len(session_ids))})"
        pins = self.sql.rows(
            f"SELECT session_id, digest, run_id, epoch, handover FROM pins WHERE {among}",
            target,
            *session_ids,
        )
        turns = self.sql.rows(
            f"""SELECT session_id, count(*), count(*) FILTER (WHERE ended_at IS NULL AND lease_until > ?) > 0,
                (SELECT digest FROM turns newest WHERE newest.target = t.target
                 AND newest.session_id = t.session_id ORDER BY started_at DESC LIMIT 1)
            FROM turns t WHERE {among} GROUP BY target, session_id""",
            *(now, target, *session_ids),
        )
        pin_of = {row[0]: Pin(*row[1:]) for row in pins}
        turns_of = {row[0]: (row[1], bool(row[2]), row[3]) for row in turns}
        return {id_: Standing(pin_of.get(id_), *turns_of.get(id_, (0, False, None))) for id_ in session_ids}

    def standing(self, now: float, target: str, session_id: str) -> Standing:
        return self.standings(now, target, [session_id])[session_id]

    def served_by(self, run_id: str) -> dict[str, int]:
        """How many turns of each session got the run's instructions."""
        return dict(
            self.sql.rows("SELECT session_id, count(*) FROM turns WHERE run_id = ? GROUP BY 1", run_id)
        )

    def sessions_finished_under(self, run_id: str, since: float, limit: int = 2**62) -> list[str]:
        """Those that the run moved, and that have finished a turn under its instructions after `since`."""
        query = """SELECT session_id FROM moves m WHERE run_id = ? AND state IN ('applied', 'verified') AND EXISTS
            (SELECT 1 FROM turns WHERE run_id = m.run_id AND session_id = m.session_id AND ended_at > ?)
            ORDER BY position LIMIT ?"""
        return self._column(query, run_id, since, limit)

    def of_session_under(self, run_id: str, session_id: str) -> tuple[int, int]:
        """How many turns got the run's instructions, and how many of them have ended."""
        query = "SELECT count(*), count(ended_at) FROM turns WHERE run_id = ? AND session_id = ?"
        [(begun, ended)] = self.sql.rows(query, run_id, session_id)
        return begun, ended
