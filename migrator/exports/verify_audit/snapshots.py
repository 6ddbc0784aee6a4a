"""Compares each snapshot's record with the audit log and with its exact copy, and checks the pieces they share."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from migrator.core.errors import DamagedSnapshotError, RemovedError
from migrator.core.sessions import Pin
from migrator.core.snapshots import Snapshot, SnapshotPurpose
from migrator.exports.verify_audit.findings import Findings, Gap
from migrator.exports.verify_audit.log import AuditLog
from migrator.store import Tx
from migrator.text import plural


@dataclass(slots=True)
class ExactCopies:
    """What the intact exact copies say, so that other rows can be compared with them."""

    pins: dict[str, Pin] = field(default_factory=dict)
    """The pin in each copy, by snapshot id."""
    revisions: dict[str, str] = field(default_factory=dict)
    """The revision of the transcript in each copy, by snapshot id."""
    ids: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    """The snapshot ids, by target and then by session."""


def verify_snapshots(tx: Tx, log: AuditLog, findings: Findings) -> ExactCopies:
    """Verifies every snapshot, and returns what the intact ones say."""
    copies = ExactCopies()
    ids = tx.snapshots.ids()
    for snapshot_id in sorted(log.snapshots.keys() - ids):
        findings.problem(f"Snapshot {snapshot_id} is missing.")
    for snapshot_id in ids:
        with findings.reading(f"Snapshot {snapshot_id}"):
            try:
                if snapshot := tx.snapshots.get(snapshot_id):
                    _verify_record(snapshot, log, findings)
                    _verify_copy(tx, snapshot, log, copies, findings)
            except DamagedSnapshotError as error:
                findings.problem(str(error))
            if tx.snapshots.summary_lacks_a_piece(snapshot_id):
                findings.problem(f"A piece of the summary in snapshot {snapshot_id} is missing or altered.")
    _verify_uses_of_pieces(tx, findings)
    return copies


def _verify_uses_of_pieces(tx: Tx, findings: Findings) -> None:
    """Verifies the rows by which `erase` and `prune` tell which pieces to delete, and which to keep."""
    for target, session_id in tx.snapshots.pieces.misrecorded_sessions():
        findings.problem(
            f"The pieces recorded for session {session_id!r} of target `{target}` are not those that its snapshots name."
        )
    if unused := tx.snapshots.pieces.count_unused():
        findings.problem(
            f"The store has {plural(unused, 'piece')} of snapshots that no session is recorded for."
        )


def _verify_record(snapshot: Snapshot, log: AuditLog, findings: Findings) -> None:
    logged = log.snapshots.get(snapshot.id)
    identity = (snapshot.seal, snapshot.run_id, snapshot.session_id)
    if logged is None and snapshot.purpose is SnapshotPurpose.ROLLBACK:
        findings.gap(Gap.ROLLBACK_COPY)
    elif logged is None:
        findings.problem(f"Snapshot {snapshot.id} is not in the audit log.")
    elif (logged.seal, logged.run_id, logged.session_id) != identity:
        findings.problem(f"Snapshot {snapshot.id} is not the one that the audit log records.")
    elif logged.valid != snapshot.validation.valid:
        findings.problem(
            f"The validation of snapshot {snapshot.id} is not the one that the audit log records."
        )


def _verify_copy(tx: Tx, snapshot: Snapshot, log: AuditLog, copies: ExactCopies, findings: Findings) -> None:
    """Compares a snapshot's record with its exact copy, and adds it to `copies` if they agree."""
    try:
        exact = json.loads(tx.snapshots.exact_copy(snapshot))
    except RemovedError:
        if not log.explains_removal(snapshot.target, snapshot.session_id, snapshot.run_id):
            findings.problem(
                f"The content of snapshot {snapshot.id} is gone, and the audit log does not say why."
            )
        return
    stored_pin = exact["pin"]
    pin = Pin(stored_pin["digest"], stored_pin["run_id"], stored_pin["epoch"], stored_pin["handover"])
    recorded = (snapshot.session_id, snapshot.epoch, snapshot.turns_begun, snapshot.revision)
    if recorded != (exact["id"], pin.epoch, exact["turns_begun"], exact["revision"]):
        findings.problem(f"The record of snapshot {snapshot.id} does not match its exact copy.")
        return
    copies.pins[snapshot.id] = pin
    copies.revisions[snapshot.id] = snapshot.revision
    copies.ids[snapshot.target].setdefault(snapshot.session_id, []).append(snapshot.id)
