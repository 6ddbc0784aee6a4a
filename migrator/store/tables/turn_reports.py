"""Stores what ready-made hooks saw of their turns' requests."""

from collections.abc import Sequence
from dataclasses import dataclass

from migrator.core.stored_records import read_stored_json
from migrator.core.turn_reports import Observation, TurnNotes, TurnReport
from migrator.core.values import sha256, to_json
from migrator.store.sql import TableBase
from migrator.store.tables.turns import TurnRecord


@dataclass(frozen=True, slots=True)
class ReportedTurns:
    """The turns of one host that had the same report."""

    report: TurnReport
    host: str
    turns: int
    last_at: float
    """When the newest of them began."""


class TurnReportTable(TableBase):
    """Reads and writes turns' reports, recovered slots and observations."""

    def add(self, turns: Sequence[tuple[TurnRecord, TurnNotes]]) -> None:
        """Stores each turn's notes, unless they are stored already."""
        reports = []
        slots = []
        for turn, notes in turns:
            session = (turn.target, turn.session_id)
            host = turn.hook.host if turn.hook else ""
            report = to_json(notes.report.model_dump())
            reports.append((turn.id, *session, turn.started_at, host, int(notes.unhooked), report))
            if notes.slots:
                slots.append((turn.id, to_json(notes.slots)))
        # Rows are written in order of key, so that two hooks cannot each wait for a row that the other has locked.
        self.sql.run_many(
            """INSERT INTO turn_reports (turn_id, target, session_id, at, host, unhooked, body)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            sorted(reports),
        )
        self.sql.run_many(
            "INSERT INTO turn_slots (turn_id, body) VALUES (?, ?) ON CONFLICT DO NOTHING", sorted(slots)
        )
        self.add_observations(turns)

    def add_observations(self, turns: Sequence[tuple[TurnRecord, TurnNotes]]) -> None:
        """Stores what shadow mode observed in each turn, unless its session has shown that before."""
        observations = []
        for turn, notes in turns:
            for observation in notes.observations:
                body = to_json(observation.model_dump())
                observations.append((turn.target, turn.session_id, sha256(body), turn.started_at, body))
        self.sql.run_many(
            """INSERT INTO observations (target, session_id, digest, at, body)
            VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            sorted(observations),
        )

    def since(self, target: str, since: float) -> list[ReportedTurns]:
        """Returns each host's distinct reports of the turns that began after the given time, newest first."""
        query = """SELECT body, host, count(*), max(at) FROM turn_reports
            WHERE target = ? AND at > ? GROUP BY body, host ORDER BY 4 DESC"""
        rows = self.sql.rows(query, target, since)
        return [ReportedTurns(read_stored_json(TurnReport, body), *rest) for body, *rest in rows]

    def unhooked(self, target: str) -> list[ReportedTurns]:
        """Returns each host's distinct reports of the turns that count as unhooked."""
        query = """SELECT body, host, count(*), max(at) FROM turn_reports
            WHERE target = ? AND unhooked = 1 GROUP BY body, host"""
        rows = self.sql.rows(query, target)
        return [ReportedTurns(read_stored_json(TurnReport, body), *rest) for body, *rest in rows]

    def observations(self, target: str, limit: int) -> list[tuple[str, Observation]]:
        """Returns the newest observations first, each with the id of its session."""
        query = "SELECT session_id, body FROM observations WHERE target = ? ORDER BY at DESC, digest LIMIT ?"
        rows = self.sql.rows(query, target, limit)
        return [(session_id, read_stored_json(Observation, body)) for session_id, body in rows]

    def restart_unhooked_count(self, target: str) -> None:
        """Stops counting the target's turns so far as unhooked."""
        self.sql.run("UPDATE turn_reports SET unhooked = 0 WHERE target = ? AND unhooked = 1", target)
