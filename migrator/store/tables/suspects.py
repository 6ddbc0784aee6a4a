"""Stores a run's suspects, and the evidence for each."""

from collections.abc import Set
from dataclasses import replace

from migrator.core.suspects import Suspect
from migrator.store.sql import Row, Sql, TableBase, placeholders

_KEY = "session_id, step, attempt, turn"
_EVIDENCE = ("new_worse", "old_worse", "ties", "causes", "confirmed", "firm_cause")
_SELECT = f"SELECT {_KEY}, {', '.join(_EVIDENCE)} FROM suspects WHERE run_id = ?"
_ONE_SUSPECT = "session_id = ? AND step = ? AND attempt = ? AND turn = ?"


def _to_suspect(row: Row) -> Suspect:
    *counts, causes, confirmed, firm_cause = row
    suspect = Suspect(*counts)
    return replace(suspect, causes=tuple(causes.split()), confirmed=bool(confirmed), firm_cause=firm_cause)


class SuspectTable(TableBase):
    """Reads and writes the suspects of one run."""

    def __init__(self, sql: Sql, run_id: str) -> None:
        super().__init__(sql)
        self._run_id = run_id

    def get(self, suspect: Suspect) -> Suspect | None:
        row = self._row(f"{_SELECT} AND {_ONE_SUSPECT}", self._run_id, *suspect.key)
        return _to_suspect(row) if row else None

    def put(self, suspect: Suspect) -> None:
        """Stores a suspect, or replaces its stored evidence."""
        changing = (*_EVIDENCE, "log_factor")
        assignments = ", ".join(f"{name} = excluded.{name}" for name in changing)
        self.sql.run(
            f"""INSERT INTO suspects (run_id, {_KEY}, {", ".join(changing)}) VALUES ({placeholders(12)})
            ON CONFLICT (run_id, {_KEY}) DO UPDATE SET {assignments}""",
            *(self._run_id, *suspect.key, suspect.new_worse, suspect.old_worse, suspect.ties),
            *(" ".join(suspect.causes), suspect.confirmed, suspect.firm_cause, suspect.log_factor),
        )

    def log_stake(self) -> float:
        """Returns the logarithm of the run's stake, which is the combined evidence of its unconfirmed suspects."""
        query = "SELECT coalesce(sum(log_factor), 0) FROM suspects WHERE run_id = ? AND confirmed = 0"
        return float(self._value(query, self._run_id))

    def pairs_of_cause(self, firm_cause: str) -> tuple[int, int]:
        """Returns in how many pairs of the cause's unconfirmed suspects the new side was worse, and in how many the old."""
        query = """SELECT coalesce(sum(new_worse), 0), coalesce(sum(old_worse), 0) FROM suspects
            WHERE run_id = ? AND firm_cause = ? AND confirmed = 0"""
        [(new_worse, old_worse)] = self.sql.rows(query, self._run_id, firm_cause)
        return new_worse, old_worse

    def leaders(self) -> list[Suspect]:
        """Returns the unconfirmed suspects whose evidence points to harm, which are those with a stake above 1."""
        rows = self.sql.rows(f"{_SELECT} AND confirmed = 0 AND log_factor > 0", self._run_id)
        return list(map(_to_suspect, rows))

    def known_causes(self) -> set[str]:
        """Returns the ids of the causes that the run has confirmed."""
        return set(self._column("SELECT id FROM causes WHERE run_id = ?", self._run_id))

    def forget(self, accepted: Set[str]) -> None:
        """Removes the evidence for causes that have been accepted, so that it cannot help to confirm another."""
        for row in self.sql.rows(f"{_SELECT} AND log_factor > 0", self._run_id):
            suspect = _to_suspect(row)
            if accepted >= set(suspect.causes):
                self.sql.run(
                    f"DELETE FROM suspects WHERE run_id = ? AND {_ONE_SUSPECT}", self._run_id, *suspect.key
                )
