"""Removes conversation content. Hashes, verdicts and the audit log stay."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat

from migrator.core.runs import RunRecord
from migrator.core.snapshots import SnapshotPurpose
from migrator.store.sql import TableBase, placeholders
from migrator.store.tables.snapshot_pieces import PieceTable

_RUN_CONTENT_TABLES = ("reports", "model_replies", "aftermaths")
_IDLE = """SELECT target, session_id FROM transcripts s WHERE active_at < ?
    AND target NOT IN (SELECT target FROM runs WHERE ended_at IS NULL)
    AND (EXISTS (SELECT 1 FROM chunks c WHERE c.target = s.target AND c.session_id = s.session_id)
         OR EXISTS (SELECT 1 FROM turns t JOIN turn_contexts ON turn_id = id
                    WHERE t.target = s.target AND t.session_id = s.session_id)
         OR EXISTS (SELECT 1 FROM turns t JOIN turn_slots ON turn_id = id
                    WHERE t.target = s.target AND t.session_id = s.session_id)
         OR EXISTS (SELECT 1 FROM gateway_sessions g
                    WHERE g.target = s.target AND g.session_id = s.session_id AND state <> '')
         OR EXISTS (SELECT 1 FROM observations o WHERE o.target = s.target AND o.session_id = s.session_id))"""


class RemovalStatements(TableBase):
    """Finds and deletes the content that has expired or is to be erased."""

    def _remove_snapshots(self, removal: str, condition: str, *values: object) -> int:
        """Deletes the content of the matching snapshots, marks them with `removal`, and returns how many."""
        chosen = f"removed = '' AND {condition}"
        sessions = defaultdict(set)
        query = f"SELECT target, session_id FROM snapshots WHERE {condition}"
        for target, session_id in self.sql.rows(query, *values):
            sessions[target].add(session_id)
        self.sql.run(
            f"DELETE FROM snapshot_contents WHERE snapshot_id IN (SELECT id FROM snapshots WHERE {chosen})",
            *values,
        )
        for target, session_ids in sessions.items():
            PieceTable(self.sql).release(target, session_ids)
        return self.sql.run(f"UPDATE snapshots SET removed = ? WHERE {chosen}", removal, *values)

    def _remove_run_content(self, removal: str, condition: str, *values: object) -> int:
        """Deletes the matching reports and replies, marks their checks with `removal`, and returns how many."""
        for table in _RUN_CONTENT_TABLES:
            self.sql.run(f"DELETE FROM {table} WHERE {condition}", *values)
        return self.sql.run(
            f"UPDATE checks SET removed = ? WHERE removed = '' AND {condition}", removal, *values
        )

    def unexpired_of_run(self, run_id: str) -> dict[str, tuple[int, int]]:
        """Returns each session that still has content in the run, with how many snapshots and reports."""
        others = "".join(
            f" UNION ALL SELECT DISTINCT session_id, 0, 0 FROM {table} WHERE run_id = ?"
            for table in _RUN_CONTENT_TABLES
        )
        query = f"""SELECT session_id, sum(snapshot), sum(report) FROM (
            SELECT session_id, 1 AS snapshot, 0 AS report FROM snapshots WHERE run_id = ? AND removed = ''
            UNION ALL SELECT session_id, 0, 1 FROM checks WHERE run_id = ? AND removed = ''{others}
            ) AS content GROUP BY session_id ORDER BY session_id"""
        rows = self.sql.rows(query, *repeat(run_id, query.count("?")))
        return {session_id: (snapshots, reports) for session_id, snapshots, reports in rows}

    def expire_in_run(self, run: RunRecord, session_ids: Sequence[str]) -> tuple[int, int]:
        """Removes the content that these sessions have in the run. Returns how many snapshots and reports went."""
        theirs = f"run_id = ? AND session_id IN ({placeholders(len(session_ids))})"
        snapshots = self._remove_snapshots(
            "expired", f"target = ? AND {theirs}", run.target, run.id, *session_ids
        )
        return snapshots, self._remove_run_content("expired", theirs, run.id, *session_ids)

    def manual_snapshots(self, before: float) -> list[str]:
        """Returns the snapshots that were taken outside a run before the given time, and still have their content."""
        return self._column(
            "SELECT id FROM snapshots WHERE removed = '' AND run_id IS NULL AND taken_at < ?", before
        )

    def expire_snapshots(self, snapshot_ids: Sequence[str]) -> int:
        return self._remove_snapshots("expired", f"id IN ({placeholders(len(snapshot_ids))})", *snapshot_ids)

    def erase(self, target: str, session_id: str) -> tuple[int, int]:
        """Removes all of a session's content and attributes. Returns how many snapshots and reports went."""
        its_runs = "run_id IN (SELECT id FROM runs WHERE target = ?) AND session_id = ?"
        self.empty_transcript(target, session_id)
        self.sql.run("DELETE FROM attributes WHERE target = ? AND session_id = ?", target, session_id)
        snapshots = self._remove_snapshots("erased", "target = ? AND session_id = ?", target, session_id)
        reports = self._remove_run_content("erased", its_runs, target, session_id)
        return snapshots, reports

    def was_erased_after(self, seq: int, target: str, session_id: str) -> bool:
        """Returns whether the audit log has an erasure of the session after its record number `seq`."""
        query = """SELECT detail FROM events
            WHERE run_id IS NULL AND seq > ? AND kind = 'erased' AND session_id = ?"""
        return any(detail.startswith(f"{target}: ") for detail in self._column(query, seq, session_id))

    def has_removed_rollback_copy(self, run: RunRecord, session_id: str) -> bool:
        """Returns whether a snapshot that the run's rollback took of the session has expired or was erased."""
        query = """SELECT 1 FROM snapshots
            WHERE target = ? AND session_id = ? AND run_id = ? AND purpose = ? AND removed <> '' """
        return bool(self._row(query, run.target, session_id, run.id, SnapshotPurpose.ROLLBACK))

    def empty_transcript(self, target: str, session_id: str) -> None:
        """Empties a session's transcript, and deletes its signature, contexts, observations and what the gateway holds."""
        of_session = "target = ? AND session_id = ?"
        values = (target, session_id)
        for table in ("chunks", "search_index", "observations", "gateway_sessions", "transcript_ends"):
            self.sql.run(f"DELETE FROM {table} WHERE {of_session}", *values)
        for table in ("turn_contexts", "turn_slots"):
            self.sql.run(
                f"DELETE FROM {table} WHERE turn_id IN (SELECT id FROM turns WHERE {of_session})", *values
            )
        self.sql.run(
            f"UPDATE transcripts SET revision = revision + 1, turns = 0, waiting = 0 WHERE {of_session}",
            *values,
        )

    def idle_since(self, before: float) -> list[tuple[str, str]]:
        """Returns the target and id of each session that was last active before the given time.

        It lists only those that still have a transcript or context here, on targets with no open run.
        """
        return self.sql.rows(f"{_IDLE} ORDER BY target, session_id", before)

    def is_idle_since(self, before: float, target: str, session_id: str) -> bool:
        return bool(self._row(f"{_IDLE} AND target = ? AND session_id = ?", before, target, session_id))

    def restored_copies(self, target: str, session_id: str) -> list[str]:
        """Returns the sessions that were restored from this one's snapshots, or from those of such a copy."""
        query = """SELECT e.session_id FROM snapshots s JOIN events e ON e.kind = 'restored' AND e.detail = 'from ' || s.id
            WHERE s.target = ? AND s.session_id = ?"""
        copies: list[str] = []
        sources = [session_id]
        while sources:
            restored = self._column(query, target, sources.pop())
            found = [copy for copy in restored if copy not in (session_id, *copies)]
            copies += found
            sources += found
        return copies
