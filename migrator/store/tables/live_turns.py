"""Reads the turns of a period and their signals, for a watch to compare."""

from collections.abc import Iterable
from typing import NamedTuple

from migrator.store.sql import TableBase

_FIRST_HOOK_WITH_SIGNALS = 3
_LONGEST_TURN_SECONDS = 3600

_IN_PERIOD = "t.target = ? AND t.digest IS NOT NULL AND t.started_at >= ? AND t.started_at < ?"


class LiveTurn(NamedTuple):
    """A turn that was served its pin, with its session's place in one run."""

    id: str
    session_id: str
    started_at: float
    ended_at: float | None
    lease_until: float
    on_change: bool
    """Whether it was served the run's instructions."""
    has_signals: bool
    """Whether its hook is new enough to report a failure, or to send a signal."""
    failed: bool
    enrolled: bool
    """Whether its session has a move."""
    wave: int | None
    """The step whose wave its session belongs to, if any does."""
    was_empty: bool
    """Whether its session had no turn when it was enrolled."""
    drawn_in: int | None
    """The step whose ramp could have chosen its session, if any could."""
    chosen: bool


class LiveTurnTable(TableBase):
    """Reads a period's turns and signals."""

    def in_period(self, run_id: str, target: str, since: float, until: float) -> list[LiveTurn]:
        """Returns the turns that began in the period, oldest first, without those that did not send their pin."""
        query = f"""SELECT t.id, t.session_id, t.started_at, t.ended_at, t.lease_until, coalesce(t.run_id, '') = ?,
                coalesce(h.version, 0) >= {_FIRST_HOOK_WITH_SIGNALS}, f.turn_id IS NOT NULL,
                m.run_id IS NOT NULL, m.step, coalesce(m.turns, 1) = 0, d.step, coalesce(d.chosen, 0) = 1
            FROM turns t
            LEFT JOIN turn_hooks h ON h.turn_id = t.id
            LEFT JOIN failed_turns f ON f.turn_id = t.id
            LEFT JOIN moves m ON m.run_id = ? AND m.session_id = t.session_id
            LEFT JOIN ramp_draws d ON d.run_id = ? AND d.session_id = t.session_id
            WHERE {_IN_PERIOD} ORDER BY t.started_at"""
        return list(map(LiveTurn._make, self.sql.rows(query, run_id, run_id, run_id, target, since, until)))

    def last_start_before(self, target: str, until: float) -> float | None:
        """Returns when the last turn before `until` began, or None if there is none."""
        query = f"SELECT t.started_at FROM turns t WHERE {_IN_PERIOD} ORDER BY t.started_at DESC LIMIT 1"
        at: float | None = self._value(query, target, 0, until)
        return at

    def first_move_at(self, run_id: str, step: int) -> float | None:
        """Returns when the first session of a step's wave moved, or None if none has."""
        query = "SELECT min(applied_at) FROM moves WHERE run_id = ? AND step = ?"
        at: float | None = self._value(query, run_id, step)
        return at

    def any_unreached(self, run_id: str, step: int) -> bool:
        """Whether the run's cohort has a session that no wave up to this step covers."""
        query = "SELECT 1 FROM moves WHERE run_id = ? AND (step IS NULL OR step > ?) LIMIT 1"
        return bool(self._row(query, run_id, step))

    def signal_values(self, target: str, name: str, since: float, until: float) -> dict[str, list[float]]:
        """Returns the values that a signal got in the period, by the id of the turn that each is about."""
        query = """SELECT coalesce(s.turn_id, (SELECT t.id FROM turns t
                WHERE t.target = s.target AND t.session_id = s.session_id AND t.started_at <= s.at
                ORDER BY t.started_at DESC LIMIT 1)), s.value
            FROM signals s WHERE s.target = ? AND s.name = ? AND s.at >= ? AND s.at < ?
                AND (s.turn_id IS NOT NULL OR s.at < ?)"""
        values: dict[str, list[float]] = {}
        for turn_id, value in self.sql.rows(query, target, name, since, until + _LONGEST_TURN_SECONDS, until):
            values.setdefault(turn_id, []).append(value)
        return values

    def signal_names(self, target: str) -> list[str]:
        """Lists the signals that the target has had. Each takes one look-up, however many values it has."""
        query = "SELECT min(name) FROM signals WHERE target = ? AND name > ?"
        names = [""]
        while name := self._value(query, target, names[-1]):
            names.append(name)
        return names[1:]

    def not_derived(self, target: str, since: float, until: float) -> set[str]:
        """Returns the ids of the period's turns that have ended, and whose transcript no watch has read."""
        query = f"""SELECT t.id FROM turns t WHERE {_IN_PERIOD} AND t.ended_at IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM derived_turns d WHERE d.turn_id = t.id)"""
        return set(self._column(query, target, since, until))

    def add_derived(self, values: Iterable[tuple[str, str, bool]], turn_ids: Iterable[str]) -> None:
        """Stores each (turn id, signal, value), and records that the turns with these ids have been read."""
        self.sql.run_many(
            """INSERT INTO signals (id, target, session_id, turn_id, name, value, at)
            SELECT ?, target, session_id, id, ?, ?, started_at FROM turns WHERE id = ? ON CONFLICT DO NOTHING""",
            ((f"{turn_id}:{name}", name, float(value), turn_id) for turn_id, name, value in values),
        )
        self.sql.run_many(
            "INSERT INTO derived_turns (turn_id) VALUES (?) ON CONFLICT DO NOTHING",
            ((turn_id,) for turn_id in turn_ids),
        )
