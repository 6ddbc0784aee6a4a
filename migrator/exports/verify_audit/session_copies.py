"""Compares the list of copied sessions, by which `erase` finds them, with the audit log."""

from migrator.core.staging import SessionAddress
from migrator.exports.verify_audit.findings import Findings
from migrator.store import Tx
from migrator.store.tables.session_copies import COPIED, copy_detail
from migrator.text import storable


def verify_session_copies(tx: Tx, findings: Findings) -> None:
    """Reports each copy that only the table, or only the log, knows of."""
    records = tx.sql.rows("SELECT session_id, detail FROM events WHERE kind = ?", COPIED)
    logged = {(original_id, detail.rpartition(", ")[0]) for original_id, detail in records}
    rows = tx.sql.rows("SELECT original_id, original_target, target, session_id FROM session_copies")
    stored = {
        (original_id, storable(copy_detail(original_target, SessionAddress(*copy))))
        for original_id, original_target, *copy in rows
    }
    for original_id, detail in sorted(logged ^ stored):
        findings.problem(
            f"The record that session {original_id!r} was copied {detail} is not as in the audit log."
        )
