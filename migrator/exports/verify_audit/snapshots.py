"""Holds each snapshot against the audit log, and its record against its exact copy."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from migrator.core.errors import DamagedSnapshotError, RemovedError
from migrator.core.sessions import Pin
from migrator.core.snapshots import Purpose, Snapshot
from migrator.exports.verify_audit.findings import Findings, Gap
from migrator.exports.verify_audit.log import AuditLog
from migrator.store import Tx


@dataclass(slots=True)
class ExactCopies:
    """The snapshots whose exact copies are whole, and so can vouch for other rows."""

    pins: dict[str, Pin] = field(default_factory=dict)
    """The pin that each saw, by its id."""
    revisions: dict[str, str] = field(default_factory=dict)
    """The revision of the transcript that each holds, by its id."""
    ids: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    """By target and session."""


def verify_snapshots(tx: Tx, log: AuditLog, found: Findings) -> ExactCopies:
    copies = ExactCopies()
    ids = tx.snapshots.ids()
    for snapshot_id in sorted(log.snapshots.keys() - ids):
        found.problem(f"Snapshot {snapshot_id} is missing.")
    for snapshot_id in ids:
        with found.reading(f"Snapshot {snapshot_id}"):
            try:
                if snapshot := tx.snapshots.get(snapshot_id):
                    _verify_record(snapshot, log, found)
                    _verify_copy(tx, snapshot, log, copies, found)
            except DamagedSnapshotError as error:
                found.problem(str(error))
    return copies


def _verify_record(snapshot: Snapshot, log: AuditLog, found: Findings) -> None:
    logged = log.snapshots.get(snapshot.id)
    if logged is None and snapshot.purpose is Purpose.ROLLBACK:
        found.gap(Gap.ROLLBACK_COPY)
    elif logged is None:
        found.problem(f"Snapshot {snapshot.id} is not in the audit log.")
    elif (logged.seal, logged.run_id, logged.session_id) != (
        snapshot.seal,
        snapshot.run_id,
        snapshot.session_id,
    ):
        found.problem(f"Snapshot {snapshot.id} is not the one that the audit log records.")
    elif logged.valid != snapshot.validation.valid:
        found.problem(f"The validation of snapshot {snapshot.id} is not the one that the audit log records.")


def _verify_copy(tx: Tx, snapshot: Snapshot, log: AuditLog, copies: ExactCopies, found: Findings) -> None:
    try:
        exact = json.loads(tx.snapshots.exact(snapshot))
    except RemovedError:
        if not log.explains_removal(snapshot.target, snapshot.session_id, snapshot.run_id):
            found.problem(
                f"The content of snapshot {snapshot.id} is gone, and the audit log does not say why."
            )
        return
    seen = exact["pin"]
    pin = Pin(seen["digest"], seen["run_id"], seen["epoch"], seen["handover"])
    recorded = (snapshot.session_id, snapshot.epoch, snapshot.turns_begun, snapshot.revision)
    if recorded != (exact["id"], pin.epoch, exact["turns_begun"], exact["revision"]):
        found.problem(f"The record of snapshot {snapshot.id} does not match its exact copy.")
        return
    copies.pins[snapshot.id] = pin
    copies.revisions[snapshot.id] = snapshot.revision
    copies.ids[snapshot.target].setdefault(snapshot.session_id, []).append(snapshot.id)
