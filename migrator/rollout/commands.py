"""What operators ask of a run. Each is one transaction that records who asked, and why."""

from collections.abc import Sequence
from dataclasses import replace

from migrator.core.errors import ConflictError, InputError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import Move, MoveState
from migrator.core.runbook import Rehearse, Watch
from migrator.core.runs import Actor, Run, RunRecord, RunStatus
from migrator.rollout import perform_action
from migrator.rollout.causes import let_stand
from migrator.rollout.rollback import roll_back
from migrator.store import Tx

COUNTDOWN_SECONDS = 3.0


def check_free(tx: Tx, target: str) -> None:
    if owner := tx.runs.owner_of(target):
        raise ConflictError(
            f"Run {owner.id}, started by {owner.started_by}, owns target `{target}` and is {owner.status}.",
            hint=f"See it with `migrator status {owner.id}`. Let it finish, or `stop` or `rollback` it.",
        )


def open_run(tx: Tx, run_id: str, verb: str) -> RunRecord:
    run = tx.runs.record(run_id)
    if not run.status.open:
        raise InputError(f"Run {run_id} is {run.status}, so there is nothing to {verb}.")
    return run


def pause(tx: Tx, run_id: str, actor: Actor) -> None:
    if open_run(tx, run_id, "pause").status.driven:
        tx.runs.update(run_id, status=RunStatus.PAUSED)
        tx.events.add(tx.now, "paused", actor, "", run_id)


def resume(tx: Tx, run_id: str, actor: Actor) -> None:
    """A run that has ended is left as it is, so resuming after a crash is always safe."""
    run = tx.runs.get(run_id)
    if run.rollback_due is not None:
        raise ConflictError(f"{run.rollback_by} is rolling run {run_id} back.")
    if not run.status.open:
        return
    tx.holds.withdraw(tx.now, run_id, kind=HoldKind.OUTAGE)
    perform_action.mark(tx, run, RunStatus.WAITING if tx.holds.open_kinds(run_id) else RunStatus.RUNNING)
    tx.events.add(tx.now, "resumed", actor, "", run_id)


def stop(tx: Tx, run_id: str, actor: Actor) -> None:
    """Ends the run where it is. Sessions that have moved stay moved."""
    if tx.runs.record(run_id).status is not RunStatus.STOPPED:
        perform_action.end(
            tx, open_run(tx, run_id, "stop"), RunStatus.STOPPED, actor, f"stopped by {actor.name}"
        )


def schedule_rollback(tx: Tx, run_id: str, actor: Actor) -> float:
    """Stops forward work at once, and returns when the rollback is due. Asking again does not put it off."""
    run = tx.runs.record(run_id)
    if run.rollback_due is not None:
        return run.rollback_due
    due = tx.now + COUNTDOWN_SECONDS
    status = RunStatus.PAUSED if run.status.open else run.status
    tx.runs.update(run_id, status=status, rollback_due=due, rollback_by=actor.name)
    tx.events.add(tx.now, "rollback_due", actor, f"in {COUNTDOWN_SECONDS:.0f}s", run_id)
    return due


def cancel_rollback(tx: Tx, run_id: str, actor: Actor) -> bool:
    """False if it is too late. An open run stays paused."""
    if tx.runs.record(run_id).rollback_due is None:
        return False
    tx.runs.update(run_id, rollback_due=None, rollback_by=None)
    tx.events.add(tx.now, "rollback_cancelled", actor, "", run_id)
    return True


_AFTER_REVIEW = {
    Decision.ACCEPT: MoveState.READY,
    Decision.RETRY: MoveState.PENDING,
    Decision.SKIP: MoveState.SKIPPED,
}
_PAST = {Decision.ACCEPT: "accepted", Decision.RETRY: "retried", Decision.SKIP: "skipped"}


