"""Stores the turns that went through the hook: what each was served, and whether it is still open."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Self

from migrator.core.sessions import Pin, SessionState
from migrator.core.values import JsonObject, to_json
from migrator.store.sql import TableBase, placeholders

_LATER_FIELDS = ("hook", "attributes")
"""The fields of `TurnRecord` that the first released hook does not have."""


@dataclass(frozen=True, slots=True)
class HookVersion:
    """The version of a hook, and the host that it runs on."""

    version: int
    host: str


@dataclass(frozen=True, slots=True)
class TurnRecord:
    """What the hook stores about a turn, apart from its messages."""

    id: str
    target: str
    session_id: str
    context: JsonObject
    started_at: float
    digest: str | None = None
    """The digest of the instructions that it was served, or None if it was served the app's fallback."""
    run_id: str | None = None
    opening: str = ""
    """A hash of the user's message (see `hash_user_text`), or "" if the hook was not told the message."""
    resumed: bool = False
    """Whether it continues an earlier turn, as after an approval, and so has no user message."""
    lease: float = 15.0
    """Seconds for which it keeps its session busy after each renewal."""
    longest: float | None = None
    """The most seconds for which it keeps its session busy in all, for callers that may never end it."""
    hook: HookVersion | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    """What the app said of the session when the turn began, as text."""

    def lease_until(self, now: float) -> float:
        """Returns when a lease that is renewed now would run out."""
        return min(now + self.lease, self.started_at + (self.longest or math.inf))

    def to_data(self) -> JsonObject:
        """Returns the fields that the first released hook has, since it refuses a record with any other."""
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name not in _LATER_FIELDS}

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        known = {one.name for one in fields(cls)} - {"hook"}
        return cls(**{name: value for name, value in data.items() if name in known})


def read_context(given: str | None, recovered: str | None) -> JsonObject:
    """Reads a turn's stored context: the slots that the app gave, and those that the hook recovered."""
    return {**json.loads(recovered or "{}"), **json.loads(given or "{}")}


class TurnTable(TableBase):
    """Opens and ends turns, and reads from them whether a session is busy."""

    def open_or_renew(self, turns: Sequence[TurnRecord], now: float) -> None:
        """Opens the turns, or renews their leases. A turn that has ended stays ended."""
        # They are written in order of id, so that two hooks cannot each wait for a row that the other has locked.
        turns = sorted(turns, key=lambda turn: turn.id)
        self.sql.run_many(
            """INSERT INTO turns (id, target, session_id, digest, run_id, started_at, lease_until, resumed)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
            SET digest = excluded.digest, run_id = excluded.run_id, lease_until = excluded.lease_until
            WHERE turns.ended_at IS NULL""",
            (
                (
                    *(turn.id, turn.target, turn.session_id, turn.digest, turn.run_id),
                    *(turn.started_at, turn.lease_until(now), int(turn.resumed)),
                )
                for turn in turns
            ),
        )
        self.sql.run_many(
            """INSERT INTO turn_contexts (turn_id, body, opening)
            SELECT id, ?, ? FROM turns WHERE id = ? AND ended_at IS NULL ON CONFLICT DO NOTHING""",
            (
                (to_json(turn.context), turn.opening, turn.id)
                for turn in turns
                if turn.context or turn.opening
            ),
        )

    def record_hook_versions(self, turns: Sequence[TurnRecord]) -> None:
        self.sql.run_many(
            "INSERT INTO turn_hooks (turn_id, version, host) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            sorted((turn.id, turn.hook.version, turn.hook.host) for turn in turns if turn.hook),
        )

    def record_failures(self, turn_ids: Sequence[str]) -> None:
        statement = "INSERT INTO failed_turns (turn_id) VALUES (?) ON CONFLICT DO NOTHING"
        self.sql.run_many(statement, ((turn_id,) for turn_id in sorted(turn_ids)))

    def end(self, endings: Sequence[tuple[TurnRecord, float]]) -> int:
        """Ends each turn at the time given with it. Returns how many were open."""
        by_id = sorted(endings, key=lambda ending: ending[0].id)
        return self.sql.run_many(
            "UPDATE turns SET ended_at = ?, digest = ?, run_id = ? WHERE id = ? AND ended_at IS NULL",
            ((at, turn.digest, turn.run_id, turn.id) for turn, at in by_id),
        )

    def end_times(self, turn_ids: Sequence[str]) -> dict[str, float | None]:
        """Returns when each stored turn ended, or None if it is open."""
        query = f"SELECT id, ended_at FROM turns WHERE id IN ({placeholders(len(turn_ids))})"
        return dict(self.sql.rows(query, *turn_ids))

    def hooks_since(self, target: str, since: float) -> list[HookVersion]:
        """Lists the hooks that have begun a turn since the given time. The first released hook has no host."""
        query = """SELECT DISTINCT coalesce(version, 1), coalesce(host, '') FROM turns
            LEFT JOIN turn_hooks ON turn_id = id WHERE target = ? AND started_at > ? ORDER BY 1, 2"""
        return [HookVersion(*row) for row in self.sql.rows(query, target, since)]

    def session_states(self, now: float, target: str, session_ids: Sequence[str]) -> dict[str, SessionState]:
        """Returns each session's pin, how many turns it has begun, whether one is open, and what it was last served."""
        among = f"target = ? AND session_id IN ({placeholders(len(session_ids))})"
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
        # The gateway opens a turn only once the upstream has accepted its key, which may be as the reply ends.
        awaiting_model = self._column(
            f"SELECT session_id FROM gateway_sessions WHERE {among} AND busy_until > ?",
            target,
            *session_ids,
            now,
        )
        pin_of = {row[0]: Pin(*row[1:]) for row in pins}
        turns_of = {row[0]: row[1:] for row in turns}
        states = {}
        for session_id in session_ids:
            turns_begun, turn_open, served = turns_of.get(session_id, (0, False, None))
            is_open = bool(turn_open) or session_id in awaiting_model
            states[session_id] = SessionState(pin_of.get(session_id), turns_begun, is_open, served)
        return states

    def session_state(self, now: float, target: str, session_id: str) -> SessionState:
        return self.session_states(now, target, [session_id])[session_id]

    def count_by_session(self, run_id: str) -> dict[str, int]:
        """Counts, for each session, the turns that were served the run's instructions."""
        return dict(
            self.sql.rows("SELECT session_id, count(*) FROM turns WHERE run_id = ? GROUP BY 1", run_id)
        )

    def count_begun_and_ended(self, run_id: str, session_id: str) -> tuple[int, int]:
        """Returns how many of the session's turns were served the run's instructions, and how many of those have ended."""
        query = "SELECT count(*), count(ended_at) FROM turns WHERE run_id = ? AND session_id = ?"
        [(begun, ended)] = self.sql.rows(query, run_id, session_id)
        return begun, ended
