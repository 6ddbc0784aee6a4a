"""Removes conversation content. Hashes, verdicts and the audit log stay."""

from migrator.store.sql import Tables

_OF_A_RUN = ("reports", "model_replies", "aftermaths")


class Removals(Tables):
    def _snapshots(self, how: str, condition: str, *values: object) -> int:
        chosen = f"removed = '' AND {condition}"
        self.sql.run(
            f"DELETE FROM snapshot_contents WHERE snapshot_id IN (SELECT id FROM snapshots WHERE {chosen})",
            *values,
        )
        return self.sql.run(f"UPDATE snapshots SET removed = ? WHERE {chosen}", how, *values)

    def _of_runs(self, how: str, condition: str, *values: object) -> int:
        for table in _OF_A_RUN:
            self.sql.run(f"DELETE FROM {table} WHERE {condition}", *values)
        return self.sql.run(f"UPDATE checks SET removed = ? WHERE removed = '' AND {condition}", how, *values)

    def expire_run(self, run_id: str) -> tuple[int, int]:
        """Returns how many snapshots and reports went."""
        return self._snapshots("expired", "run_id = ?", run_id), self._of_runs(
            "expired", "run_id = ?", run_id
        )

    def expire_manual_snapshots(self, before: float) -> int:
        return self._snapshots("expired", "run_id IS NULL AND taken_at < ?", before)

    def erase(self, target: str, session_id: str) -> tuple[int, int]:
        its_runs = "run_id IN (SELECT id FROM runs WHERE target = ?) AND session_id = ?"
        self.transcript(target, session_id)
        return (
            self._snapshots("erased", "target = ? AND session_id = ?", target, session_id),
            self._of_runs("erased", its_runs, target, session_id),
        )

    def transcript(self, target: str, session_id: str) -> None:
        its, values = "target = ? AND session_id = ?", (target, session_id)
        self.sql.run(f"DELETE FROM chunks WHERE {its}", *values)
        self.sql.run(
            f"DELETE FROM turn_contexts WHERE turn_id IN (SELECT id FROM turns WHERE {its})", *values
        )
        self.sql.run(
            f"UPDATE transcripts SET revision = revision + 1, turns = 0, waiting = 0 WHERE {its}", *values
        )

    def idle_since(self, before: float) -> list[tuple[str, str]]:
        """Sessions that still have a transcript or context here, on targets with no open run."""
        query = """SELECT target, session_id FROM transcripts s WHERE active_at < ?
            AND target NOT IN (SELECT target FROM runs WHERE ended_at IS NULL)
            AND (EXISTS (SELECT 1 FROM chunks c WHERE c.target = s.target AND c.session_id = s.session_id)
                 OR EXISTS (SELECT 1 FROM turns t JOIN turn_contexts ON turn_id = id
                            WHERE t.target = s.target AND t.session_id = s.session_id))"""
        return self.sql.rows(query, before)

    def restored_from(self, target: str, session_id: str) -> list[str]:
        query = """SELECT e.session_id FROM snapshots s JOIN events e ON e.kind = 'restored' AND e.detail = 'from ' || s.id
            WHERE s.target = ? AND s.session_id = ?"""
        copies: list[str] = []
        sources = [session_id]
        while sources:
            found = [
                copy
                for copy in self._column(query, target, sources.pop())
                if copy not in (session_id, *copies)
            ]
            copies, sources = copies + found, sources + found
        return copies
