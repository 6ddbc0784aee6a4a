"""Carries out an operator's commands on a run: pause, resume, stop, a rollback's countdown, and decisions on holds.

Each is one transaction that records who asked, and why. The rollback itself is in `rollback`, and decisions on
causes are in `causes`.
"""

from collections.abc import Sequence
from dataclasses import replace

from migrator.core.audit import Actor
from migrator.core.causes import RunCause
from migrator.core.errors import ConflictError, InputError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import Move, MoveState
from migrator.core.runs import Run, RunRecord, RunStatus
from migrator.core.steps import Rehearse, Watch
from migrator.rollout.causes import record_acceptance
from migrator.rollout.perform_action import end_run, set_status
from migrator.rollout.rollback import roll_back
from migrator.store import Tx

COUNTDOWN_SECONDS = 3.0


def require_free_target(tx: Tx, target: str) -> None:
    """Raises ConflictError if an open run owns the target."""
    if owner := tx.runs.open_run(target):
        raise ConflictError(
            f"Run {owner.id}, started by {owner.started_by}, owns target `{target}` and is {owner.status}.",
            hint=f"See it with `migrator status {owner.id}`. Let it finish, or `stop` or `rollback` it.",
        )


def _require_open_run(tx: Tx, run_id: str, verb: str) -> RunRecord:
    run = tx.runs.record(run_id)
    if not run.status.open:
        raise InputError(f"Run {run_id} is {run.status}, so there is nothing to {verb}.")
    return run


def pause(tx: Tx, run_id: str, actor: Actor) -> None:
    """Pauses the run. One that is paused already is left as it is."""
    if _require_open_run(tx, run_id, "pause").status.needs_driver:
        tx.runs.update(run_id, status=RunStatus.PAUSED)
        tx.events.add(tx.now, "paused", actor, "", run_id)


def resume(tx: Tx, run_id: str, actor: Actor) -> None:
    """Lets a run go on, and withdraws any hold for an outage.

    A run that has ended is left as it is, so resuming after a crash is always safe.
    """
    run = tx.runs.get(run_id)
    if run.rollback_due is not None:
        raise ConflictError(f"{run.rollback_by} is rolling run {run_id} back.")
    if not run.status.open:
        return
    tx.holds.withdraw(tx.now, run_id, kind=HoldKind.OUTAGE)
    set_status(tx, run, RunStatus.WAITING if tx.holds.open_kinds(run_id) else RunStatus.RUNNING)
    tx.events.add(tx.now, "resumed", actor, "", run_id)


def stop(tx: Tx, run_id: str, actor: Actor) -> None:
    """Ends the run where it is. Sessions that have moved stay moved."""
    if tx.runs.record(run_id).status is not RunStatus.STOPPED:
        run = _require_open_run(tx, run_id, "stop")
        end_run(tx, run, RunStatus.STOPPED, actor, f"stopped by {actor.name}")


def schedule_rollback(tx: Tx, run_id: str, actor: Actor) -> float:
    """Pauses the run and starts the countdown to its rollback. Returns when the rollback is due.

    Asking again does not restart the countdown.
    """
    run = tx.runs.record(run_id)
    if run.rollback_due is not None:
        return run.rollback_due
    due = tx.now + COUNTDOWN_SECONDS
    status = RunStatus.PAUSED if run.status.open else run.status
    tx.runs.update(run_id, status=status, rollback_due=due, rollback_by=actor.name)
    tx.events.add(tx.now, "rollback_due", actor, f"in {COUNTDOWN_SECONDS:.0f}s", run_id)
    return due


def cancel_rollback(tx: Tx, run_id: str, actor: Actor) -> bool:
    """Cancels a rollback's countdown, and returns False if it is too late. An open run stays paused."""
    if tx.runs.record(run_id).rollback_due is None:
        return False
    tx.runs.update(run_id, rollback_due=None, rollback_by=None)
    tx.events.add(tx.now, "rollback_cancelled", actor, "", run_id)
    return True


_STATE_AFTER_REVIEW = {
    Decision.ACCEPT: MoveState.READY,
    Decision.RETRY: MoveState.PENDING,
    Decision.SKIP: MoveState.SKIPPED,
}
_PAST_TENSE = {Decision.ACCEPT: "accepted", Decision.RETRY: "retried", Decision.SKIP: "skipped"}


