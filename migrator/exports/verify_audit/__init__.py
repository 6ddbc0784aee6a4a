"""Holds a store's tables against its audit log and its snapshots, and names whatever was edited."""

from migrator.core.runs import Verification
from migrator.exports.verify_audit import checks, decisions, pins, runs, snapshots, transcripts
from migrator.exports.verify_audit.findings import Findings
from migrator.exports.verify_audit.log import AuditLog
from migrator.exports.verify_audit.seals import read_seals
from migrator.store import Tx
from migrator.text import plural


def verify_store(tx: Tx, expected: str | None) -> Verification:
    """Checks one committed state of the store. `expected` is a digest that an earlier verification gave."""
    found = Findings()
    log = AuditLog(tx, expected, found)
    seals = read_seals(tx, log, found)
    copies = snapshots.verify_snapshots(tx, log, found)
    for run_id, logged in log.runs.items():
        with found.reading(f"Run {run_id}"):
            runs.verify_run(tx, logged, copies, found)
        with found.reading(f"A check of run {run_id}"):
            checks.verify_checks(tx, log, logged, found)
        with found.reading(f"A hold or cause of run {run_id}"):
            decisions.verify_holds(tx, logged, found)
            decisions.verify_causes(tx, logged, found)
    runs.find_added_runs(tx, log, found)
    pins.verify_instructions(tx, found)
    for target in pins.targets(tx, log, seals):
        with found.reading(f"A pin of target `{target}`"):
            pins.verify_pins(tx, target, log, seals, copies, found)
        with found.reading(f"A transcript of target `{target}`"):
            transcripts.verify_transcripts(tx, target, log, seals, copies, found)
    transcripts.count_unsealed_prunings(log, found)
    return Verification(_extent(tx, log), log.digest, found.problems, found.unchecked)


def _extent(tx: Tx, log: AuditLog) -> str:
    tables = {"snapshot": "snapshots", "run": "runs", "check": "checks", "pin": "pins"}
    counts = [plural(log.length, "audit record")]
    counts += (plural(_count(tx, table), noun) for noun, table in tables.items())
    return f"{', '.join(counts)} and {plural(_count(tx, 'transcripts'), 'transcript')}"


def _count(tx: Tx, table: str) -> int:
    return int(tx.sql.rows(f"SELECT count(*) FROM {table}")[0][0])
