"""Reads the turns that shadow mode observed before there was a template, so that their slots can be filled in."""

from collections.abc import Iterable
from dataclasses import dataclass

from migrator.core.stored_records import read_stored_json
from migrator.core.turn_reports import Observation, TurnReport
from migrator.core.values import JsonObject, to_json
from migrator.store.sql import TableBase


@dataclass(frozen=True, slots=True)
class ShadowTurn:
    """A turn in shadow mode, with the observations that its session had by the end of it, oldest first."""

    id: str
    observations: list[Observation]


class ShadowTurnTable(TableBase):
    """Finds the shadow turns that have no recovered slots, and stores those."""

    def sessions(self, target: str) -> list[str]:
        """Lists the observed sessions that have no snapshot. A turn that a snapshot has copied must not change."""
        query = """SELECT DISTINCT session_id FROM observations o WHERE target = ? AND NOT EXISTS
            (SELECT 1 FROM snapshots s WHERE s.target = o.target AND s.session_id = o.session_id)"""
        return self._column(query, target)

    def without_slots(self, target: str, session_id: str) -> list[ShadowTurn]:
        query = "SELECT at, body FROM observations WHERE target = ? AND session_id = ? ORDER BY at"
        observed = [
            (at, read_stored_json(Observation, body)) for at, body in self.sql.rows(query, target, session_id)
        ]
        query = """SELECT t.id, r.at, r.body FROM turns t JOIN turn_reports r ON r.turn_id = t.id
            WHERE t.target = ? AND t.session_id = ? AND NOT EXISTS (SELECT 1 FROM turn_slots WHERE turn_id = t.id)"""
        return [
            ShadowTurn(turn_id, [observation for at, observation in observed if at <= began])
            for turn_id, began, report in self.sql.rows(query, target, session_id)
            if read_stored_json(TurnReport, report).shadow
        ]

    def add_slots(self, slots: Iterable[tuple[str, JsonObject]]) -> None:
        """Stores the values of the slots for each turn, given by its id."""
        self.sql.run_many(
            "INSERT INTO turn_slots (turn_id, body) VALUES (?, ?) ON CONFLICT DO NOTHING",
            ((turn_id, to_json(values)) for turn_id, values in slots),
        )
