"""Holds a run's verdicts against the audit log."""

import json
from collections import defaultdict

from migrator.core.moves import MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import NEVER_RAN, Check, RunStatus
from migrator.exports.verify_audit.findings import Findings, Gap
from migrator.exports.verify_audit.log import AuditLog
from migrator.exports.verify_audit.logged_run import LoggedCheck, LoggedRun
from migrator.store import Tx
from migrator.store.seals import check_seal
from migrator.store.sql import columns
from migrator.store.tables.checks import to_check

_ON_NEW_INSTRUCTIONS = (MoveState.APPLIED, MoveState.VERIFIED, MoveState.FLAGGED)


def verify_checks(tx: Tx, log: AuditLog, run: LoggedRun, found: Findings) -> None:
    stored: dict[str, list[Check]] = defaultdict(list)
    for row in tx.sql.rows(f"SELECT {columns(Check)} FROM checks WHERE run_id = ? ORDER BY step", run.id):
        check = to_check(row)
        stored[check.session_id].append(check)

    for session_id in sorted({*stored, *run.checks, *run.moves}):
        checks = stored[session_id]
        removed = log.explains_removal(run.target, session_id, run.id)
        if _lacks_a_check(run, session_id, checks, removed=removed):
            found.problem(f"A check of session {session_id!r} in run {run.id} is missing.")
        for check in checks:
            logged = _records_of(check, checks, run.checks.get(session_id, []))
            fault = _fault_of(tx, run, check, logged, found) or _fault_of_report(tx, check, removed=removed)
            if fault:
                found.problem(
                    f"The check of session {session_id!r} in step {check.step + 1} of run {run.id} {fault}."
                )


def _lacks_a_check(run: LoggedRun, session_id: str, checks: list[Check], *, removed: bool) -> bool:
    move = run.move(session_id)
    if removed and move.taken_out:
        return False  # a check that was reopened, and has lost its report, is dropped as if it had never run
    kinds = {check.kind for check in checks}
    steps = {check.step for check in checks}
    for logged in run.checks.get(session_id, []):
        if logged.kind not in kinds or (logged.step is not None and logged.step not in steps):
            return True
    still_due = run.ending in (None, RunStatus.COMPLETED) and move.state in _ON_NEW_INSTRUCTIONS
    return still_due and move.replayed and not any(kind.reads_the_snapshot for kind in kinds)


def _records_of(check: Check, checks: list[Check], logged: list[LoggedCheck]) -> list[LoggedCheck]:
    """Returns the records that could be the check's latest. There are several only where they name no step."""
    fitting = [
        one for one in logged if one.step == check.step or (one.step is None and one.kind == check.kind)
    ]
    only_of_its_kind = sum(other.kind == check.kind for other in checks) == 1
    if only_of_its_kind or (fitting and fitting[-1].step is not None):
        return fitting[-1:]
    return fitting


def _fault_of(tx: Tx, run: LoggedRun, check: Check, logged: list[LoggedCheck], found: Findings) -> str | None:
    if check.verdict is None:
        return "has no verdict, though the run is over" if run.ending else None
    if not logged:
        return f"says {check.verdict}, and the audit log has no verdict for it"
    if _was_dropped(run, check):
        return None
    if check.verdict not in {one.verdict for one in logged}:
        return f"says {check.verdict}, and the audit log says {logged[-1].verdict}"
    if seal := logged[-1].seal:
        intact = seal == check_seal(tx, run.id, check.step, check.session_id)
    else:
        found.gap(Gap.CHECK)
        intact = (check.verdict, f"{check.score:.2f}") in {(one.verdict, one.score) for one in logged}
    return None if intact else "was altered"


def _was_dropped(run: LoggedRun, check: Check) -> bool:
    """Whether it was waiting to run again when its run ended or its session was rolled back."""
    cut_short = run.ending not in (None, RunStatus.COMPLETED) or run.move(check.session_id).taken_out
    return cut_short and check.verdict is Verdict.INCONCLUSIVE and check.note == NEVER_RAN


def _fault_of_report(tx: Tx, check: Check, *, removed: bool) -> str | None:
    if check.verdict is None or check.note == NEVER_RAN:
        return None
    query = "SELECT body FROM reports WHERE run_id = ? AND session_id = ? AND step = ?"
    rows = tx.sql.rows(query, check.run_id, check.session_id, check.step)
    if not rows:
        return None if removed else "has lost its report, and the audit log does not say why"
    report = json.loads(rows[0][0])
    if (report["verdict"], report["overall_regression_score"]) != (check.verdict, check.score):
        return "has a report with another verdict or score"
    return None
