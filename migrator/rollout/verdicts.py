"""Stores a check's verdict and acts on it, in one transaction."""

from collections.abc import Sequence
from dataclasses import replace

from migrator.core.audit import DRIVER
from migrator.core.checks import Check, CheckKind
from migrator.core.findings import Severity
from migrator.core.holds import HoldKind
from migrator.core.moves import Move, MoveState
from migrator.core.reports import Report, Verdict
from migrator.core.runs import Run
from migrator.core.suspects import Suspect
from migrator.core.values import JsonObject, to_json
from migrator.rollout.causes import accepted_causes, record_causes
from migrator.rollout.rollback import roll_back
from migrator.store import Tx
from migrator.store.seals import check_seal

_ON_NEW_INSTRUCTIONS = (MoveState.APPLIED, MoveState.VERIFIED, MoveState.FLAGGED)


def store_verdict(
    tx: Tx, check: Check, report: Report, unconfirmed: Sequence[Suspect], inputs: JsonObject
) -> None:
    """Stores a check's report, and marks its session verified, flags it or rolls it back, as the verdict says."""
    if tx.checks.get(check.run_id, check.step, check.session_id) != check:
        return  # A rollback or a second delivery of the job got there first.
    run = tx.runs.get(check.run_id)
    if _is_out_of_date(tx, run, report, unconfirmed):
        return  # The check stays queued, and runs again on its stored replies.
    _finish_check(tx, run, check, report, inputs)
    record_causes(tx, run, check, report)
    _act_on_verdict(tx, run, check, report)


def _finish_check(tx: Tx, run: Run, check: Check, report: Report, inputs: JsonObject) -> None:
    score = report.overall_regression_score
    finished = replace(
        check,
        verdict=report.verdict,
        score=score,
        critical=_has_firm_cause(report),
        turns=report.coverage.judged,
        note=report.verdict_reason,
    )
    tx.checks.finish(finished, report, to_json(inputs))
    versions = f"{report.old_prompt_version} to {report.new_prompt_version}"
    detail = f"{check.kind}, {versions}, score {score:.2f}: {report.verdict}"
    detail += f"; step {check.step + 1}, {check_seal(tx, run.id, check.step, check.session_id)}"
    tx.events.add(tx.now, "checked", DRIVER, detail, run.id, check.session_id)


def _act_on_verdict(tx: Tx, run: Run, check: Check, report: Report) -> None:
    move = tx.moves.get(run.id, check.session_id)
    flagged = report.verdict in (Verdict.REVIEW, Verdict.BLOCK)
    if check.kind is CheckKind.REHEARSE:
        # A rehearsal that is still the current step opens its own hold, once all its checks have finished.
        if flagged and check.step != run.step:
            detail = f"A suspect of the rehearsal is confirmed: {_describe_causes(report)}"
            tx.holds.add(tx.now, run, HoldKind.REHEARSAL, detail)
    elif move is None:  # The session began on the run's new default.
        if flagged and (implied_move := tx.moves.get_or_implied(run, check.session_id)):
            _open_ticket(tx, run, check.session_id, report, on_new=implied_move.state is MoveState.APPLIED)
    elif flagged:
        _flag_move(tx, run, move, report)
    else:
        _settle_unflagged_move(tx, run, move, check.kind, report)


def _is_out_of_date(tx: Tx, run: Run, report: Report, unconfirmed: Sequence[Suspect]) -> bool:
    """Returns whether a cause was accepted, or a suspect confirmed, while the check ran."""
    suspects = tx.suspects(run.id)
    if report.serious:
        accepted = accepted_causes(tx, run)
        if any(finding.cause in accepted for finding in report.serious):
            suspects.forget(accepted)
            return True
    return any(stored.confirmed for stored in map(suspects.get, unconfirmed) if stored)


def _has_firm_cause(report: Report) -> bool:
    """Returns whether the report has a critical finding that the runbook does not expect.

    If the judge ties a finding to `expect`, the session stays on the new instructions until a person decides.
    """
    return any(finding.severity is Severity.CRITICAL and not finding.expected for finding in report.serious)


def _describe_causes(report: Report) -> str:
    open_ids = {finding.cause for finding in report.serious}
    causes = (f"{cause.summary} (cause {cause.id})" for cause in report.causes if cause.id in open_ids)
    return "; ".join(causes) or report.verdict_reason


def _flag_move(tx: Tx, run: Run, move: Move, report: Report) -> None:
    on_new = move.state in _ON_NEW_INSTRUCTIONS
    stays = _open_ticket(tx, run, move.session_id, report, on_new=on_new)
    if stays and move.state is not MoveState.FLAGGED:
        tx.moves.transition(tx.now, move, MoveState.FLAGGED, DRIVER, _describe_causes(report))


def _open_ticket(tx: Tx, run: Run, session_id: str, report: Report, *, on_new: bool) -> bool:
    """Opens a ticket for the session, which stops further moves, and rolls the session back if its cause is firm.

    Returns whether the session stays on the new instructions.
    """
    why = _describe_causes(report)
    tx.holds.withdraw_verdict_tickets(tx.now, run.id, session_id)
    if on_new and not _has_firm_cause(report):
        intended = bool(report.serious) and all(finding.expected for finding in report.serious)
        kind = HoldKind.EXPECTED if intended else HoldKind.FLAGGED
        tx.holds.add(tx.now, run, kind, why, session_id=session_id)
        return True
    outcome = "rolled back"
    if on_new:
        if roll_back(tx, run.id, DRIVER.because(why), session_id=session_id).damaged:
            outcome = "NOT rolled back, since the store has lost what it was on"
        tx.causes.record_rollback(run.id, session_id)
    tx.holds.add(tx.now, run, HoldKind.REVERTED, f"{outcome}: {why}", session_id=session_id)
    return False


def _settle_unflagged_move(tx: Tx, run: Run, move: Move, kind: CheckKind, report: Report) -> None:
    """Acts on a check that passed or was inconclusive. Only a pass can make the session verified."""
    reason = report.verdict_reason
    passed = report.verdict is Verdict.PASS
    if move.state is MoveState.FLAGGED:
        if tx.checks.any_flagged(run.id, move.session_id):
            return  # Another of its checks has a ticket, or will decide once it has run again.
        tx.holds.withdraw(tx.now, run.id, session_id=move.session_id)
        doubt: str | None = reason
        if passed:
            doubt = tx.checks.inconclusive_retry_note(run.id, move.session_id)
        if doubt is None:
            tx.moves.transition(tx.now, move, MoveState.VERIFIED, DRIVER)
        else:
            tx.holds.add(tx.now, run, HoldKind.FLAGGED, doubt, session_id=move.session_id)
    elif move.state is MoveState.APPLIED:
        if not passed:
            tx.moves.update(replace(move, reason=f"inconclusive: {reason}"))
        elif kind is CheckKind.PROBE:  # Probes alone never make a session verified.
            tx.moves.update(replace(move, reason=reason))
        elif tx.checks.replay_passed(run.id, move.session_id):
            tx.moves.transition(tx.now, move, MoveState.VERIFIED, DRIVER)
