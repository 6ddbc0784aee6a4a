"""Reads the table of seals, and holds each batch of it against the audit log."""

from collections import defaultdict
from dataclasses import dataclass, field

from migrator.exports.verify_audit.findings import Findings
from migrator.exports.verify_audit.log import AuditLog, DefaultChange
from migrator.store import Tx
from migrator.store.seals import Seal, SealKind, batch_seal


@dataclass(slots=True)
class TargetSeals:
    """What was sealed on one target. The dictionaries are by session."""

    chunks: dict[str, dict[int, str]] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    removals: dict[str, int] = field(default_factory=dict)
    defaults: list[DefaultChange] = field(default_factory=list)


Seals = defaultdict[str, TargetSeals]


def read_seals(tx: Tx, log: AuditLog, found: Findings) -> Seals:
    """Returns the seals of each target. A batch that is not as the log records it is reported and left out."""
    seals: Seals = defaultdict(TargetSeals)
    for (batch,) in tx.sql.rows("SELECT DISTINCT batch FROM seals ORDER BY batch"):
        if batch not in log.batches:
            found.problem(f"Batch {batch} of the seals is not in the audit log.")
    for batch, (seq, logged) in log.batches.items():
        rows = tx.sql.rows(
            "SELECT kind, target, session_id, revision, value FROM seals WHERE batch = ?", batch
        )
        with found.reading(f"Batch {batch} of the seals"):
            if batch_seal(rows) != logged:
                found.problem(f"Batch {batch} of the seals was altered or removed.")
                continue
            for seal in map(Seal._make, rows):
                _file(seals[seal.target], seal, seq)
    return seals


def _file(seals: TargetSeals, seal: Seal, seq: int) -> None:
    match seal.kind:
        case SealKind.CHUNK:
            seals.chunks.setdefault(seal.session_id, {})[seal.revision] = seal.value
        case SealKind.PIN:
            seals.pins[seal.session_id] = seal.value
        case SealKind.REMOVAL:
            seals.removals[seal.session_id] = seal.revision
        case SealKind.DEFAULT:
            seals.defaults.append(DefaultChange(seq, None, seal.value))
