"""Compares a store's tables with its audit log and its snapshots, and names whatever was edited.

`log` checks the hash chain and replays the records, to learn what the tables should contain. Each of the other
modules compares one kind of row with that. A seal is a hash of some rows that migrator put in the log when it wrote
them. docs/verify.md lists what can and cannot be detected.
"""

from migrator.core.audit import Verification
from migrator.exports.verify_audit import checks, decisions, metrics, pins, runs, snapshots, transcripts
from migrator.exports.verify_audit.findings import Findings
from migrator.exports.verify_audit.labels import verify_label_move
from migrator.exports.verify_audit.log import AuditLog
from migrator.exports.verify_audit.seals import read_seals
from migrator.exports.verify_audit.session_copies import verify_session_copies
from migrator.store import Tx
from migrator.text import plural


def verify_store(tx: Tx, expected: str | None) -> Verification:
    """Verifies one committed state of the store. `expected` is a digest that an earlier verification gave."""
    findings = Findings()
    log = AuditLog(tx, expected, findings)
    seals = read_seals(tx, log, findings)
    copies = snapshots.verify_snapshots(tx, log, findings)
    for run_id, logged in log.runs.items():
        with findings.reading(f"Run {run_id}"):
            runs.verify_run(tx, logged, copies, findings)
        with findings.reading(f"A check of run {run_id}"):
            checks.verify_checks(tx, log, logged, findings)
        with findings.reading(f"A hold or cause of run {run_id}"):
            decisions.verify_holds(tx, logged, findings)
            decisions.verify_causes(tx, logged, findings)
        with findings.reading(f"A metric of run {run_id}"):
            metrics.verify_metrics(tx, run_id, findings)
        with findings.reading(f"The label of run {run_id}"):
            verify_label_move(tx, run_id, findings)
    runs.find_added_runs(tx, log, findings)
    pins.verify_instructions(tx, findings)
    for target in pins.all_targets(tx, log, seals):
        with findings.reading(f"A pin of target `{target}`"):
            pins.verify_pins(tx, target, log, seals, copies, findings)
        with findings.reading(f"A transcript of target `{target}`"):
            transcripts.verify_transcripts(tx, target, log, seals, copies, findings)
    with findings.reading("The record of a copied session"):
        verify_session_copies(tx, findings)
    transcripts.verify_unsealed_prunings(log, findings)
    return Verification(_describe_size(tx, log), log.digest, findings.problems, findings.unchecked)


def _describe_size(tx: Tx, log: AuditLog) -> str:
    tables = {"snapshot": "snapshots", "run": "runs", "check": "checks", "pin": "pins"}
    counts = [plural(log.length, "audit record")]
    counts += (plural(_count_rows(tx, table), noun) for noun, table in tables.items())
    return f"{', '.join(counts)} and {plural(_count_rows(tx, 'transcripts'), 'transcript')}"


def _count_rows(tx: Tx, table: str) -> int:
    return int(tx.sql.rows(f"SELECT count(*) FROM {table}")[0][0])
