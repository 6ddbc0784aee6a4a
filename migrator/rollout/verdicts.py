"""Stores a check's verdict and acts on it, in one transaction."""

from collections.abc import Sequence
from dataclasses import replace

from migrator.core.holds import HoldKind
from migrator.core.moves import Move, MoveState
from migrator.core.reports import Report, Severity, Verdict
from migrator.core.runs import DRIVER, Check, CheckKind, Run
from migrator.core.suspects import Suspect
from migrator.core.values import JsonObject, to_json
from migrator.rollout.causes import accepted_causes, note_causes
from migrator.rollout.rollback import roll_back
from migrator.store import Tx
from migrator.store.seals import check_seal

_ON_NEW_INSTRUCTIONS = (MoveState.APPLIED, MoveState.VERIFIED, MoveState.FLAGGED)


def store_verdict(
    tx: Tx, check: Check, report: Report, unconfirmed: Sequence[Suspect], inputs: JsonObject
) -> None:
    if tx.checks.get(check.run_id, check.step, check.session_id) != check:
        return  # a rollback or a second delivery of the job got there first
    run = tx.runs.get(check.run_id)
    if _is_out_of_date(tx, run, report, unconfirmed):
        return  # it stays queued, and runs again on its stored replies
    score = report.overall_regression_score
    done = replace(
        check,
        verdict=report.verdict,
        score=score,
        critical=_is_firm(report),
        turns=report.coverage.judged,
        note=report.verdict_reason,
    )
    tx.checks.finish(done, report, to_json(inputs))
    versions = f"{report.old_prompt_version} to {report.new_prompt_version}"
    detail = f"{check.kind}, {versions}, score {score:.2f}: {report.verdict}"
    detail += f"; step {check.step + 1}, {check_seal(tx, run.id, check.step, check.session_id)}"
    tx.events.add(tx.now, "checked", DRIVER, detail, run.id, check.session_id)
    note_causes(tx, run, check, report)

    move = tx.moves.get(run.id, check.session_id)
    flagged = report.verdict in (Verdict.REVIEW, Verdict.BLOCK)
    if check.kind is CheckKind.REHEARSE:
        if flagged and check.step != run.step:  # otherwise its step holds, once all its checks are in
            tx.holds.add(
                tx.now, run, HoldKind.REHEARSAL, f"A suspect of the rehearsal is confirmed: {_why(report)}"
            )
    elif move is None:  # it was born on the run's default
        if flagged and (birth := tx.moves.get_or_birth(run, check.session_id)):
            _open_ticket(tx, run, check.session_id, report, on_new=birth.state is MoveState.APPLIED)
    elif flagged:
        _flag(tx, run, move, report)
    else:
        _clear(tx, run, move, check.kind, report)


def _is_out_of_date(tx: Tx, run: Run, report: Report, unconfirmed: Sequence[Suspect]) -> bool:
    """Whether a cause was accepted, or a suspect confirmed, while the check ran."""
    suspects = tx.suspects(run.id)
    accepted = accepted_causes(tx, run) if report.serious else set()
    if any(finding.cause in accepted for finding in report.serious):
        suspects.forget(accepted)
        return True
    return any(stored.confirmed for stored in map(suspects.get, unconfirmed) if stored)


def _is_firm(report: Report) -> bool:
    """A critical finding that the judge ties to `expect` waits for its decision with the session in place."""
    return any(finding.severity is Severity.CRITICAL and not finding.expected for finding in report.serious)


def _why(report: Report) -> str:
    open_ids = {finding.cause for finding in report.serious}
    causes = (f"{cause.summary} (cause {cause.id})" for cause in report.causes if cause.id in open_ids)
    return "; ".join(causes) or report.verdict_reason


def _flag(tx: Tx, run: Run, move: Move, report: Report) -> None:
    on_new = move.state in _ON_NEW_INSTRUCTIONS
    stays = _open_ticket(tx, run, move.session_id, report, on_new=on_new)
    if stays and move.state is not MoveState.FLAGGED:
        tx.moves.transition(tx.now, move, MoveState.FLAGGED, DRIVER, _why(report))


def _open_ticket(tx: Tx, run: Run, session_id: str, report: Report, *, on_new: bool) -> bool:
    """Opens the session's ticket, which keeps anything more from moving. Only a firm cause rolls it back.

    Returns whether the session stays on the new instructions.
    """
    why = _why(report)
    tx.holds.withdraw_verdict_tickets(tx.now, run.id, session_id)
    if on_new and not _is_firm(report):
        intended = bool(report.serious) and all(finding.expected for finding in report.serious)
        kind = HoldKind.EXPECTED if intended else HoldKind.FLAGGED
        tx.holds.add(tx.now, run, kind, why, session_id=session_id)
        return True
    outcome = "rolled back"
    if on_new:
        if roll_back(tx, run.id, DRIVER.because(why), session_id=session_id).damaged:
            outcome = "NOT rolled back, since the store has lost what it was on"
        tx.causes.note_rollback(run.id, session_id)
    tx.holds.add(tx.now, run, HoldKind.REVERTED, f"{outcome}: {why}", session_id=session_id)
    return False


def _clear(tx: Tx, run: Run, move: Move, kind: CheckKind, report: Report) -> None:
    """Acts on a check that passed or was inconclusive."""
    reason = report.verdict_reason
    passed = report.verdict is Verdict.PASS
    if move.state is MoveState.FLAGGED:
        if tx.checks.any_flagged(run.id, move.session_id):
            return  # another of its checks has a ticket, or will decide once it has run again
        tx.holds.withdraw(tx.now, run.id, session_id=move.session_id)
        doubt = tx.checks.inconclusive_retry(run.id, move.session_id) if passed else reason
        if doubt is None:
            tx.moves.transition(tx.now, move, MoveState.VERIFIED, DRIVER)
        else:
            tx.holds.add(tx.now, run, HoldKind.FLAGGED, doubt, session_id=move.session_id)
    elif move.state is MoveState.APPLIED:
        if passed and kind is not CheckKind.PROBE and tx.checks.replay_passed(run.id, move.session_id):
            tx.moves.transition(tx.now, move, MoveState.VERIFIED, DRIVER)
        elif not passed or kind is CheckKind.PROBE:
            tx.moves.update(replace(move, reason=reason if passed else f"inconclusive: {reason}"))
