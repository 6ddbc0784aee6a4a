"""Compares a run, its frozen runbook and its moves with the audit log and the snapshots."""

import json

from migrator.core.instructions import PartialInstructions
from migrator.core.moves import IN_FORCE, Move, MoveState
from migrator.core.runs import RunStatus
from migrator.core.values import JsonObject
from migrator.exports.verify_audit.findings import Findings, Gap
from migrator.exports.verify_audit.log import AuditLog
from migrator.exports.verify_audit.logged_run import LoggedMove, LoggedRun
from migrator.exports.verify_audit.snapshots import ExactCopies
from migrator.store import Tx
from migrator.store.seals import cohort_seal, move_seal, run_seal
from migrator.store.sql import columns
from migrator.store.tables.moves import to_move
from migrator.text import plural, storable


def read_frozen_migration(tx: Tx, run_id: str) -> JsonObject:
    """Returns the migration that a run stored at its start. It is plain JSON, so a newer release's can be read too."""
    [(body,)] = tx.sql.rows("SELECT body FROM migrations WHERE run_id = ?", run_id)
    migration: JsonObject = json.loads(body)
    return migration


def find_added_runs(tx: Tx, log: AuditLog, findings: Findings) -> None:
    """Reports each run that a table names and the audit log does not."""
    tables = ("migrations", "moves", "checks", "holds", "causes", "reverted_births", "ramps", "ramp_draws")
    query = " UNION ".join(["SELECT id FROM runs", *(f"SELECT run_id FROM {table}" for table in tables)])
    for (run_id,) in tx.sql.rows(f"{query} ORDER BY 1"):
        if run_id not in log.runs:
            findings.problem(f"Run {run_id} is not in the audit log.")


def verify_run(tx: Tx, run: LoggedRun, copies: ExactCopies, findings: Findings) -> None:
    """Verifies a run's status, step, frozen runbook and moves."""
    rows = tx.sql.rows("SELECT status, step, started_by FROM runs WHERE id = ?", run.id)
    if not rows:
        findings.problem(f"Run {run.id} is missing.")
        return
    [(status, step, started_by)] = rows
    ending = None if RunStatus(status).open else status
    if ending != run.ending:
        findings.problem(
            f"Run {run.id} is {status}, and the audit log says {run.ending or 'that it is open'}."
        )
    if step != run.step:
        findings.problem(f"Run {run.id} is not at the step that the audit log records.")
    if not _is_as_started(tx, run, started_by, findings):
        findings.problem(f"The frozen runbook of run {run.id}, or the record of its start, was altered.")
    runbook = read_frozen_migration(tx, run.id)["runbook"]
    if tx.runs.is_marked_as_rehearsal(run.id) and not tx.runs.get_for_display(run.id).runbook.is_rehearsal:
        findings.problem(f"Run {run.id} is marked as a rehearsal, and its runbook is not one.")
    if tx.runs.rollback_note(run.id) != storable(runbook.get("rollback_handover") or ""):
        findings.problem(f"The note that a rollback of run {run.id} gives is not the one in its runbook.")
    if len(tx.rollbacks.reverted_new_sessions(run.id)) != run.reverted_new_count:
        findings.problem(f"The list of new sessions that the rollback of run {run.id} took back was altered.")
    _verify_moves(tx, run, copies, findings)


def _is_as_started(tx: Tx, run: LoggedRun, started_by: str, findings: Findings) -> bool:
    """Whether the frozen runbook matches the seal of the run's start or, if there is none, the rest of that record."""
    if run.seal:
        return run.seal == run_seal(tx, run.id)
    findings.gap(Gap.RUN)
    migration = read_frozen_migration(tx, run.id)
    runbook = migration["runbook"]
    title = f"{runbook['name']}: {migration['old']['label']} to {migration['new']['label']}, "
    as_logged = run.started.detail.startswith(storable(title)) and run.started.actor == started_by
    return as_logged and runbook["target"] == run.target and _change_explains_moves(tx, run, migration)


def _change_explains_moves(tx: Tx, run: LoggedRun, migration: JsonObject) -> bool:
    """Whether applying the runbook's change to each move's old instructions gives that move's new ones."""
    old = PartialInstructions.model_validate(migration["old"])
    new = PartialInstructions.model_validate(migration["new"])
    query = "SELECT DISTINCT from_digest, to_digest FROM moves WHERE run_id = ?"
    for from_digest, to_digest in tx.sql.rows(query, run.id):
        current = tx.instructions.get(from_digest)
        if not old.matches(current) or new.applied_to(current).digest != to_digest:
            return False
    return True


def _verify_moves(tx: Tx, run: LoggedRun, copies: ExactCopies, findings: Findings) -> None:
    rows = tx.sql.rows(f"SELECT {columns(Move)} FROM moves WHERE run_id = ? ORDER BY position", run.id)
    moves = list(map(to_move, rows))
    for session_id in sorted(run.moves.keys() - {move.session_id for move in moves}):
        findings.problem(f"The move of session {session_id!r} in run {run.id} is missing.")
    for move in moves:
        if fault := _compare_move(move, run.move(move.session_id), copies, findings):
            findings.problem(f"The move of session {move.session_id!r} in run {run.id} {fault}.")
    if len(moves) != run.size:
        findings.problem(
            f"Run {run.id} has {plural(len(moves), 'move')}, and the audit log says {run.size:,}."
        )
    elif any(cohort_seal(moves[at.start : at.stop]) != seal for at, seal in run.enrolments.items()):
        findings.problem(f"The moves of run {run.id} were altered: their sessions, waves or instructions.")


def _compare_move(move: Move, logged: LoggedMove, copies: ExactCopies, findings: Findings) -> str | None:
    """Says how the move differs from the audit log or from its snapshot, or returns None if it does not."""
    has_moved = move.state in IN_FORCE or move.state is MoveState.REVERTED
    if has_moved and not logged.seal and move.snapshot_id not in copies.pins:
        findings.gap(Gap.MOVE)
    if move.state is not logged.state:
        return f"is {move.state}, and the audit log says {logged.state}"
    if has_moved != (move.applied_at is not None):
        return "has an `applied_at` that does not fit its state"
    if move.snapshot_id != logged.snapshot_id:
        return "names a different snapshot from the one in the audit log"
    prior = (move.from_digest, move.prior_run_id, move.prior_handover)
    snapshot_pin = copies.pins.get(move.snapshot_id or "")
    differs_from_snapshot = snapshot_pin and prior != (
        snapshot_pin.digest,
        snapshot_pin.run_id,
        snapshot_pin.handover,
    )
    if differs_from_snapshot or (logged.seal and logged.seal != move_seal(move)):
        return "was altered: a rollback would not restore the pin that the session had"
    return None
