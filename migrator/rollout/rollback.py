"""Rolls back a run, or one of its sessions, in one transaction.

A rollback needs no model, source, driver or runbook, and it ignores holds and the window.
"""

from collections import Counter
from dataclasses import replace

from migrator.core.audit import Actor
from migrator.core.errors import InputError
from migrator.core.moves import UNAPPLIED, MoveState
from migrator.core.rollbacks import ROLLBACK_KEY_REASON, DefaultOutcome, Rollback
from migrator.core.runs import RunRecord, RunStatus
from migrator.core.sessions import Pin
from migrator.rollout.prior_pins import correct_moves, pins_in_snapshots, prior_default, ramp_origins
from migrator.store import Tx
from migrator.store.dry_run_copy import scratch_copy
from migrator.store.tables.rollbacks import RollbackScope


def roll_back(
    tx: Tx, run_id: str, actor: Actor, *, session_id: str | None = None, cascade: bool = False
) -> Rollback:
    """Puts a run's sessions and default, or one session, back on their earlier instructions.

    It then looks for anything that is still on the run's instructions, and reports that too. With `cascade`, the
    later runs that are in the way are rolled back first.
    """
    run = tx.runs.record(run_id)
    cascaded: tuple[Rollback, ...] = ()
    if cascade:
        cascaded = _roll_back_later_runs(tx, run, actor, session_id)
    if session_id is None:
        result = _roll_back_whole_run(tx, run, actor)
    else:
        result = _roll_back_one_session(tx, run, actor, session_id)
    unblocked = [other.id for other in tx.runs.records(run.target) if _can_now_finish(tx, other, run)]
    return replace(result, cascaded=cascaded, unfinished=tuple(unblocked))


def dry_run_rollback(
    tx: Tx, run_id: str, actor: Actor, *, session_id: str | None = None, cascade: bool = False
) -> Rollback:
    """Returns what `roll_back` would, by running it on a private copy. It only reads the store."""
    with scratch_copy(tx, run_id) as scratch:
        return roll_back(scratch, run_id, actor, session_id=session_id, cascade=cascade)


def find_runs_in_the_way(tx: Tx, run_id: str) -> list[str]:
    """Returns the later runs that must be rolled back before this one can be in full, newest first."""
    return list(_blocking_runs(tx, tx.runs.record(run_id), None))


def roll_back_overdue_runs(tx: Tx) -> list[str]:
    """Carries out each rollback whose countdown has run out, whoever began it. Returns the ids of those runs."""
    overdue = tx.runs.overdue_rollbacks(tx.now)
    for run_id in overdue:
        asked_by = tx.runs.record(run_id).rollback_by or ""
        roll_back(tx, run_id, Actor(asked_by, ROLLBACK_KEY_REASON))
    return overdue


def _roll_back_later_runs(
    tx: Tx, run: RunRecord, actor: Actor, session_id: str | None
) -> tuple[Rollback, ...]:
    """Rolls back the later runs that are in the way, newest first.

    Each is tried only once, since one that cannot be fully undone stays in the way.
    """
    done: dict[str, Rollback] = {}
    while untried := [later for later in _blocking_runs(tx, run, session_id) if later not in done]:
        done[untried[0]] = roll_back(tx, untried[0], actor, session_id=session_id, cascade=True)
    return tuple(done.values())


def _roll_back_whole_run(tx: Tx, run: RunRecord, actor: Actor) -> Rollback:
    skipped = tx.moves.skip_unapplied(run.id, "the run was rolled back")
    result = _revert_sessions(tx, run, None, "the run was rolled back")
    default = tx.pins.default(run.target)
    result = replace(result, skipped=skipped, default=_revert_default(tx, run), ramp_ended=_has_ramp(tx, run))
    repeated = run.status is RunStatus.ROLLED_BACK and result == Rollback(run.id)

    status = RunStatus.ROLLED_BACK if result.complete else RunStatus.ROLLBACK_INCOMPLETE
    tx.checks.drop_queued(run.id)
    tx.holds.withdraw(tx.now, run.id)
    tx.runs.update(run.id, status=status, ended_at=run.ended_at or tx.now, rollback_due=None)
    if not repeated:
        note = f"rolled back by {actor.name}"
        if actor.reason:
            note += f": {actor.reason}"
        tx.runs.update(run.id, note=note, failed_gate=False)
        tx.events.add(tx.now, status, actor, str(result), run.id)
    return replace(result, repeated=repeated, strays=_find_others_on_new_instructions(tx, run, default))


