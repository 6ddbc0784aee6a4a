"""Compares the record of a run's label with the audit log. A rollback moves the label to wherever that record says."""

from migrator.core.labels import LABEL_EVENT, LABEL_FAILURE_EVENT
from migrator.exports.verify_audit.findings import Findings
from migrator.store import Tx
from migrator.store.tables.label_moves import label_seal

_ALL = 2**31


def verify_label_move(tx: Tx, run_id: str, findings: Findings) -> None:
    events = tx.events.after(run_id, 0, _ALL, (LABEL_EVENT, LABEL_FAILURE_EVENT))
    logged = events[-1].detail.rpartition("; ")[2] if events else None
    move = tx.labels.get(run_id)
    stored = label_seal(move) if move else None
    if stored != logged:
        findings.problem(f"The record of the label that run {run_id} moved is not the one in the audit log.")
