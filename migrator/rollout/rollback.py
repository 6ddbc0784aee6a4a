"""Rollback: one transaction, which needs no model, source or driver, and ignores holds and the window."""

from dataclasses import replace

from migrator.core.errors import InputError
from migrator.core.moves import UNAPPLIED, MoveState
from migrator.core.rollbacks import ROLLBACK_KEY, Rollback
from migrator.core.runs import Actor, Run, RunStatus
from migrator.store import Tx


def roll_back(
    tx: Tx, run_id: str, actor: Actor, *, session_id: str | None = None, cascade: bool = False
) -> Rollback:
    run = tx.runs.get(run_id)
    cascaded = []
    while cascade and (later := _later_runs(tx, run, session_id)):
        cascaded.append(roll_back(tx, next(iter(later)), actor, session_id=session_id, cascade=True))
    result = _whole_run(tx, run, actor) if session_id is None else _one_session(tx, run, actor, session_id)
    freed = [other.id for other in tx.runs.newest_first(run.target) if _can_now_finish(tx, other, run)]
    return replace(result, cascaded=tuple(cascaded), unfinished=tuple(freed))


def complete_overdue(tx: Tx) -> list[str]:
    """Carries out each rollback whose countdown has run out, whoever began it."""
    overdue = tx.runs.overdue_rollbacks(tx.now)
    for run_id in overdue:
        roll_back(tx, run_id, Actor(tx.runs.get(run_id).rollback_by or "", ROLLBACK_KEY))
    return overdue


def _whole_run(tx: Tx, run: Run, actor: Actor) -> Rollback:
    skipped = tx.moves.skip_unapplied(run.id, "the run was rolled back")
    reverted = tx.reversals.revert_moves(run, None, "the run was rolled back")
    born = tx.reversals.revert_births(run, None)
    result = Rollback(run.id, reverted, skipped, born, blocked_by=_later_runs(tx, run, None))
    if run.prior_default_digest and run.id in (owners := _default_owners(tx, run.target)):
        if owners[0] == run.id:
            tx.pins.set_default(run.target, run.prior_default_digest, run.prior_default_run_id)
        result = replace(result, default="reverted" if owners[0] == run.id else "blocked")

    status = RunStatus.ROLLED_BACK if result.complete else RunStatus.ROLLBACK_INCOMPLETE
    tx.checks.drop_queued(run.id)
    tx.holds.withdraw(tx.now, run.id)
    tx.runs.update(run.id, status=status, ended_at=run.ended_at or tx.now, rollback_due=None)
    if run.status is not RunStatus.ROLLED_BACK:
        why = f": {actor.reason}" if actor.reason else ""
        tx.runs.update(run.id, note=f"rolled back by {actor.name}{why}", failed_gate=False)
        tx.events.add(tx.now, status, actor, str(result), run.id)
    return replace(result, repeated=run.status is RunStatus.ROLLED_BACK, strays=_strays(tx, run))


def _strays(tx: Tx, run: Run) -> tuple[str, ...]:
    new, joined = run.migration.new, tx.pins.unowned_since(run.target, run.started_at)
    on_new = {digest for digest in set(joined.values()) if new.matches(tx.instructions.get(digest))}
    return tuple(session_id for session_id, digest in joined.items() if digest in on_new)


def _one_session(tx: Tx, run: Run, actor: Actor, session_id: str) -> Rollback:
    move, pin = tx.moves.get(run.id, session_id), tx.pins.get(run.target, session_id)
    reason = actor.reason if actor.automatic else f"rolled back by {actor.name}"
    if move and move.state in UNAPPLIED:
        tx.moves.transition(tx.now, move, MoveState.SKIPPED, actor, reason)
        result = Rollback(run.id, skipped=1)
    else:
        reverted = tx.reversals.revert_moves(run, session_id, reason)
        born = tx.reversals.revert_births(run, session_id)
        result = Rollback(run.id, reverted, born=born, blocked_by=_later_runs(tx, run, session_id))
        if result == Rollback(run.id):
            if not move and not (pin and session_id in tx.reversals.reverted_births(run.id)):
                hint = "List them with `migrator sessions`."
                raise InputError(f"Run {run.id} has no session {session_id!r}.", hint=hint)
            return replace(result, repeated=True)  # so it must not release the hold that the first one opened
        kind = MoveState.REVERTED if result.complete else MoveState.BLOCKED
        tx.events.add(tx.now, kind, actor, str(result), run.id, session_id)
    tx.checks.drop_queued(run.id, session_id)
    tx.holds.withdraw(tx.now, run.id, session_id=session_id)
    return result


def _default_owners(tx: Tx, target: str) -> list[str]:
    """The runs whose switches of the default are still in force, newest first."""
    default = tx.pins.default(target)
    owners, owner = [], default.run_id if default else None
    while owner:
        owners.append(owner)
        owner = tx.runs.get(owner).prior_default_run_id
    return owners


def _later_runs(tx: Tx, run: Run, session_id: str | None) -> dict[str, int]:
    """Those that stand on top of this one, newest first, each with how many of its sessions they hold."""
    later = tx.reversals.later_runs(run.id, session_id)
    if session_id is None and run.id in (owners := _default_owners(tx, run.target)):
        later = dict.fromkeys(owners[: owners.index(run.id)], 0) | later
    return dict(sorted(later.items(), key=lambda item: tx.runs.get(item[0]).started_at, reverse=True))


def _can_now_finish(tx: Tx, other: Run, undone: Run) -> bool:
    incomplete = other.id != undone.id and other.status is RunStatus.ROLLBACK_INCOMPLETE
    return incomplete and not _later_runs(tx, other, None)
