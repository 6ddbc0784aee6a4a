"""Stores holds, which keep a run from going on, and tickets, which are about one session."""

from collections.abc import Iterable
from dataclasses import replace

from migrator.core.audit import DRIVER, Actor
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.runs import Run
from migrator.store.sql import Row, Sql, TableBase, columns, literals
from migrator.store.tables.events import EventTable

_SELECT = f"SELECT {columns(Hold)} FROM holds"


def _to_hold(row: Row) -> Hold:
    hold = Hold(*row)
    decision = Decision(hold.decision) if hold.decision else None
    return replace(hold, kind=HoldKind(hold.kind), decision=decision)


class HoldTable(TableBase):
    """Reads and writes holds and tickets. Opening or deciding one adds its audit event."""

    def __init__(self, sql: Sql, events: EventTable) -> None:
        super().__init__(sql)
        self._events = events

    def add(
        self,
        now: float,
        run: Run,
        kind: HoldKind,
        detail: str,
        *,
        session_id: str | None = None,
        lifts_at: float | None = None,
    ) -> None:
        number = self._value("SELECT coalesce(max(id), 0) + 1 FROM holds")
        self.sql.run(
            """INSERT INTO holds (id, run_id, step, kind, detail, session_id, opened_at, lifts_at)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            *(number, run.id, run.step, kind, detail, session_id, now, lifts_at),
        )
        # A `held` event is sent to webhooks. Every large run begins by enrolling, which should alert nobody.
        event = "enrolling" if kind is HoldKind.ENROLLING else "held"
        self._events.add(now, event, DRIVER, f"hold {number} ({kind}): {detail}", run.id, session_id)

    def get(self, run_id: str, hold_id: int) -> Hold | None:
        row = self._row(f"{_SELECT} WHERE run_id = ? AND id = ?", run_id, hold_id)
        return _to_hold(row) if row else None

    def list_open(self, run_id: str) -> list[Hold]:
        """Returns the run's open holds and tickets, oldest first."""
        rows = self.sql.rows(f"{_SELECT} WHERE run_id = ? AND closed_at IS NULL ORDER BY id", run_id)
        return list(map(_to_hold, rows))

    def of_kinds(self, run_id: str, kinds: Iterable[HoldKind], *, since_step: int) -> list[Hold]:
        """Returns the holds of these kinds that are open, or were opened at this step or later."""
        query = f"""{_SELECT} WHERE run_id = ? AND kind IN ({literals(kinds)})
            AND (step >= ? OR closed_at IS NULL) ORDER BY id"""
        return list(map(_to_hold, self.sql.rows(query, run_id, since_step)))

    def open_kinds(self, run_id: str) -> dict[HoldKind, float | None]:
        """Returns each kind of hold that is open, with the time at which it lifts by itself, if it does."""
        query = "SELECT kind, min(lifts_at) FROM holds WHERE run_id = ? AND closed_at IS NULL GROUP BY kind"
        return {HoldKind(kind): lifts_at for kind, lifts_at in self.sql.rows(query, run_id)}

    def accepted(self, run_id: str, step: int) -> dict[HoldKind, str]:
        """Returns each kind of hold that was accepted in this step, with who accepted it."""
        query = """SELECT kind, max(decided_by) FROM holds
            WHERE run_id = ? AND step = ? AND decision = 'accept' GROUP BY kind"""
        return {HoldKind(kind): name for kind, name in self.sql.rows(query, run_id, step)}

    def ever_opened(self, run_id: str, kind: HoldKind) -> bool:
        return bool(self._row("SELECT 1 FROM holds WHERE run_id = ? AND kind = ? LIMIT 1", run_id, kind))

    def decide(self, now: float, hold: Hold, decision: Decision, actor: Actor) -> None:
        query = "UPDATE holds SET closed_at = ?, decision = ?, decided_by = ? WHERE id = ?"
        self.sql.run(query, now, decision, actor.name, hold.id)
        detail = f"{decision} on hold {hold.id} ({hold.kind})"
        self._events.add(now, "decided", actor, detail, hold.run_id, hold.session_id)

    def withdraw(
        self, now: float, run_id: str, *, session_id: str | None = None, kind: HoldKind | None = None
    ) -> None:
        """Closes holds that no longer need an answer: all the run's, or those of a session or kind."""
        self.sql.run(
            """UPDATE holds SET closed_at = ? WHERE run_id = ? AND closed_at IS NULL
            AND kind = coalesce(?, kind) AND (CAST(? AS TEXT) IS NULL OR session_id = ?)""",
            *(now, run_id, kind, session_id, session_id),
        )

    def withdraw_one(self, now: float, hold_id: int) -> None:
        self.sql.run("UPDATE holds SET closed_at = ? WHERE id = ? AND closed_at IS NULL", now, hold_id)

    def withdraw_verdict_tickets(self, now: float, run_id: str, session_id: str) -> None:
        """Closes a session's tickets about its checks. One about its snapshot still needs its answer."""
        for kind in HoldKind:
            if kind.follows_a_check:
                self.withdraw(now, run_id, session_id=session_id, kind=kind)
