"""Takes sessions from pending to applied: snapshot, validate, store, and only then apply."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from migrator.core.errors import UnreadableError
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.moves import Move, MoveState
from migrator.core.runs import Run
from migrator.core.sessions import ReadResult, SessionState, Transcript
from migrator.core.snapshots import ExactCopy, MigrationContext, Purpose
from migrator.rollout.apply import Captured, Obstacle, apply_change, may_move, store_snapshots
from migrator.rollout.budget import BudgetedModel
from migrator.rollout.context import RunContext
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.snapshots.capture import SnapshotRequest, capture
from migrator.snapshots.preflight import preflight, reason_to_stay
from migrator.store import Tx

log = logging.getLogger("migrator.snapshot")


@dataclass(frozen=True, slots=True)
class _MoveInputs:
    move: Move
    standing: SessionState
    old: Instructions
    new: Instructions


async def move_sessions(context: RunContext, run_id: str, session_ids: Sequence[str]) -> None:
    """They share each read and each commit, and are otherwise on their own."""
    run, looks = await context.store.read(_load_move, run_id, session_ids)
    ready = [look.move for look in looks if look.move.state is MoveState.READY]
    if pending := [look for look in looks if look.move.state is MoveState.PENDING]:
        ready += await _snapshot_all(context, run, pending)
    if ready:
        # Not every write passes the hook, so the source is asked again just before the apply.
        revisions = await context.source.revisions([move.session_id for move in ready])
        await context.store.write(apply_change, run_id, ready, revisions)


def _load_move(tx: Tx, run_id: str, session_ids: Sequence[str]) -> tuple[Run, list[_MoveInputs]]:
    run = tx.runs.get(run_id)
    if not may_move(tx, run):
        return run, []
    moves = [move for move in tx.moves.many(run_id, session_ids) if move.is_due_by(run.step)]
    standings = tx.turns.standings(tx.now, run.target, session_ids)
    digests = {digest for move in moves for digest in (move.from_digest, move.to_digest)}
    known = {digest: tx.instructions.get(digest) for digest in digests}
    return run, [
        _MoveInputs(m, standings[m.session_id], known[m.from_digest], known[m.to_digest]) for m in moves
    ]


async def _snapshot_all(context: RunContext, run: Run, looks: list[_MoveInputs]) -> list[Move]:
    """Turn counts were read before the transcripts are: a turn between the two then fails the apply."""
    readings = await context.source.read_many(
        [look.move.session_id for look in looks if not look.standing.turn_open]
    )
    if unhooked := {
        id_: r.unhooked for id_, r in readings.items() if isinstance(r, Transcript) and r.unhooked
    }:
        await context.store.write(hold_if_unhooked, run, unhooked)
    outcomes: list[Captured | Obstacle] = []
    for look in looks:
        copy = _copy(look, readings.get(look.move.session_id))
        outcomes.append(copy if isinstance(copy, Obstacle) else await _snapshot(context, run, look, copy))
    return await context.store.write(store_snapshots, run.id, outcomes)


def _copy(look: _MoveInputs, transcript: ReadResult) -> ExactCopy | Obstacle:
    move, pin = look.move, look.standing.pin
    if pin is None or pin.digest != move.from_digest:
        return Obstacle(move, "it is no longer on the runbook's `from` instructions", lasting=True)
    if look.standing.turn_open:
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
    if reason := reason_to_stay(transcript, look.old, look.new):
        return Obstacle(move, reason, lasting=True)
    return ExactCopy(look.old, pin, look.standing.turns_begun, transcript)


async def _snapshot(context: RunContext, run: Run, look: _MoveInputs, exact: ExactCopy) -> Captured:
    move = look.move
    occasion = SnapshotRequest(
        target=run.target,
        purpose=Purpose.MOVE,
        context=MigrationContext(
            reason=run.runbook.reason, target_version=run.migration.new.label, operator_id=run.started_by
        ),
        read_only=read_only_tools(look.old, look.new, listed=run.migration.read_only_tools),
        run_id=run.id,
        policy=run.runbook.snapshot,
        warnings=[concern.detail for concern in preflight(exact.transcript, look.old, look.new)],
    )
    analyst = None
    if run.migration.analyst:
        analyst = BudgetedModel(context, "analyst", run, move.session_id, f"after {move.snapshot_id}")
    snapshot, content = await capture(exact, occasion, analyst)
    if log.isEnabledFor(logging.INFO):
        facts = snapshot.validation.model_dump(include={"score", "valid", "invalid_fields"})
        names = {"run": run.id, "session": move.session_id, "snapshot": snapshot.id}
        log.info("snapshot", extra={"facts": names | facts})
    turns = len(exact.transcript.history.turns)
    seen = replace(move, turns=turns, prior_run_id=exact.pin.run_id, prior_handover=exact.pin.handover)
    return Captured(seen, snapshot, content)