def _roll_back_one_session(tx: Tx, run: RunRecord, actor: Actor, session_id: str) -> Rollback:
    """Reverts one session, or skips it if it has not moved yet."""
    move = tx.moves.get(run.id, session_id)
    pin = tx.pins.get(run.target, session_id)
    reason = actor.reason if actor.automatic else f"rolled back by {actor.name}"
    pinned_by_run = pin is not None and pin.run_id == run.id
    if move and move.state in UNAPPLIED and not pinned_by_run:
        tx.moves.transition(tx.now, move, MoveState.SKIPPED, actor, reason)
        result = Rollback(run.id, skipped=1)
    else:
        result = _revert_sessions(tx, run, session_id, reason)
        if result == Rollback(run.id):
            in_the_run = move or (pin and session_id in tx.rollbacks.reverted_new_sessions(run.id))
            if not in_the_run:
                hint = "List them with `migrator sessions`."
                raise InputError(f"Run {run.id} has no session {session_id!r}.", hint=hint)
            # A repeated rollback returns early, so that it does not withdraw a ticket opened after the first.
            return replace(result, repeated=True)
        kind = MoveState.REVERTED if result.complete else MoveState.BLOCKED
        tx.events.add(tx.now, kind, actor, str(result), run.id, session_id)
    tx.checks.drop_queued(run.id, session_id)
    tx.holds.withdraw(tx.now, run.id, session_id=session_id)
    return result


def _revert_sessions(tx: Tx, run: RunRecord, session_id: str | None, reason: str) -> Rollback:
    """Reverts the moves, then any session that the run still pins, and reports what is left after that."""
    later, earlier = _later_and_earlier_runs(tx, run)
    scope = RollbackScope(run, session_id, later, tx.runs.rollback_note(run.id))
    corrections = correct_moves(tx, run, session_id)
    stuck = tx.rollbacks.block_unusable(scope, corrections.unusable)
    reverted = tx.rollbacks.revert_moves(scope, corrections.unusable, reason)

    # A session that has a snapshot was moved, whatever its move now says. One with no snapshot and no move
    # began on the run's new default, or on its ramp.
    restored = 0
    born = 0
    if left := tx.rollbacks.still_pinned(scope):
        for left_id, pin in pins_in_snapshots(tx, run, left):
            tx.rollbacks.restore_pin(scope, left_id, pin, reason)
            restored += 1
        born = _revert_new_sessions(tx, scope, earlier)
        left = tx.rollbacks.still_pinned(scope)
    return Rollback(
        run.id,
        reverted=reverted + restored,
        born=born,
        blocked_by=_blocking_runs(tx, run, session_id),
        from_snapshots=corrections.corrected + restored,
        stuck=tuple(sorted({*stuck, *left})),
    )


def _revert_new_sessions(tx: Tx, scope: RollbackScope, earlier_runs: list[str]) -> int:
    """Gives each session that began on the run's instructions what it would have begun on. Returns how many."""
    origins = [origin for origin in ramp_origins(tx, scope.run.id) if tx.instructions.has(origin.digest)]
    count = sum(tx.rollbacks.revert_new_sessions(scope, origin, only_drawn=True) for origin in origins)
    # The rest began on the run's default, or have no draw because an older hook delivered their first turn.
    if prior := prior_default(tx, scope.run, earlier_runs) or next(iter(origins), None):
        count += tx.rollbacks.revert_new_sessions(scope, prior)
    return count


def _has_ramp(tx: Tx, run: RunRecord) -> bool:
    """Returns whether the run has a ramp that is in force, or would be if it resumed. The rollback's status ends it."""
    ramps = tx.ramps.of_run(run.id)
    if not ramps or not ramps[-1].changes:
        return False
    return run.status.open or (ramps[-1].lasting and tx.runs.is_not_rolled_back(run.id))


