"""Reads the table of seals, and compares each batch of them with the audit log.

These seals are hashes of rows that were written outside a run and the hook, as by an import. The log has one hash
for each batch.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from migrator.exports.verify_audit.findings import Findings
from migrator.exports.verify_audit.log import AuditLog, DefaultChange
from migrator.store import Tx
from migrator.store.seals import Seal, SealKind, batch_seal


@dataclass(slots=True)
class TargetSeals:
    """The seals of one target. The dictionaries are keyed by session id."""

    chunks: dict[str, dict[int, str]] = field(default_factory=dict)
    """The hash of each chunk of imported or restored messages, by its revision."""
    pins: dict[str, str] = field(default_factory=dict)
    removals: dict[str, int] = field(default_factory=dict)
    """The revision at which the transcript was emptied."""
    defaults: list[DefaultChange] = field(default_factory=list)


Seals = defaultdict[str, TargetSeals]


def read_seals(tx: Tx, log: AuditLog, findings: Findings) -> Seals:
    """Returns the seals of each target. A batch that is not as the log records it is reported and left out."""
    seals: Seals = defaultdict(TargetSeals)
    for (batch,) in tx.sql.rows("SELECT DISTINCT batch FROM seals ORDER BY batch"):
        if batch not in log.batches:
            findings.problem(f"Batch {batch} of the seals is not in the audit log.")
    for batch, (seq, logged) in log.batches.items():
        rows = tx.sql.rows(
            "SELECT kind, target, session_id, revision, value FROM seals WHERE batch = ?", batch
        )
        with findings.reading(f"Batch {batch} of the seals"):
            if batch_seal(rows) != logged:
                findings.problem(f"Batch {batch} of the seals was altered or removed.")
                continue
            for seal in map(Seal._make, rows):
                _add_seal(seals[seal.target], seal, seq)
    return seals


def _add_seal(seals: TargetSeals, seal: Seal, seq: int) -> None:
    match seal.kind:
        case SealKind.CHUNK:
            seals.chunks.setdefault(seal.session_id, {})[seal.revision] = seal.value
        case SealKind.PIN:
            seals.pins[seal.session_id] = seal.value
        case SealKind.REMOVAL:
            seals.removals[seal.session_id] = seal.revision
        case SealKind.DEFAULT:
            seals.defaults.append(DefaultChange(seq, None, seal.value))
