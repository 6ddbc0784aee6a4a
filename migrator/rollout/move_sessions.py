"""Moves sessions to the new instructions: takes and validates each snapshot, stores it, and only then applies."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from migrator.core.errors import UnreadableError
from migrator.core.instructions import Instructions
from migrator.core.moves import Move, MoveState
from migrator.core.renames import read_only_across
from migrator.core.runs import Run
from migrator.core.sessions import ReadResult, SessionState, Transcript
from migrator.core.snapshots import ExactCopy, MigrationContext, SnapshotPurpose
from migrator.rollout.apply import CapturedSnapshot, Obstacle, apply_change, may_move, store_snapshots
from migrator.rollout.budget import BudgetedModel
from migrator.rollout.context import JobContext
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.snapshots.capture import SnapshotRequest, capture
from migrator.snapshots.preflight import find_move_concerns, reason_to_stay
from migrator.store import Tx

log = logging.getLogger("migrator.snapshot")


@dataclass(frozen=True, slots=True)
class _MoveInputs:
    """What the store says about one session just before it moves."""

    move: Move
    state: SessionState
    old: Instructions
    new: Instructions
    request: SnapshotRequest


async def move_sessions(context: JobContext, run_id: str, session_ids: Sequence[str]) -> None:
    """Snapshots each session and applies the change to it.

    The sessions share reads and commits, but succeed or fail separately.
    """
    run, batch = await context.store.read(_load_moves, run_id, session_ids)
    ready = [inputs.move for inputs in batch if inputs.move.state is MoveState.READY]
    pending = [inputs for inputs in batch if inputs.move.state is MoveState.PENDING]
    if pending:
        ready += await _snapshot_sessions(context, run, pending)
    if ready:
        # Not every write to a transcript passes the hook, so the source is asked again just before the apply.
        revisions = await context.source.revisions([move.session_id for move in ready])
        await context.store.write(apply_change, run_id, ready, revisions)


def _load_moves(tx: Tx, run_id: str, session_ids: Sequence[str]) -> tuple[Run, list[_MoveInputs]]:
    """Returns the run, and the inputs of those of the sessions that may move now."""
    run = tx.runs.get(run_id)
    if not may_move(tx, run):
        return run, []
    moves = [move for move in tx.moves.many(run_id, session_ids) if move.is_due_by(run.step)]
    states = tx.turns.session_states(tx.now, run.target, session_ids)
    changes = {(move.from_digest, move.to_digest) for move in moves}
    shared = {digests: _read_change(tx, run, *digests) for digests in changes}
    batch = [
        _MoveInputs(move, states[move.session_id], *shared[move.from_digest, move.to_digest])
        for move in moves
    ]
    return run, batch


def _read_change(
    tx: Tx, run: Run, from_digest: str, to_digest: str
) -> tuple[Instructions, Instructions, SnapshotRequest]:
    """Returns what the moves between two sets of instructions have in common: both sets, and their snapshots' request."""
    old = tx.instructions.get(from_digest)
    new = tx.instructions.get(to_digest)
    request = SnapshotRequest(
        target=run.target,
        purpose=SnapshotPurpose.MOVE,
        context=MigrationContext(
            reason=run.runbook.reason, target_version=run.migration.new.label, operator_id=run.started_by
        ),
        read_only=read_only_across(old, new, run.migration.read_only_tools),
        run_id=run.id,
        policy=run.runbook.snapshot,
    )
    return old, new, request


async def _snapshot_sessions(context: JobContext, run: Run, batch: list[_MoveInputs]) -> list[Move]:
    """Takes and stores the sessions' snapshots, and returns the moves that are now ready.

    The turn counts were read before the transcripts, so a turn that falls between the two makes the apply fail.
    """
    idle_ids = [inputs.move.session_id for inputs in batch if not inputs.state.turn_open]
    transcripts = await context.source.read_many(idle_ids)
    unhooked = {
        session_id: transcript.unhooked
        for session_id, transcript in transcripts.items()
        if isinstance(transcript, Transcript) and transcript.unhooked
    }
    if unhooked:
        await context.store.write(hold_if_unhooked, run, unhooked)
    outcomes: list[CapturedSnapshot | Obstacle] = []
    for inputs in batch:
        copy = _copy_session(inputs, transcripts.get(inputs.move.session_id))
        if isinstance(copy, Obstacle):
            outcomes.append(copy)
        else:
            outcomes.append(await _take_snapshot(context, run, inputs, copy))
    return await context.store.write(store_snapshots, run.id, outcomes)


def _copy_session(inputs: _MoveInputs, transcript: ReadResult) -> ExactCopy | Obstacle:
    """Returns an exact copy of the session, or the reason why it cannot move now."""
    move = inputs.move
    pin = inputs.state.pin
    if pin is None or pin.digest != move.from_digest:
        return Obstacle(move, "it is no longer on the runbook's `from` instructions", lasting=True)
    if inputs.state.turn_open:
        return Obstacle(move, "busy: a turn is open")
    if isinstance(transcript, UnreadableError):
        return Obstacle(move, f"it cannot be read: {transcript}", lasting=True)
    if transcript is None:
        return Obstacle(move, "it is gone from the source", lasting=True)
    if transcript.busy:
        return Obstacle(move, "busy: the source is running a turn")
    if awaited := transcript.history.awaited_calls:
        return Obstacle(move, f"waiting on a call to {awaited[0].call.name}")
    if transcript.interrupted:
        return Obstacle(move, "waiting on an approval")
    if transcript.incomplete:
        return Obstacle(move, transcript.incomplete, lasting=True)
    if reason := reason_to_stay(transcript, inputs.old, inputs.new):
        return Obstacle(move, reason, lasting=True)
    return ExactCopy(inputs.old, pin, inputs.state.turns_begun, transcript)


async def _take_snapshot(
    context: JobContext, run: Run, inputs: _MoveInputs, exact: ExactCopy
) -> CapturedSnapshot:
    """Summarizes and validates one session's copy. Its move notes the pin that a rollback will restore."""
    move = inputs.move
    request = inputs.request
    if concerns := find_move_concerns(exact.transcript, inputs.old, inputs.new):
        request = replace(request, warnings=[concern.detail for concern in concerns])
    analyst = None
    if run.migration.analyst:
        analyst = BudgetedModel(context, "analyst", run, move.session_id, f"after {move.snapshot_id}")
    snapshot, content = await capture(exact, request, analyst)
    if log.isEnabledFor(logging.INFO):
        facts = snapshot.validation.model_dump(include={"score", "valid", "invalid_fields"})
        ids = {"run": run.id, "session": move.session_id, "snapshot": snapshot.id}
        log.info("snapshot", extra={"facts": ids | facts})
    turns = len(exact.transcript.history.turns)
    updated = replace(move, turns=turns, prior_run_id=exact.pin.run_id, prior_handover=exact.pin.handover)
    return CapturedSnapshot(updated, snapshot, content)
