"""Compares the verdicts of a run's checks with the audit log."""

import json
from collections import defaultdict

from migrator.core.checks import NEVER_RAN, Check
from migrator.core.moves import MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import RunStatus
from migrator.exports.verify_audit.findings import Findings, Gap
from migrator.exports.verify_audit.log import AuditLog
from migrator.exports.verify_audit.logged_run import LoggedCheck, LoggedRun
from migrator.store import Tx
from migrator.store.packing import unpack
from migrator.store.seals import check_seal
from migrator.store.sql import columns
from migrator.store.tables.checks import to_check

_ON_NEW_INSTRUCTIONS = (MoveState.APPLIED, MoveState.VERIFIED, MoveState.FLAGGED)


def verify_checks(tx: Tx, log: AuditLog, run: LoggedRun, findings: Findings) -> None:
    """Reports each check of the run that is missing, or differs from its audit record or its report."""
    stored: dict[str, list[Check]] = defaultdict(list)
    for row in tx.sql.rows(f"SELECT {columns(Check)} FROM checks WHERE run_id = ? ORDER BY step", run.id):
        check = to_check(row)
        stored[check.session_id].append(check)

    for session_id in sorted({*stored, *run.checks, *run.moves}):
        checks = stored[session_id]
        removed = log.explains_removal(run.target, session_id, run.id)
        if _lacks_a_check(run, session_id, checks, removed=removed):
            findings.problem(f"A check of session {session_id!r} in run {run.id} is missing.")
        for check in checks:
            records = _latest_records(check, checks, run.checks.get(session_id, []))
            fault = _compare_with_log(tx, run, check, records, findings)
            if not fault:
                fault = _compare_with_report(tx, check, removed=removed)
            if fault:
                findings.problem(
                    f"The check of session {session_id!r} in step {check.step + 1} of run {run.id} {fault}."
                )


def _lacks_a_check(run: LoggedRun, session_id: str, checks: list[Check], *, removed: bool) -> bool:
    """Whether the log has a check of this session, or says that one was queued, and the table does not have it."""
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


def _latest_records(check: Check, checks: list[Check], logged: list[LoggedCheck]) -> list[LoggedCheck]:
    """Returns the audit records that could be the check's latest. There are several only if they name no step."""
    matching = [
        record
        for record in logged
        if record.step == check.step or (record.step is None and record.kind == check.kind)
    ]
    only_of_its_kind = sum(other.kind == check.kind for other in checks) == 1
    if only_of_its_kind or (matching and matching[-1].step is not None):
        return matching[-1:]
    return matching


def _compare_with_log(
    tx: Tx, run: LoggedRun, check: Check, records: list[LoggedCheck], findings: Findings
) -> str | None:
    """Says how the check differs from its audit records, or returns None if it does not."""
    if check.verdict is None:
        if run.ending:
            return "has no verdict, though the run is over"
        return None
    if not records:
        return f"says {check.verdict}, and the audit log has no verdict for it"
    if _was_dropped(run, check):
        return None
    if check.verdict not in {record.verdict for record in records}:
        return f"says {check.verdict}, and the audit log says {records[-1].verdict}"
    if seal := records[-1].seal:
        intact = seal == check_seal(tx, run.id, check.step, check.session_id)
    else:
        findings.gap(Gap.CHECK)
        logged_results = {(record.verdict, record.score) for record in records}
        intact = (check.verdict, f"{check.score:.2f}") in logged_results
    if not intact:
        return "was altered"
    return None


def _was_dropped(run: LoggedRun, check: Check) -> bool:
    """Whether it was waiting to run again when its run ended or its session was rolled back."""
    cut_short = run.ending not in (None, RunStatus.COMPLETED) or run.move(check.session_id).taken_out
    return cut_short and check.verdict is Verdict.INCONCLUSIVE and check.note == NEVER_RAN


def _compare_with_report(tx: Tx, check: Check, *, removed: bool) -> str | None:
    """Says how the check differs from its stored report, or returns None if it does not."""
    if check.verdict is None or check.note == NEVER_RAN:
        return None
    query = "SELECT body FROM reports WHERE run_id = ? AND session_id = ? AND step = ?"
    rows = tx.sql.rows(query, check.run_id, check.session_id, check.step)
    if not rows and removed:
        return None
    if not rows:
        return "has lost its report, and the audit log does not say why"
    report = json.loads(unpack(rows[0][0]))
    if (report["verdict"], report["overall_regression_score"]) != (check.verdict, check.score):
        return "has a report with another verdict or score"
    return None
