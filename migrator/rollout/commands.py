"""What operators ask of a run. Each is one transaction that records who asked, and why."""

from migrator.core.errors import ConflictError, InputError
from migrator.core.holds import HoldKind
from migrator.core.runs import Actor, RunRecord, RunStatus
from migrator.rollout import perform_action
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
