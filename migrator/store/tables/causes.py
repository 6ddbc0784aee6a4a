"""Stores the causes that a run has found, the sessions that show them, and what was decided about each."""

from collections import defaultdict

from migrator.core.causes import CauseExample, RunCause
from migrator.core.findings import Cause
from migrator.core.holds import Decision
from migrator.store.sql import TableBase


class CauseTable(TableBase):
    """Reads and writes a run's causes."""

    def add(self, run_id: str, cause: Cause, example: CauseExample) -> bool:
        """Records that a session shows the cause. Returns whether the cause is new to the run."""
        is_new = self.sql.run(
            "INSERT INTO causes (run_id, id, summary, firm, explained_by) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(run_id, cause.id, cause.summary, cause.firm, cause.explained_by),
        )
        if cause.firm and not is_new:
            self.sql.run("UPDATE causes SET firm = 1 WHERE run_id = ? AND id = ?", run_id, cause.id)
        self.sql.run(
            "INSERT INTO cause_examples (run_id, session_id, step, cause_id, turn) VALUES (?, ?, ?, ?, ?)",
            *(run_id, example.session_id, example.step, cause.id, example.turn),
        )
        return bool(is_new)

    def clear_examples(self, run_id: str, session_id: str, step: int) -> None:
        """Forgets which causes one check of a session showed."""
        query = "DELETE FROM cause_examples WHERE run_id = ? AND session_id = ? AND step = ?"
        self.sql.run(query, run_id, session_id, step)

    def all(self, run_id: str) -> list[RunCause]:
        """Lists the run's causes: undecided before decided, then firm before others, then the commonest first.

        An undecided cause is left out if retries have cleared all of its examples.
        """
        examples = defaultdict(list)
        query = "SELECT cause_id, session_id, step, turn FROM cause_examples WHERE run_id = ? ORDER BY step, session_id"
        for cause_id, *example in self.sql.rows(query, run_id):
            examples[cause_id].append(CauseExample(*example))

        causes = []
        query = "SELECT id, summary, firm, explained_by, decision, decided_by FROM causes WHERE run_id = ?"
        for cause_id, summary, firm, explained_by, stored_decision, decided_by in self.sql.rows(
            query, run_id
        ):
            if examples[cause_id] or stored_decision:
                cause = Cause(id=cause_id, summary=summary, firm=bool(firm), explained_by=explained_by)
                decision = Decision(stored_decision) if stored_decision else None
                causes.append(RunCause(cause, examples[cause_id], decision, decided_by))
        return sorted(
            causes, key=lambda one: (bool(one.decision), not one.cause.firm, -len(one.examples), one.id)
        )

    def accepted(self, run_id: str) -> set[str]:
        """Returns the ids of the causes that were accepted in the run."""
        return set(self._column("SELECT id FROM causes WHERE run_id = ? AND decision = 'accept'", run_id))

    def decide(self, run_id: str, cause_id: str, decision: Decision, by: str) -> None:
        """Records a decision on a cause, unless it has one already."""
        query = (
            "UPDATE causes SET decision = ?, decided_by = ? WHERE run_id = ? AND id = ? AND decision IS NULL"
        )
        self.sql.run(query, decision, by, run_id, cause_id)

    def record_rollback(self, run_id: str, session_id: str) -> None:
        """Records that a cause rolled the session back, so that accepting the cause can move it again."""
        query = "INSERT INTO cause_rollbacks (run_id, session_id) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.sql.run(query, run_id, session_id)

    def pop_rollback(self, run_id: str, session_id: str) -> bool:
        """Deletes the record that a cause rolled this session back, and returns whether there was one."""
        return bool(
            self.sql.run(
                "DELETE FROM cause_rollbacks WHERE run_id = ? AND session_id = ?", run_id, session_id
            )
        )
