"""Records the causes that a run's checks find, and carries out a person's decision on a cause."""

from dataclasses import replace

from migrator.core.audit import DRIVER, Actor
from migrator.core.causes import CauseExample, RunCause
from migrator.core.checks import Check
from migrator.core.errors import ConflictError, InputError
from migrator.core.holds import Decision, HoldKind
from migrator.core.moves import Move, MoveState
from migrator.core.reports import Report
from migrator.core.runs import Run, RunStatus
from migrator.core.steps import NewSessions, SwitchDefault
from migrator.rollout.perform_action import set_status
from migrator.rollout.rollback import roll_back
from migrator.store import Tx


def accepted_causes(tx: Tx, run: Run) -> set[str]:
    """Returns the ids of the causes that a person or the runbook has accepted, here or on a required target."""
    return tx.causes.accepted(run.id).union(run.migration.accepted_beforehand)


def record_causes(tx: Tx, run: Run, check: Check, report: Report) -> None:
    """Records the causes that a finished check shows, in place of any that it showed before."""
    tx.causes.clear_examples(run.id, check.session_id, check.step)
    for cause in report.causes:
        turn = min(finding.turn_index for finding in report.regression_inventory if finding.cause == cause.id)
        if tx.causes.add(run.id, cause, CauseExample(check.session_id, check.step, turn)):
            tx.events.add(tx.now, "cause", DRIVER, f"{cause.id}: {cause.summary}", run.id)
            if accepted_by := run.migration.accepted_beforehand.get(cause.id):
                tx.causes.decide(run.id, cause.id, Decision.ACCEPT, accepted_by)


def decide_cause(tx: Tx, run_id: str, cause_id: str, decision: Decision, actor: Actor) -> None:
    """Accepts a cause for the whole run, or rolls the whole run back for it."""
    run = tx.runs.get(run_id)
    cause = _find_undecided_cause(tx, run, cause_id, decision)
    if decision is Decision.ACCEPT:
        record_acceptance(tx, run, cause, actor)
        _release_sessions(tx, run, cause, actor)
        return
    _record_decision(tx, run, cause, decision, actor)
    roll_back(tx, run.id, actor.because(actor.reason or f"cause {cause.id}"))


def find_cause(causes: list[RunCause], run_id: str, cause_id: str) -> RunCause:
    """Returns the cause with the id that a person typed, or raises InputError."""
    for cause in causes:
        if cause.id == cause_id.strip().lower():
            return cause
    raise InputError(
        f"Run {run_id} has no cause {cause_id}.", hint=f"See its causes with `migrator review {run_id}`."
    )


def _find_undecided_cause(tx: Tx, run: Run, cause_id: str, decision: Decision) -> RunCause:
    """Returns the cause, or raises an error that says why it cannot take this decision."""
    if decision not in (Decision.ACCEPT, Decision.ROLLBACK):
        raise InputError(f"A cause does not take {decision}. It takes accept or rollback.")
    cause = find_cause(tx.causes.all(run.id), run.id, cause_id)
    if cause.decision:
        hint = ""
        if decision is Decision.ROLLBACK:
            hint = f"To roll the run back all the same: migrator rollback {run.id}"
        raise ConflictError(f"Cause {cause.id} is already {cause.outcome}.", hint=hint)
    if decision is Decision.ACCEPT and not run.status.open:
        raise ConflictError(
            f"Run {run.id} is {run.status.replace('_', ' ')}, so it takes no more decisions.",
            hint=f"To accept the cause in a new run, add `accept: [{cause.id}]` to the runbook.",
        )
    return cause


def _record_decision(tx: Tx, run: Run, cause: RunCause, decision: Decision, actor: Actor) -> None:
    tx.causes.decide(run.id, cause.id, decision, actor.name)
    tx.events.add(tx.now, "decided", actor, f"{decision} on cause {cause.id}: {cause.cause.summary}", run.id)


def record_acceptance(tx: Tx, run: Run, cause: RunCause, actor: Actor) -> None:
    """Records that a cause is accepted, so that no later check counts it against a session."""
    _record_decision(tx, run, cause, Decision.ACCEPT, actor)
    tx.suspects(run.id).forget(accepted_causes(tx, run))


def _release_sessions(tx: Tx, run: Run, cause: RunCause, actor: Actor) -> None:
    """Lets the sessions of an accepted cause go on, except those that also have an undecided cause.

    Their checks run again on their stored replies, so a turn that was never judged still cannot pass.
    """
    for example in cause.examples:
        tx.checks.reopen(run.id, example.step, example.session_id)
    with_other_causes: set[str] = set()
    for other in tx.causes.all(run.id):
        if other.decision is None:
            with_other_causes.update(other.session_ids)
    for session_id in cause.session_ids:
        if session_id not in with_other_causes:
            _release_session(tx, run, session_id, cause, actor)

    if not with_other_causes:
        tx.holds.withdraw(tx.now, run.id, kind=HoldKind.REHEARSAL)
    if HoldKind.BLOCK in tx.holds.open_kinds(run.id):
        # The gate decides again once the reopened checks have finished.
        tx.holds.withdraw(tx.now, run.id, kind=HoldKind.BLOCK)
        tx.runs.update(run.id, failed_gate=False, note="")
    if run.status is RunStatus.WAITING and not tx.holds.open_kinds(run.id):
        set_status(tx, run, RunStatus.RUNNING)


def _release_session(tx: Tx, run: Run, session_id: str, cause: RunCause, actor: Actor) -> None:
    """Withdraws a session's ticket. If it was rolled back for a cause, it is queued to move again."""
    tx.holds.withdraw_verdict_tickets(tx.now, run.id, session_id)
    reason = f"cause {cause.id} was accepted"
    move = tx.moves.get(run.id, session_id)
    if move is None:
        if tx.causes.pop_rollback(run.id, session_id):
            _enrol_new_session(tx, run, session_id, actor, reason)
    elif move.state is MoveState.FLAGGED:
        tx.moves.transition(tx.now, move, MoveState.APPLIED, actor, reason)
    elif move.state is MoveState.REVERTED and tx.causes.pop_rollback(run.id, session_id):
        # It may have had turns since, so it moves as any other does: with a new snapshot.
        waiting = replace(move, applied_at=None, retry_at=0, deferred_at=None)
        tx.moves.transition(tx.now, waiting, MoveState.PENDING, actor, reason)


def _enrol_new_session(tx: Tx, run: Run, session_id: str, actor: Actor, reason: str) -> None:
    """Adds a move for a session that began on the run's new default or ramp, and was rolled back.

    It has had no move so far, but now needs a snapshot before it can return to the new instructions.
    """
    implied_move = tx.moves.get_or_implied(run, session_id)
    assert implied_move is not None
    steps_so_far = enumerate(run.runbook.steps[: run.step + 1])
    step = max(index for index, step in steps_so_far if isinstance(step, NewSessions | SwitchDefault))
    turns = tx.turns.session_state(tx.now, run.target, session_id).turns_begun
    position = tx.moves.size(run.id)
    move = Move(run.id, session_id, position, step, implied_move.from_digest, implied_move.to_digest, turns)
    tx.moves.add([move])
    tx.rollbacks.forget_reverted_new_session(run.id, session_id)
    tx.events.add(tx.now, MoveState.PENDING, actor, reason, run.id, session_id)
