"""The two transactions that apply a change to a session: one stores its snapshot, and the next changes its pin.

`move_sessions` takes the snapshots, and then calls these.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from migrator.core.assurance import ENOUGH_CLEAN_SESSIONS
from migrator.core.audit import DRIVER
from migrator.core.checks import Check, CheckKind
from migrator.core.holds import HoldKind, HoldScope
from migrator.core.moves import Move, MoveState
from migrator.core.runs import Run, RunStatus
from migrator.core.sessions import SessionState
from migrator.core.snapshots import Snapshot, SnapshotContent, ValidationOutcome
from migrator.rollout.sampling import is_sampled
from migrator.store import Tx
from migrator.store.seals import apply_seals

_SHORTEST_DEFERRAL_SECONDS = 0.1
_LONGEST_DEFERRAL_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class CapturedSnapshot:
    """A snapshot that has been taken and validated for a move, and is not stored yet."""

    move: Move
    snapshot: Snapshot
    content: SnapshotContent


@dataclass(frozen=True, slots=True)
class Obstacle:
    """The reason why no snapshot could be taken for a move."""

    move: Move
    reason: str
    lasting: bool = False
    """Whether waiting cannot help. If so the session is skipped, and otherwise it is tried again."""


def may_move(tx: Tx, run: Run) -> bool:
    """Returns whether the run is running, its window has not closed, and no hold stops its moves."""
    held = any(kind.scope >= HoldScope.MOVES for kind in tx.holds.open_kinds(run.id))
    return run.status is RunStatus.RUNNING and not held and not run.window_closed(tx.now)


def store_snapshots(tx: Tx, run_id: str, outcomes: Sequence[CapturedSnapshot | Obstacle]) -> list[Move]:
    """Stores each snapshot, and skips or defers each move that has none. Returns the moves that are now ready."""
    run = tx.runs.get(run_id)
    unchanged = _unchanged_moves(tx, run_id, [outcome.move for outcome in outcomes])
    left_out = _now_left_out(tx, run, list(unchanged))
    taken = []
    stored = []
    with tx.moves.batched():
        for outcome in outcomes:
            if outcome.move.session_id not in unchanged:
                continue
            match outcome:
                case _ if why := left_out.get(outcome.move.session_id):
                    tx.moves.transition(tx.now, outcome.move, MoveState.SKIPPED, DRIVER, why)
                case Obstacle(move, reason, lasting=True):
                    tx.moves.transition(tx.now, move, MoveState.SKIPPED, DRIVER, reason)
                case Obstacle(move, reason):
                    _defer(tx, run, move, reason)
                case CapturedSnapshot(move, snapshot, content):
                    taken.append((snapshot, content))
                    stored.append(_follow_validation(tx, run, move, snapshot))
        tx.snapshots.add_each(run.target, taken)
    return [move for move in stored if move.state is MoveState.READY]


def apply_change(tx: Tx, run_id: str, moves: Sequence[Move], revisions: Mapping[str, str]) -> None:
    """Moves sessions to their new instructions, by changing their pins.

    No other code moves a session forward, and every condition is read under the write lock.
    """
    run = tx.runs.get(run_id)
    if not may_move(tx, run):
        return
    unchanged = _unchanged_moves(tx, run_id, [move for move in moves if move.is_due_by(run.step)])
    intact = tx.snapshots.intact([move.snapshot_id for move in unchanged.values()])
    states = tx.turns.session_states(tx.now, run.target, list(unchanged))
    # Read after the states, so that a turn which sets an attribute shows in one or the other.
    left_out = _now_left_out(tx, run, list(unchanged))
    cleared = []
    with tx.moves.batched():
        for session_id, move in unchanged.items():
            snapshot = intact.get(move.snapshot_id)
            if session_id in left_out:
                tx.moves.transition(tx.now, move, MoveState.SKIPPED, DRIVER, left_out[session_id])
            elif snapshot is None or not snapshot.validation.valid:
                _defer(tx, run, move, "its stored snapshot is not valid")
            elif _changed_since(snapshot, states[session_id], revisions.get(session_id)):
                _defer(tx, run, move, "busy: it moved on after its snapshot")
            else:
                cleared.append((move, snapshot))
        _change_pins(tx, run, cleared)


def _unchanged_moves(tx: Tx, run_id: str, moves: Sequence[Move]) -> dict[str, Move]:
    """Returns, by session id, the moves that still have the same state and snapshot in the store.

    A rollback, an operator or a second delivery of the job may have changed the others since they were read.
    """
    stored = tx.moves.many(run_id, [move.session_id for move in moves])
    current = {(move.session_id, move.state, move.snapshot_id) for move in stored}
    return {
        move.session_id: move for move in moves if (move.session_id, move.state, move.snapshot_id) in current
    }


def _now_left_out(tx: Tx, run: Run, session_ids: Sequence[str]) -> dict[str, str]:
    """Returns the reason to skip each enrolled session whose attributes have since taken it out of the cohort."""
    sessions = run.runbook.sessions
    if not session_ids or not sessions.attribute_names:
        return {}
    attributes = tx.attributes.many(run.target, session_ids)
    return {
        session_id: f"it left the cohort: {sessions.describe(reason)}"
        for session_id in session_ids
        if (reason := sessions.why_out(session_id, attributes.get(session_id, {})))
    }


def _defer(tx: Tx, run: Run, move: Move, reason: str) -> None:
    """Puts a move off until later, or skips it once it has waited for the runbook's `patience`."""
    now = tx.now
    waiting_since = move.deferred_at or now
    waited = now - waiting_since
    delay = min(max(waited / 4, _SHORTEST_DEFERRAL_SECONDS), _LONGEST_DEFERRAL_SECONDS)
    deferred = replace(move, reason=reason, retry_at=now + delay, deferred_at=waiting_since)
    if waited >= run.runbook.patience:
        tx.moves.transition(now, move, MoveState.SKIPPED, DRIVER, f"the wave's patience ran out; {reason}")
    elif move.state is MoveState.READY:
        tx.moves.transition(now, deferred, MoveState.PENDING, DRIVER, reason)
    else:
        tx.moves.update(deferred)
        if reason != move.reason:
            tx.events.add(now, "deferred", DRIVER, reason, run.id, move.session_id)


