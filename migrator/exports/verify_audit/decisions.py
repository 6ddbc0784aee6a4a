"""Compares a run's holds and causes, and the decisions on them, with the audit log."""

from migrator.core.causes import BY_THE_RUNBOOK
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import MoveState
from migrator.core.staging import InheritedCause
from migrator.exports.verify_audit.findings import Findings
from migrator.exports.verify_audit.logged_run import LoggedHold, LoggedRun
from migrator.exports.verify_audit.runs import read_frozen_migration
from migrator.store import Tx
from migrator.store.sql import columns
from migrator.text import storable

_UNDECIDED = (None, None)


def verify_holds(tx: Tx, run: LoggedRun, findings: Findings) -> None:
    """Reports each hold of the run that differs from the log, and a budget that was raised with no decision."""
    rows = tx.sql.rows(f"SELECT {columns(Hold)} FROM holds WHERE run_id = ? ORDER BY id", run.id)
    holds = [Hold(*row) for row in rows]
    for number in sorted(run.holds.keys() - {hold.id for hold in holds}):
        findings.problem(f"Hold {number} of run {run.id} is missing.")
    latest = {logged.session_id: number for number, logged in run.holds.items()}
    for hold in holds:
        if fault := _compare_hold(hold, run, is_latest=latest.get(hold.session_id) == hold.id):
            findings.problem(f"Hold {hold.id} of run {run.id} {fault}.")

    budgets = [number for number, logged in run.holds.items() if logged.kind == HoldKind.BUDGET]
    allowed = 1 + sum(number in run.decisions for number in budgets)
    if tx.sql.rows("SELECT 1 FROM runs WHERE id = ? AND allowances <> ?", run.id, allowed):
        findings.problem(
            f"The budget of run {run.id} was changed, and the audit log has no decision on that."
        )


def _compare_hold(hold: Hold, run: LoggedRun, *, is_latest: bool) -> str | None:
    """Says how the hold differs from the log, or returns None. `is_latest` means that its session has no later hold."""
    logged = run.holds.get(hold.id)
    if logged is None:
        return "is not in the audit log"
    step = hold.step
    if hold.kind == HoldKind.UNHOOKED:  # a job that is delivered late may open this kind for an earlier step
        step = logged.step
    if LoggedHold(step, hold.kind, storable(hold.detail), hold.session_id) != logged:
        return "was altered"
    if (hold.decision, hold.decided_by) != run.decisions.get(hold.id, _UNDECIDED):
        return "does not have the decision that the audit log records"
    if hold.decision and hold.closed_at is None:
        return "is open, and the audit log says that it was decided"
    withdrawn = hold.closed_at is not None and not hold.decision
    flagged = hold.session_id is not None and run.move(hold.session_id).state is MoveState.FLAGGED
    if withdrawn and flagged and is_latest and not run.ending:
        return "was closed with no decision, though its session is still flagged"
    return None


def verify_causes(tx: Tx, run: LoggedRun, findings: Findings) -> None:
    """Reports each cause of the run that is missing, or whose summary or decision differs from the log."""
    rows = tx.sql.rows(
        "SELECT id, summary, decision, decided_by FROM causes WHERE run_id = ? ORDER BY id", run.id
    )
    for cause_id in sorted(run.causes.keys() - {row[0] for row in rows}):
        findings.problem(f"Cause {cause_id} of run {run.id} is missing.")
    if not rows:
        return
    decisions = _decided_beforehand(tx, run.id) | run.decisions
    for cause_id, summary, decision, decided_by in rows:
        subject = f"Cause {cause_id} of run {run.id}"
        if cause_id not in run.causes:
            findings.problem(f"{subject} is not in the audit log.")
        elif storable(summary) != run.causes[cause_id]:
            findings.problem(f"{subject} was altered.")
        elif (decision, decided_by) != decisions.get(cause_id, _UNDECIDED):
            findings.problem(f"{subject} does not have the decision that the audit log records.")


def _decided_beforehand(tx: Tx, run_id: str) -> dict[str, tuple[str, str]]:
    """Returns the decisions on causes that the run froze when it started, which its seal vouches for."""
    migration = read_frozen_migration(tx, run_id)
    inherited = map(InheritedCause.model_validate, migration.get("staging", {}).get("causes", []))
    accepted_by = {cause.id: cause.decided_by for cause in inherited}
    accepted_by |= dict.fromkeys(migration["runbook"].get("accept", []), BY_THE_RUNBOOK)
    return {cause_id: (Decision.ACCEPT, name) for cause_id, name in accepted_by.items()}