def decide_holds(
    tx: Tx, run_id: str, hold_ids: Sequence[int], decision: Decision, actor: Actor
) -> list[Hold]:
    """Applies one decision to each of the holds, or to none if any of them cannot take it. Returns the holds.

    A decision names its hold by id, so one that is sent twice cannot release the next hold.
    """
    holds = [_find_open_hold(tx, run_id, hold_id, decision) for hold_id in dict.fromkeys(hold_ids)]
    for hold in holds:
        tx.holds.decide(tx.now, hold, decision, actor)
        if hold.session_id is None:
            _decide_run_hold(tx, tx.runs.get(run_id), hold, decision)
        elif decision is Decision.ROLLBACK:
            _roll_back_session(tx, run_id, hold.session_id, actor)
        elif move := tx.moves.get(run_id, hold.session_id):
            _decide_ticket(tx, move, decision, actor)
        elif decision is Decision.RETRY:  # It has no move, since it began on the run's new default.
            tx.checks.requeue_flagged(run_id, hold.session_id)
    if decision is Decision.ACCEPT:
        _accept_causes_of(tx, tx.runs.get(run_id), holds, actor)
    run = tx.runs.get(run_id)
    if run.status is RunStatus.WAITING and not tx.holds.open_kinds(run_id):
        set_status(tx, run, RunStatus.RUNNING)
    return holds


def _accept_causes_of(tx: Tx, run: Run, holds: Sequence[Hold], actor: Actor) -> None:
    """Accepts each cause whose sessions have now all been kept on the new instructions.

    Otherwise the next batch would ask about the same cause again.
    """
    kept = {hold.session_id for hold in holds if hold.kind in (HoldKind.FLAGGED, HoldKind.EXPECTED)}
    still_ticketed = {hold.session_id for hold in tx.holds.list_open(run.id) if hold.kind.follows_a_check}
    if not kept:
        return
    for cause in tx.causes.all(run.id):
        if cause.decision is not None or kept.isdisjoint(_ticketed_sessions(run, cause)):
            continue
        moves = [tx.moves.get_or_implied(run, session_id) for session_id in cause.session_ids]
        states = {move.state for move in moves if move}
        all_kept = states.isdisjoint({MoveState.FLAGGED, MoveState.REVERTED})
        if all_kept and still_ticketed.isdisjoint(cause.session_ids):
            record_acceptance(tx, run, cause, actor)


def _ticketed_sessions(run: Run, cause: RunCause) -> set[str]:
    """Returns the sessions that got a ticket for a cause. A rehearsal opens no tickets, so its finds are left out."""
    steps = run.runbook.steps
    return {example.session_id for example in cause.examples if not isinstance(steps[example.step], Rehearse)}


def _find_open_hold(tx: Tx, run_id: str, hold_id: int, decision: Decision) -> Hold:
    """Returns the hold, or raises an error that says why it cannot take this decision."""
    hint = f"See what is open with `migrator review {run_id}`."
    hold = tx.holds.get(run_id, hold_id)
    if hold is None:
        raise InputError(f"Run {run_id} has no hold {hold_id}.", hint=hint)
    if hold.closed_at is not None:
        how = "it needs no answer any more"
        if hold.decision:
            how = f"{hold.decided_by} has decided it: {hold.decision}"
        raise ConflictError(f"Hold {hold_id} is closed; {how}.", hint=hint)
    if decision not in hold.kind.decisions:
        choices = " or ".join(hold.kind.decisions) or "no decision: it lifts by itself"
        raise InputError(
            f"Hold {hold_id} ({hold.kind}) does not take {decision}. It takes {choices}.", hint=hint
        )
    return hold


def _roll_back_session(tx: Tx, run_id: str, session_id: str, actor: Actor) -> None:
    if roll_back(tx, run_id, actor, session_id=session_id).damaged:
        raise ConflictError(
            f"Session {session_id!r} cannot be rolled back: the store has lost its earlier instructions.",
            hint="Look for the damage with `migrator verify`.",
        )


def _decide_ticket(tx: Tx, move: Move, decision: Decision, actor: Actor) -> None:
    """Carries out `accept`, `retry` or `skip` on the ticket of one session."""
    reason = f"{_PAST_TENSE[decision]} by {actor.name}"
    if move.state is MoveState.REVIEW:
        if decision is Decision.SKIP:
            reason += f"; {move.reason}"
        due_now = replace(move, retry_at=0, deferred_at=None)
        tx.moves.transition(tx.now, due_now, _STATE_AFTER_REVIEW[decision], actor, reason)
    elif move.state is MoveState.FLAGGED and decision is Decision.ACCEPT:
        tx.moves.transition(tx.now, move, MoveState.VERIFIED, actor, reason)
    elif move.state is MoveState.FLAGGED:
        tx.checks.requeue_flagged(move.run_id, move.session_id)


def _decide_run_hold(tx: Tx, run: Run, hold: Hold, decision: Decision) -> None:
    """Carries out a decision on a hold of the whole run. For most kinds, closing the hold is all that it takes."""
    if hold.kind is HoldKind.BUDGET:
        tx.runs.update(run.id, allowances=run.allowances + 1)
    elif hold.kind in (HoldKind.BLOCK, HoldKind.HARM, HoldKind.METRIC_FAILED):
        tx.runs.update(run.id, failed_gate=False, note="")
    elif hold.kind is HoldKind.INCONCLUSIVE and decision is Decision.RETRY:
        requeued = tx.checks.requeue_inconclusive(run.id, hold.step)
        if isinstance(run.current, Watch) and not requeued:
            tx.steps.restart(tx.now, run.id, hold.step)
