"""What the hook saw of sessions whose transcripts are elsewhere."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from migrator.core.sessions import ServedTurn
from migrator.store.sql import Tables, marks


@dataclass(frozen=True, slots=True)
class HookTurn:
    serving: ServedTurn
    """With no position yet."""
    opening: str
    under_way: bool


class HookTurnTable(Tables):
    def of_session(self, now: float, target: str, session_id: str) -> list[HookTurn]:
        query = """SELECT digest, run_id, body, started_at, ended_at, lease_until, opening
            FROM turns LEFT JOIN turn_contexts ON turn_id = id
            WHERE target = ? AND session_id = ? AND resumed = 0 ORDER BY started_at"""
        return [
            HookTurn(
                ServedTurn(0, digest, run_id, json.loads(context or "{}"), started, ended or min(now, until)),
                opening or "",
                ended is None and until > now,
            )
            for digest, run_id, context, started, ended, until, opening in self.sql.rows(
                query, target, session_id
            )
        ]

    def accounted(self, target: str, session_ids: Sequence[str]) -> dict[str, int]:
        """How many turns of each session passed the hook, or came before its baseline."""
        among = f"target = ? AND session_id IN ({marks(len(session_ids))})"
        query = f"""SELECT session_id, CAST(sum(n) AS BIGINT) FROM (
            SELECT session_id, count(*) AS n FROM turns WHERE {among} AND resumed = 0 GROUP BY 1
            UNION ALL SELECT session_id, unhooked FROM baselines WHERE {among}) AS both_kinds GROUP BY 1"""
        return dict(self.sql.rows(query, target, *session_ids, target, *session_ids))

    def set_baselines(self, target: str, asks: Iterable[tuple[str, int]], read_at: float) -> None:
        """A turn that had not ended by `read_at` may be missing from `asks`, so it is not set against them."""
        self.sql.run_many(
            """INSERT INTO baselines (target, session_id, unhooked) SELECT ?, ?, ? - count(*) FROM turns
            WHERE target = ? AND session_id = ? AND resumed = 0 AND coalesce(ended_at, lease_until) < ?
            ON CONFLICT (target, session_id) DO UPDATE SET unhooked = excluded.unhooked""",
            ((target, id_, count, target, id_, read_at) for id_, count in asks),
        )

    def under_way(self, now: float, target: str) -> list[str]:
        query = (
            "SELECT DISTINCT session_id FROM turns WHERE target = ? AND ended_at IS NULL AND lease_until > ?"
        )
        return self._column(query, target, now)

    def latest(self, target: str) -> float | None:
        """When the hook last began a turn."""
        at: float | None = self._value("SELECT max(started_at) FROM turns WHERE target = ?", target)
        return at