def _revert_default(tx: Tx, run: RunRecord) -> DefaultOutcome:
    """Puts back the default that the run replaced, unless a later run has switched it again."""
    if not _is_switch_in_force(tx, run):
        return "untouched"
    later, earlier = _later_and_earlier_runs(tx, run)
    default = tx.pins.default(run.target)
    if default and default.run_id in later:
        return "blocked"
    prior = prior_default(tx, run, earlier)
    if prior is None:
        return "stuck"
    tx.pins.set_default(run.target, prior.digest, prior.run_id)
    return "reverted"


def _find_others_on_new_instructions(tx: Tx, run: RunRecord, default: Pin | None) -> tuple[str, ...]:
    """Returns the sessions that got the run's new instructions some other way, and so are not rolled back.

    `default` is the target's default as it was just before the rollback.
    """
    joined = tx.pins.pinned_by_no_run_since(run.target, run.started_at)
    if not joined:
        return ()
    new_digests = {to_digest for _, to_digest in tx.views.digest_pairs(run.id)}
    if default and default.run_id == run.id:
        new_digests.add(default.digest)
    elif default and tx.ramps.of_run(run.id):
        new_digests.discard(default.digest)  # the run gave its cohort what everybody else starts on
    return tuple(session_id for session_id, digest in sorted(joined.items()) if digest in new_digests)


def _later_and_earlier_runs(tx: Tx, run: RunRecord) -> tuple[list[str], list[str]]:
    """Returns the ids of the target's later runs, and of its earlier ones, each newest first."""
    ids = [record.id for record in tx.runs.records(run.target)]
    position = ids.index(run.id)
    return ids[:position], ids[position + 1 :]


def _default_owners(tx: Tx, target: str) -> list[str]:
    """Returns the runs whose switches of the default are still in force, newest first."""
    default = tx.pins.default(target)
    owner = default.run_id if default else None
    owners = []
    for record in tx.runs.records(target):
        if record.id == owner:
            owners.append(record.id)
            owner = record.prior_default_run_id
    return owners


def _is_switch_in_force(tx: Tx, run: RunRecord) -> bool:
    """Returns whether the run has switched the default, and that has not been undone."""
    never_undone = run.prior_default_digest is not None and tx.runs.is_not_rolled_back(run.id)
    return never_undone or run.id in _default_owners(tx, run.target)


def _blocking_runs(tx: Tx, run: RunRecord, session_id: str | None) -> dict[str, int]:
    """Returns the later runs that must be rolled back before this one, newest first.

    Each comes with how many of this run's sessions it has moved again. That is 0 if it only switched the default,
    or has a ramp that starts from this run's instructions.
    """
    later, _ = _later_and_earlier_runs(tx, run)
    if not later:
        return {}
    scope = RollbackScope(run, session_id, later)
    counts = tx.rollbacks.moved_by_later_runs(scope) or tx.rollbacks.pinned_by_later_runs(scope)
    counts = dict(Counter(counts) + Counter(tx.rollbacks.drawn_by_later_runs(scope)))
    if session_id is None:
        counts = dict.fromkeys(_runs_with_ramps_from(tx, run), 0) | counts
    if session_id is None and _is_switch_in_force(tx, run):
        counts = dict.fromkeys(_default_owners(tx, run.target), 0) | counts
    return {run_id: counts[run_id] for run_id in later if run_id in counts}


def _runs_with_ramps_from(tx: Tx, run: RunRecord) -> list[str]:
    """Returns the runs, not yet rolled back, whose own rollback may put a new session on this run's instructions."""
    return [
        other.id
        for other in tx.runs.records(run.target)
        if other.status is not RunStatus.ROLLED_BACK
        and any(origin.run_id == run.id for origin in ramp_origins(tx, other.id))
    ]


def _can_now_finish(tx: Tx, other: RunRecord, undone: RunRecord) -> bool:
    """Returns whether `other` is an earlier run with an incomplete rollback that no later run blocks any more."""
    if other.status is not RunStatus.ROLLBACK_INCOMPLETE:
        return False
    _, earlier = _later_and_earlier_runs(tx, undone)
    return other.id in earlier and not _blocking_runs(tx, other, None)
