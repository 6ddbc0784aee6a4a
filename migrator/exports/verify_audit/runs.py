"""Holds a run, its frozen runbook and its moves against the audit log and the snapshots."""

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


def frozen(tx: Tx, run_id: str) -> JsonObject:
    """Returns what a run froze, as plain JSON, so that one from a newer migrator can be checked too."""
    [(body,)] = tx.sql.rows("SELECT body FROM migrations WHERE run_id = ?", run_id)
    migration: JsonObject = json.loads(body)
    return migration


def find_added_runs(tx: Tx, log: AuditLog, found: Findings) -> None:
    tables = ("migrations", "moves", "checks", "holds", "causes", "reverted_births")
    query = " UNION ".join(["SELECT id FROM runs", *(f"SELECT run_id FROM {table}" for table in tables)])
    for (run_id,) in tx.sql.rows(f"{query} ORDER BY 1"):
        if run_id not in log.runs:
            found.problem(f"Run {run_id} is not in the audit log.")


def verify_run(tx: Tx, run: LoggedRun, copies: ExactCopies, found: Findings) -> None:
    rows = tx.sql.rows("SELECT status, step, started_by FROM runs WHERE id = ?", run.id)
    if not rows:
        found.problem(f"Run {run.id} is missing.")
        return
    [(status, step, started_by)] = rows
    if (None if RunStatus(status).open else status) != run.ending:
        found.problem(f"Run {run.id} is {status}, and the audit log says {run.ending or 'that it is open'}.")
    if step != run.step:
        found.problem(f"Run {run.id} is not at the step that the audit log records.")
    if not _is_as_started(tx, run, started_by, found):
        found.problem(f"The frozen runbook of run {run.id}, or the record of its start, was altered.")
    if tx.runs.rollback_note(run.id) != storable(
        frozen(tx, run.id)["runbook"].get("rollback_handover") or ""
    ):
        found.problem(f"The note that a rollback of run {run.id} gives is not the one in its runbook.")
    if len(tx.rollbacks.reverted_births(run.id)) != run.reverted_births:
        found.problem(f"The list of new sessions that the rollback of run {run.id} took back was altered.")
    _verify_moves(tx, run, copies, found)


def _is_as_started(tx: Tx, run: LoggedRun, started_by: str, found: Findings) -> bool:
    if run.seal:
        return run.seal == run_seal(tx, run.id)
    found.gap(Gap.RUN)
    migration = frozen(tx, run.id)
    runbook = migration["runbook"]
    title = f"{runbook['name']}: {migration['old']['label']} to {migration['new']['label']}, "
    as_logged = run.started.detail.startswith(storable(title)) and run.started.actor == started_by
    return as_logged and runbook["target"] == run.target and _leads_where_its_moves_do(tx, run, migration)


def _leads_where_its_moves_do(tx: Tx, run: LoggedRun, migration: JsonObject) -> bool:
    """Whether the runbook's change, made to the instructions that each move is from, gives those that it is to."""
    old, new = (PartialInstructions.model_validate(migration[side]) for side in ("old", "new"))
    for before, after in tx.sql.rows(
        "SELECT DISTINCT from_digest, to_digest FROM moves WHERE run_id = ?", run.id
    ):
        current = tx.instructions.get(before)
        if not old.matches(current) or new.over(current).digest != after:
            return False
    return True


def _verify_moves(tx: Tx, run: LoggedRun, copies: ExactCopies, found: Findings) -> None:
    rows = tx.sql.rows(f"SELECT {columns(Move)} FROM moves WHERE run_id = ? ORDER BY position", run.id)
    moves = list(map(to_move, rows))
    for session_id in sorted(run.moves.keys() - {move.session_id for move in moves}):
        found.problem(f"The move of session {session_id!r} in run {run.id} is missing.")
    for move in moves:
        if fault := _fault_of(move, run.move(move.session_id), copies, found):
            found.problem(f"The move of session {move.session_id!r} in run {run.id} {fault}.")
    if len(moves) != run.size:
        found.problem(f"Run {run.id} has {plural(len(moves), 'move')}, and the audit log says {run.size:,}.")
    elif any(cohort_seal(moves[at.start : at.stop]) != seal for at, seal in run.enrolments.items()):
        found.problem(f"The moves of run {run.id} were altered: their sessions, waves or instructions.")


def _fault_of(move: Move, logged: LoggedMove, copies: ExactCopies, found: Findings) -> str | None:
    has_moved = move.state in IN_FORCE or move.state is MoveState.REVERTED
    if has_moved and not logged.seal and move.snapshot_id not in copies.pins:
        found.gap(Gap.MOVE)
    if move.state is not logged.state:
        return f"is {move.state}, and the audit log says {logged.state}"
    if has_moved != (move.applied_at is not None):
        return "has a time of applying that does not fit its state"
    if move.snapshot_id != logged.snapshot_id:
        return "names another snapshot than the audit log does"
    prior = (move.from_digest, move.prior_run_id, move.prior_handover)
    seen = copies.pins.get(move.snapshot_id or "")
    unlike_snapshot = seen and prior != (seen.digest, seen.run_id, seen.handover)
    if unlike_snapshot or (logged.seal and logged.seal != move_seal(move)):
        return "was altered: a rollback would not restore the pin that the session had"
    return None