def decide(tx: Tx, run_id: str, hold_ids: Sequence[int], decision: Decision, actor: Actor) -> list[Hold]:
    """All of them or none. A decision names its hold, so a doubled one cannot release the next."""
    holds = [_decidable(tx, run_id, hold_id, decision) for hold_id in dict.fromkeys(hold_ids)]
    for hold in holds:
        tx.holds.decide(tx.now, hold, decision, actor)
        if hold.session_id is None:
            _for_run(tx, tx.runs.get(run_id), hold, decision)
        elif decision is Decision.ROLLBACK:
            _roll_back_session(tx, run_id, hold.session_id, actor)
        elif move := tx.moves.get(run_id, hold.session_id):
            _for_move(tx, move, decision, actor)
        elif decision is Decision.RETRY:  # it was born on the run's default
            tx.checks.requeue_flagged(run_id, hold.session_id)
    if decision is Decision.ACCEPT:
        _accept_causes_of(tx, tx.runs.get(run_id), holds, actor)
    run = tx.runs.get(run_id)
    if run.status is RunStatus.WAITING and not tx.holds.open_kinds(run_id):
        perform_action.mark(tx, run, RunStatus.RUNNING)
    return holds


def _accept_causes_of(tx: Tx, run: Run, holds: Sequence[Hold], actor: Actor) -> None:
    """Keeping every session of a cause on the new instructions accepts the cause, or each batch would ask again."""
    kept = {hold.session_id for hold in holds if hold.kind in (HoldKind.FLAGGED, HoldKind.EXPECTED)}
    still_ticketed = {hold.session_id for hold in tx.holds.open(run.id) if hold.kind.follows_a_check}
    for cause in tx.causes.all(run.id) if kept else ():
        # What only a rehearsal found was on no ticket.
        ticketed = {
            one.session_id for one in cause.examples if not isinstance(run.runbook.steps[one.step], Rehearse)
        }
        if cause.decision is None and not kept.isdisjoint(ticketed):
            states = {move.state for id_ in cause.session_ids if (move := tx.moves.get_or_birth(run, id_))}
            all_kept = states.isdisjoint({MoveState.FLAGGED, MoveState.REVERTED})
            if all_kept and still_ticketed.isdisjoint(cause.session_ids):
                let_stand(tx, run, cause, actor)


def _decidable(tx: Tx, run_id: str, hold_id: int, decision: Decision) -> Hold:
    hint = f"See what is open with `migrator review {run_id}`."
    if (hold := tx.holds.get(run_id, hold_id)) is None:
        raise InputError(f"Run {run_id} has no hold {hold_id}.", hint=hint)
    if hold.closed_at is not None:
        how = (
            f"{hold.decided_by} has decided it: {hold.decision}"
            if hold.decision
            else "it needs no answer any more"
        )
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
            f"Session {session_id!r} cannot be rolled back: the store has lost what it was on.",
            hint="Look for the damage with `migrator verify`.",
        )


def _for_move(tx: Tx, move: Move, decision: Decision, actor: Actor) -> None:
    reason = f"{_PAST[decision]} by {actor.name}"
    if move.state is MoveState.REVIEW:
        reason += f"; {move.reason}" if decision is Decision.SKIP else ""
        tx.moves.transition(
            tx.now, replace(move, retry_at=0, deferred_at=None), _AFTER_REVIEW[decision], actor, reason
        )
    elif move.state is MoveState.FLAGGED and decision is Decision.ACCEPT:
        tx.moves.transition(tx.now, move, MoveState.VERIFIED, actor, reason)
    elif move.state is MoveState.FLAGGED:
        tx.checks.requeue_flagged(move.run_id, move.session_id)


def _for_run(tx: Tx, run: Run, hold: Hold, decision: Decision) -> None:
    if hold.kind is HoldKind.BUDGET:
        tx.runs.update(run.id, allowances=run.allowances + 1)
    elif hold.kind is HoldKind.BLOCK:
        tx.runs.update(run.id, failed_gate=False, note="")
    elif hold.kind is HoldKind.INCONCLUSIVE and decision is Decision.RETRY:
        requeued = tx.checks.requeue_inconclusive(run.id, hold.step)
        if isinstance(run.current, Watch) and not requeued:
            tx.steps.restart(tx.now, run.id, hold.step)
