"""The two transactions of a move: one stores its snapshot, and the next changes its pin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from migrator.core.assurance import ENOUGH_CLEAN
from migrator.core.holds import HoldKind, HoldScope
from migrator.core.moves import Move, MoveState
from migrator.core.runs import DRIVER, Check, CheckKind, Run, RunStatus
from migrator.core.sessions import SessionState
from migrator.core.snapshots import Outcome, Snapshot, SnapshotContent
from migrator.rollout.sampling import is_sampled
from migrator.store import Tx
from migrator.store.seals import apply_seals

_SOONEST_RETRY, _LATEST_RETRY = 0.1, 5.0


@dataclass(frozen=True, slots=True)
class Captured:
    move: Move
    snapshot: Snapshot
    content: SnapshotContent


@dataclass(frozen=True, slots=True)
class Obstacle:
    move: Move
    reason: str
    lasting: bool = False


def may_move(tx: Tx, run: Run) -> bool:
    held = any(kind.reach >= HoldScope.MOVES for kind in tx.holds.open_kinds(run.id))
    return run.status is RunStatus.RUNNING and not held and not run.window_closed(tx.now)


def store_snapshots(tx: Tx, run_id: str, outcomes: Sequence[Captured | Obstacle]) -> list[Move]:
    """Returns the moves that are now ready."""
    run, filed = tx.runs.get(run_id), []
    unchanged = _unchanged(tx, run_id, [outcome.move for outcome in outcomes])
    with tx.events.together():
        for outcome in outcomes:
            match outcome:
                case _ if outcome.move.session_id not in unchanged:
                    pass
                case Obstacle(move, reason, lasting=True):
                    tx.moves.transition(tx.now, move, MoveState.SKIPPED, DRIVER, reason)
                case Obstacle(move, reason):
                    _defer(tx, run, move, reason)
                case Captured():
                    filed.append(_file(tx, run, outcome))
    return [move for move in filed if move.state is MoveState.READY]


def apply_change(tx: Tx, run_id: str, moves: Sequence[Move], revisions: Mapping[str, str]) -> None:
    """The only place where a run changes a session's pin. Every condition is read under the write lock."""
    run = tx.runs.get(run_id)
    if not may_move(tx, run):
        return
    unchanged = _unchanged(tx, run_id, [move for move in moves if move.is_due_by(run.step)])
    intact = tx.snapshots.intact([move.snapshot_id for move in unchanged.values()])
    standings = tx.turns.standings(tx.now, run.target, list(unchanged))
    with tx.events.together():
        for session_id, move in unchanged.items():
            snapshot = intact.get(move.snapshot_id)
            if snapshot is None or not snapshot.validation.valid:
                _defer(tx, run, move, "its stored snapshot is not valid")
            elif _moved_on(snapshot, standings[session_id], revisions.get(session_id)):
                _defer(tx, run, move, "busy: it moved on after its snapshot")
            else:
                _change_pin(tx, run, move, snapshot)


def _unchanged(tx: Tx, run_id: str, moves: Sequence[Move]) -> dict[str, Move]:
    """Leaves out those that a rollback, an operator or a second delivery of the job got to first."""
    stored = tx.moves.many(run_id, [move.session_id for move in moves])
    current = {(move.session_id, move.state, move.snapshot_id) for move in stored}
    return {
        move.session_id: move for move in moves if (move.session_id, move.state, move.snapshot_id) in current
    }


def _defer(tx: Tx, run: Run, move: Move, reason: str) -> None:
    now = tx.now
    waited = now - (since := move.deferred_at or now)
    retry_at = now + min(max(waited / 4, _SOONEST_RETRY), _LATEST_RETRY)
    deferred = replace(move, reason=reason, retry_at=retry_at, deferred_at=since)
    if waited >= run.runbook.patience:
        tx.moves.transition(now, move, MoveState.SKIPPED, DRIVER, f"the wave's patience ran out; {reason}")
    elif move.state is MoveState.READY:
        tx.moves.transition(now, deferred, MoveState.PENDING, DRIVER, reason)
    else:
        tx.moves.update(deferred)
        if reason != move.reason:
            tx.events.add(now, "deferred", DRIVER, reason, run.id, move.session_id)


def _file(tx: Tx, run: Run, captured: Captured) -> Move:
    snapshot, validation = captured.snapshot, captured.snapshot.validation
    tx.snapshots.add(snapshot, captured.content)
    move = replace(captured.move, snapshot_id=snapshot.id)
    tx.events.add(tx.now, "snapshot", DRIVER, snapshot.log_line, run.id, move.session_id)
    if validation.outcome is Outcome.HALT:
        kind, reason = HoldKind.HALT, validation.reason
    elif validation.outcome is Outcome.REVIEW:
        kind, reason = HoldKind.SNAPSHOT if validation.valid else HoldKind.INVALID, validation.reason
    elif run.runbook.risk == "high":
        kind, reason = HoldKind.SIGN_OFF, "the runbook's risk is high, so a person signs off each snapshot"
    else:
        return tx.moves.transition(tx.now, move, MoveState.READY, DRIVER)
    fields = f" (invalid: {', '.join(validation.invalid_fields)})" if validation.invalid_fields else ""
    tx.holds.add(tx.now, run, kind, reason + fields, session_id=move.session_id)
    return tx.moves.transition(tx.now, move, MoveState.REVIEW, DRIVER, reason)


def _moved_on(snapshot: Snapshot, standing: SessionState, revision: str | None) -> bool:
    now = standing.pin and standing.pin.epoch, standing.turns_begun, revision
    return standing.turn_open or now != (snapshot.epoch, snapshot.turns_begun, snapshot.revision)


def _change_pin(tx: Tx, run: Run, move: Move, snapshot: Snapshot) -> None:
    handover = run.runbook.handover_after(move.prior_handover)
    tx.pins.change(run.target, move.session_id, move.to_digest, run.id, handover)
    note = _queue_check(tx, run, move, snapshot)
    applied = replace(move, applied_at=tx.now, deferred_at=None)
    tx.moves.transition(tx.now, applied, MoveState.APPLIED, DRIVER, note, seals=apply_seals(move, handover))


def _queue_check(tx: Tx, run: Run, move: Move, snapshot: Snapshot) -> str:
    """Queues the check that a session gets as it moves. Returns why that is no replay, if it is not."""
    assert move.step is not None
    policy = run.runbook.replay
    checks_anything = policy.samples_any or run.runbook.probes
    if checks_anything and tx.checks.reopen(run.id, move.step, move.session_id):
        return ""  # it is being put back, and its check has been paid for
    if not snapshot.answered_turns:
        note = "not replayed: it has no reply to compare"
    else:
        nth = tx.steps.count_checkable(run.id, move.step)
        so_far = tx.checks.count_promising(run.id, ENOUGH_CLEAN) if policy.sample == "auto" else 0
        note = "" if is_sampled(policy, nth, so_far) else "not replayed: outside the sample"
    if not note or run.runbook.probes:
        tx.checks.queue(
            [Check(run.id, move.step, move.session_id, CheckKind.PROBE if note else CheckKind.AFTER_MOVE)]
        )
    return note
