"""Takes one session from pending to applied: snapshot, validate, store, and only then apply."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

from migrator.core.errors import DamagedSnapshotError, UnreadableError
from migrator.core.holds import HoldKind, Reach
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.moves import Move, MoveState
from migrator.core.runs import DRIVER, Check, CheckKind, Run, RunStatus
from migrator.core.sessions import Standing
from migrator.core.snapshots import ExactCopy, MigrationContext, Outcome, Purpose, Snapshot, SnapshotContent
from migrator.rollout.kit import Kit
from migrator.rollout.metering import MeteredModel
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.snapshot.capture import Occasion, capture
from migrator.snapshot.preflight import preflight, reason_to_stay
from migrator.store import Tx

log = logging.getLogger("migrator.snapshot")

_SOONEST_RETRY, _LATEST_RETRY = 0.1, 5.0


@dataclass(frozen=True, slots=True)
class _Look:
    run: Run
    move: Move
    standing: Standing
    old: Instructions
    new: Instructions


@dataclass(frozen=True, slots=True)
class _Obstacle:
    reason: str
    lasting: bool = False


async def move_session(kit: Kit, run_id: str, session_id: str) -> None:
    if (look := await kit.store.read(_look, run_id, session_id)) is None:
        return None
    move: Move | None = look.move
    if look.move.state is MoveState.PENDING:
        match await _copy(kit, look):
            case _Obstacle(reason, lasting):
                return await kit.store.write(_skip if lasting else _defer, look.move, reason)
            case ExactCopy() as exact:
                move = await _snapshot(kit, look, exact)
    if move and move.state is MoveState.READY:
        # Not every write passes the hook, so the source is asked again just before the apply.
        revision = None
        with suppress(UnreadableError):
            revision = await kit.source.revision(session_id)
        await kit.store.write(_apply, move, revision)
    return None


def _may_move(tx: Tx, run: Run, move: Move) -> bool:
    held = any(kind.reach >= Reach.MOVES for kind in tx.holds.open_kinds(run.id))
    return (
        run.status is RunStatus.RUNNING
        and run.step == move.step
        and not held
        and not run.window_closed(tx.now)
    )


def _look(tx: Tx, run_id: str, session_id: str) -> _Look | None:
    run, move = tx.runs.get(run_id), tx.moves.get(run_id, session_id)
    if move is None or move.state not in (MoveState.PENDING, MoveState.READY) or not _may_move(tx, run, move):
        return None
    standing = tx.turns.standing(tx.now, run.target, session_id)
    return _Look(
        run, move, standing, tx.instructions.get(move.from_digest), tx.instructions.get(move.to_digest)
    )


async def _copy(kit: Kit, look: _Look) -> ExactCopy | _Obstacle:
    """The turn count was read before the transcript: a turn between the two then fails the apply."""
    pin = look.standing.pin
    if pin is None or pin.digest != look.move.from_digest:
        return _Obstacle("it is no longer on the runbook's `from` instructions", lasting=True)
    if look.standing.turn_open:
        return _Obstacle("busy: a turn is open")
    try:
        transcript = await kit.source.read(look.move.session_id)
    except UnreadableError as error:
        return _Obstacle(f"it cannot be read: {error}", lasting=True)
    if transcript is None:
        return _Obstacle("it is gone from the source", lasting=True)
    if transcript.unhooked:
        await kit.store.write(hold_if_unhooked, look.run, {transcript.session_id: transcript.unhooked})
    if transcript.busy:
        return _Obstacle("busy: the source is running a turn")
    if awaited := transcript.history.awaited_calls:
        return _Obstacle(f"waiting on a call to {awaited[0].call.name}")
    if transcript.interrupted:
        return _Obstacle("waiting on an approval")
    if reason := reason_to_stay(transcript, look.old, look.new):
        return _Obstacle(reason, lasting=True)
    return ExactCopy(look.old, pin, look.standing.turns_begun, transcript)


async def _snapshot(kit: Kit, look: _Look, exact: ExactCopy) -> Move | None:
    run, move = look.run, look.move
    occasion = Occasion(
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
        analyst = MeteredModel(kit, "analyst", run, move.session_id, f"after {move.snapshot_id}")
    snapshot, content = await capture(exact, occasion, analyst)
    facts = snapshot.validation.model_dump(include={"score", "valid", "invalid_fields"})
    log.info(
        "snapshot",
        extra={"facts": {"run": run.id, "session": move.session_id, "snapshot": snapshot.id, **facts}},
    )
    turns = len(exact.transcript.history.turns)
    seen = replace(move, turns=turns, prior_run_id=exact.pin.run_id, prior_handover=exact.pin.handover)
    return await kit.store.write(_file, seen, snapshot, content)


def _unchanged(tx: Tx, move: Move) -> bool:
    """False if a rollback, an operator or a second delivery of the job got there first."""
    current = tx.moves.get(move.run_id, move.session_id)
    return current is not None and (current.state, current.snapshot_id) == (move.state, move.snapshot_id)


def _skip(tx: Tx, move: Move, reason: str) -> None:
    if _unchanged(tx, move):
        tx.moves.transition(tx.now, move, MoveState.SKIPPED, DRIVER, reason)


def _defer(tx: Tx, move: Move, reason: str) -> None:
    if not _unchanged(tx, move):
        return None
    now = tx.now
    waited = now - (since := move.deferred_at or now)
    if waited >= tx.runs.get(move.run_id).runbook.patience:
        return _skip(tx, move, f"the wave's patience ran out; {reason}")
    retry_at = now + min(max(waited / 4, _SOONEST_RETRY), _LATEST_RETRY)
    deferred = replace(move, reason=reason, retry_at=retry_at, deferred_at=since)
    if move.state is MoveState.READY:
        tx.moves.transition(now, deferred, MoveState.PENDING, DRIVER, reason)
        return None
    tx.moves.update(deferred)
    if reason != move.reason:
        tx.events.add(now, "deferred", DRIVER, reason, move.run_id, move.session_id)
    return None


def _file(tx: Tx, move: Move, snapshot: Snapshot, content: SnapshotContent) -> Move | None:
    if not _unchanged(tx, move):
        return None
    run, validation = tx.runs.get(move.run_id), snapshot.validation
    tx.snapshots.add(snapshot, content)
    move = replace(move, snapshot_id=snapshot.id)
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


def _apply(tx: Tx, move: Move, revision: str | None) -> None:
    """The only place where a run changes a session's pin. Every condition is read under the write lock."""
    run = tx.runs.get(move.run_id)
    if not _unchanged(tx, move) or not _may_move(tx, run, move):
        return None
    snapshot = tx.snapshots.get(move.snapshot_id)
    if snapshot is None or not _sound(tx, snapshot):
        return _defer(tx, move, "its stored snapshot is not valid")
    standing = tx.turns.standing(tx.now, run.target, move.session_id)
    epoch = standing.pin.epoch if standing.pin else None
    if standing.turn_open or (epoch, standing.turns_begun, revision) != (
        snapshot.epoch,
        snapshot.turns_begun,
        snapshot.revision,
    ):
        return _defer(tx, move, "busy: it moved on after its snapshot")
    tx.pins.change(run.target, move.session_id, move.to_digest, run.id, run.runbook.handover or "")
    kind, note = _check_for(tx, run, snapshot)
    if kind:
        tx.checks.queue([Check(run.id, run.step, move.session_id, kind)])
    tx.moves.transition(
        tx.now, replace(move, applied_at=tx.now, deferred_at=None), MoveState.APPLIED, DRIVER, note
    )
    return None


def _sound(tx: Tx, snapshot: Snapshot) -> bool:
    try:
        tx.snapshots.exact(snapshot)
    except DamagedSnapshotError:
        return False
    return snapshot.validation.valid


def _check_for(tx: Tx, run: Run, snapshot: Snapshot) -> tuple[CheckKind | None, str]:
    """The sample is drawn from the sessions that do move, starting with the first, so no wave goes without."""
    probe = CheckKind.PROBE if run.runbook.probes else None
    if not snapshot.answered_turns:
        return probe, "not replayed: it has no reply to compare"
    sample, count = run.runbook.replay.sample, tx.steps.count_checkable(run.id, run.step)
    if sample.of(count) > sample.of(count - 1):
        return CheckKind.VERIFY, ""
    return probe, "not replayed: outside the sample"