def _follow_validation(tx: Tx, run: Run, move: Move, snapshot: Snapshot) -> Move:
    """Logs a snapshot, and makes its move ready or opens a ticket for it. Returns the updated move."""
    validation = snapshot.validation
    move = replace(move, snapshot_id=snapshot.id)
    tx.events.add(tx.now, "snapshot", DRIVER, snapshot.log_line, run.id, move.session_id)

    reason = validation.reason
    if validation.outcome is ValidationOutcome.HALT:
        kind = HoldKind.HALT
    elif validation.outcome is ValidationOutcome.REVIEW:
        kind = HoldKind.SNAPSHOT if validation.valid else HoldKind.INVALID
    elif run.runbook.risk == "high":
        kind = HoldKind.SIGN_OFF
        reason = "the runbook's risk is high, so a person signs off each snapshot"
    else:
        return tx.moves.transition(tx.now, move, MoveState.READY, DRIVER)

    detail = reason
    if validation.invalid_fields:
        detail += f" (invalid: {', '.join(validation.invalid_fields)})"
    tx.holds.add(tx.now, run, kind, detail, session_id=move.session_id)
    return tx.moves.transition(tx.now, move, MoveState.REVIEW, DRIVER, reason)


def _changed_since(snapshot: Snapshot, state: SessionState, revision: str | None) -> bool:
    """Returns whether the session is in a turn, or its pin, turn count or revision is not the snapshot's."""
    return (
        state.turn_open
        or state.pin is None
        or state.pin.epoch != snapshot.epoch
        or state.turns_begun != snapshot.turns_begun
        or revision != snapshot.revision
    )


def _change_pins(tx: Tx, run: Run, cleared: Sequence[tuple[Move, Snapshot]]) -> None:
    """Changes the pins of the moves that have met every condition, and queues their checks."""
    checkable = {step: record.checkable for step, record in tx.steps.all(run.id).items()}
    pins = []
    for move, snapshot in cleared:
        handover = run.runbook.handover_after(move.prior_handover)
        pins.append((move.session_id, move.to_digest, handover))
        note = _queue_check(tx, run, move, snapshot, checkable)
        applied = replace(move, applied_at=tx.now, deferred_at=None)
        tx.moves.transition(
            tx.now, applied, MoveState.APPLIED, DRIVER, note, seals=apply_seals(move, handover)
        )
    tx.pins.change_each(run.target, run.id, pins)
    tx.steps.set_checkable(run.id, checkable)


def _queue_check(tx: Tx, run: Run, move: Move, snapshot: Snapshot, checkable: dict[int, int]) -> str:
    """Queues the check that a session gets as it moves. Returns why it is not replayed, or "" if it is."""
    assert move.step is not None
    checks_anything = run.runbook.replay.samples_any or run.runbook.probes
    if checks_anything and tx.checks.reopen(run.id, move.step, move.session_id):
        return ""  # It is moving again after a rollback, so its earlier check reruns on the stored replies.
    why_not_replayed = _draw_for_replay(tx, run, move.step, snapshot, checkable)
    if not why_not_replayed:
        tx.checks.queue([Check(run.id, move.step, move.session_id, CheckKind.AFTER_MOVE)])
    elif run.runbook.probes:
        tx.checks.queue([Check(run.id, move.step, move.session_id, CheckKind.PROBE)])
    return why_not_replayed


def _draw_for_replay(tx: Tx, run: Run, step: int, snapshot: Snapshot, checkable: dict[int, int]) -> str:
    """Counts a session in `checkable`, by its step. Returns why it is left out of its wave's sample, or "" if it is in."""
    if not snapshot.answered_turns:
        return "not replayed: it has no reply to compare"
    policy = run.runbook.replay
    checkable[step] += 1
    checks_so_far = 0
    if policy.sample == "auto":
        checks_so_far = tx.checks.count_passed_or_queued(run.id, ENOUGH_CLEAN_SESSIONS)
    if is_sampled(policy, checkable[step], checks_so_far):
        return ""
    return "not replayed: outside the sample"
