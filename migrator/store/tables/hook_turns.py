"""Reads what the hook recorded of a session's turns, to compare with its transcript."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from migrator.core.sessions import ServedTurn
from migrator.store.sql import TableBase, placeholders
from migrator.store.tables.turns import read_context

FIRST_HOOK_TO_REPORT_FAILURE = 3


@dataclass(frozen=True, slots=True)
class HookTurn:
    """A turn as the hook recorded it, before it is matched with a turn of the source's transcript."""

    served: ServedTurn
    """What the turn was served. Its position in the transcript is not known yet, and is 0."""
    opening: str
    """A hash of the user's message, or "" if the hook was not told it."""
    is_open: bool


@dataclass(frozen=True, slots=True)
class FinishedTurn:
    """A turn that the hook ended, and that is not known to have failed. A transcript should have it."""

    opening: str
    """A hash of the user's message, or "" if the hook was not told it."""
    recorded: bool
    """Whether the built-in source has its messages."""
    reports_failure: bool
    """Whether its hook would have said so if it had failed. An older hook does not."""


class HookTurnTable(TableBase):
    """Reads the hook's turns, and keeps each session's baseline.

    A baseline is how many turns the session had had without the hook when its target was last adopted.
    """

    def of_session(self, now: float, target: str, session_id: str) -> list[HookTurn]:
        """Returns the session's turns, oldest first, without those that only resumed an earlier one."""
        query = """SELECT digest, run_id, x.body, s.body, started_at, ended_at, lease_until, opening
            FROM turns LEFT JOIN turn_contexts x ON x.turn_id = id LEFT JOIN turn_slots s ON s.turn_id = id
            WHERE target = ? AND session_id = ? AND resumed = 0 ORDER BY started_at"""
        turns = []
        for row in self.sql.rows(query, target, session_id):
            digest, run_id, given, recovered, started_at, ended_at, lease_until, opening = row
            context = read_context(given, recovered)
            served = ServedTurn(0, digest, run_id, context, started_at, ended_at or min(now, lease_until))
            is_open = ended_at is None and lease_until > now
            turns.append(HookTurn(served, opening or "", is_open))
        return turns

    def finished_turns(
        self, target: str, session_ids: Sequence[str], before: float
    ) -> dict[str, list[FinishedTurn]]:
        """Returns each session's turns that had finished by the given time, oldest first.

        It leaves out those that only resumed an earlier turn, and those whose content was erased or pruned.
        """
        query = f"""SELECT t.session_id, x.opening, c.turn_id IS NOT NULL, h.version FROM turns t
            LEFT JOIN turn_contexts x ON x.turn_id = t.id LEFT JOIN chunks c ON c.turn_id = t.id
            LEFT JOIN turn_hooks h ON h.turn_id = t.id LEFT JOIN failed_turns f ON f.turn_id = t.id
            WHERE t.target = ? AND t.session_id IN ({placeholders(len(session_ids))})
                AND t.resumed = 0 AND t.ended_at <= ? AND f.turn_id IS NULL
            ORDER BY t.started_at"""
        rows = self.sql.rows(query, target, *session_ids, before)
        emptied = self.emptied(target, session_ids) if rows else set()
        finished: dict[str, list[FinishedTurn]] = {}
        for session_id, opening, recorded, version in rows:
            # Emptying a session deletes its openings and messages, so a turn that has either came later.
            if opening or recorded or session_id not in emptied:
                reports_failure = (version or 0) >= FIRST_HOOK_TO_REPORT_FAILURE
                finished.setdefault(session_id, []).append(
                    FinishedTurn(opening or "", bool(recorded), reports_failure)
                )
        return finished

    def emptied(self, target: str, session_ids: Sequence[str]) -> set[str]:
        """Returns those of the sessions that were ever erased or pruned. A revision counts that, and each chunk."""
        query = f"""SELECT session_id FROM transcripts t
            WHERE target = ? AND session_id IN ({placeholders(len(session_ids))}) AND revision >
                (SELECT count(*) FROM chunks c WHERE c.target = t.target AND c.session_id = t.session_id)"""
        return set(self._column(query, target, *session_ids))

    def latest_sessions(self, target: str, limit: int) -> list[str]:
        """Returns the sessions in which the hook ended a turn most recently."""
        query = """SELECT session_id FROM turns WHERE target = ? AND ended_at IS NOT NULL
            GROUP BY session_id ORDER BY max(ended_at) DESC LIMIT ?"""
        return self._column(query, target, limit)

    def count_known_turns(self, target: str, session_ids: Sequence[str]) -> dict[str, int]:
        """Counts, for each session, the turns that went through the hook plus those in its baseline."""
        among = f"target = ? AND session_id IN ({placeholders(len(session_ids))})"
        query = f"""SELECT session_id, CAST(sum(n) AS BIGINT) FROM (
            SELECT session_id, count(*) AS n FROM turns WHERE {among} AND resumed = 0 GROUP BY 1
            UNION ALL SELECT session_id, unhooked FROM baselines WHERE {among}) AS both_kinds GROUP BY 1"""
        return dict(self.sql.rows(query, target, *session_ids, target, *session_ids))

    def count_differing_turns(self, target: str, session_ids: Sequence[str]) -> dict[str, int]:
        """Counts, for each session that has any, the turns that went through the hook but did not send their pin."""
        query = f"""SELECT session_id, count(*) FROM turn_reports
            WHERE target = ? AND unhooked = 1 AND session_id IN ({placeholders(len(session_ids))}) GROUP BY 1"""
        return dict(self.sql.rows(query, target, *session_ids))

    def set_baselines(self, target: str, turn_counts: Iterable[tuple[str, int]], read_at: float) -> None:
        """Sets each session's baseline to its number of turns in the source, less those that went through the hook.

        The source was read at `read_at`. A turn that had not ended by then may be missing from its count, so it
        is not subtracted.
        """
        self.sql.run_many(
            """INSERT INTO baselines (target, session_id, unhooked) SELECT ?, ?, ? - count(*) FROM turns
            WHERE target = ? AND session_id = ? AND resumed = 0 AND coalesce(ended_at, lease_until) < ?
            ON CONFLICT (target, session_id) DO UPDATE SET unhooked = excluded.unhooked""",
            ((target, session_id, count, target, session_id, read_at) for session_id, count in turn_counts),
        )

    def busy_sessions(self, now: float, target: str) -> list[str]:
        """Returns the sessions that have an open turn."""
        query = (
            "SELECT DISTINCT session_id FROM turns WHERE target = ? AND ended_at IS NULL AND lease_until > ?"
        )
        return self._column(query, target, now)

    def last_turn_at(self, target: str) -> float | None:
        """Returns when the hook last began a turn on the target, or None if it never has."""
        at: float | None = self._value("SELECT max(started_at) FROM turns WHERE target = ?", target)
        return at
