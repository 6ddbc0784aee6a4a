"""After a rollback: the sessions that had turns meanwhile, and the calls that cannot be undone.

It follows the rollback's commit, and nothing that fails here undoes any of it.
"""

import asyncio
from dataclasses import dataclass

from migrator.core.errors import MigratorError
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.moves import MoveState
from migrator.core.rollbacks import PostRollbackActivity, StandingCall
from migrator.core.runs import Run
from migrator.core.sessions import SessionState, Transcript
from migrator.core.snapshots import ExactCopy, MigrationContext, Purpose, Snapshot
from migrator.rollout.context import RunContext
from migrator.snapshots.capture import SnapshotRequest, capture
from migrator.store import Hooks, Tx
from migrator.text import clip

_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class _SessionActivity:
    aftermath: PostRollbackActivity
    standing: SessionState
    instructions: Instructions
    snapshot: Snapshot | None
    copies: dict[str, str]
    """Those that this rollback has already taken, by their revision."""


async def report_activity(context: RunContext, run_id: str) -> list[PostRollbackActivity]:
    """Running it again finishes what was left: a turn that was still open, or a source that was down."""
    run = await context.store.read(lambda tx: tx.runs.for_display(run_id))
    session_ids = await context.store.read(_unaccounted, run_id)
    for start in range(0, len(session_ids), _AT_ONCE):
        await asyncio.gather(*(_account(context, run, id_) for id_ in session_ids[start : start + _AT_ONCE]))
    return await context.store.read(lambda tx: tx.rollbacks.aftermaths(run_id))


def _unaccounted(tx: Tx, run_id: str) -> list[str]:
    settled = {
        a.session_id: a.turns
        for a in tx.rollbacks.aftermaths(run_id)
        if a.copy_id and not a.turn_open and "calls_known" in a.model_fields_set  # older records lack it
    }
    born = set(tx.rollbacks.reverted_births(run_id))
    run_stands = tx.runs.stands(run_id)

    def reverted(session_id: str) -> bool:
        move = tx.moves.get(run_id, session_id)
        if move is None:  # its first turn may have come from a spool only after the rollback
            return session_id in born or not run_stands
        # One that was served and is now skipped was rolled back, and the run ended before it could move again.
        return move.state in (MoveState.REVERTED, MoveState.SKIPPED)

    served = tx.turns.served_by(run_id)
    return [id_ for id_, turns in served.items() if settled.get(id_) != turns and reverted(id_)]


def _look(tx: Tx, run: Run, session_id: str) -> _SessionActivity:
    move, standing = tx.moves.get(run.id, session_id), tx.turns.standing(tx.now, run.target, session_id)
    assert standing.pin is not None
    turns, ended = tx.turns.of_session_under(run.id, session_id)
    aftermath = PostRollbackActivity(
        session_id=session_id, born=move is None, turns=turns, turn_open=ended < turns
    )
    snapshot = tx.snapshots.get(move.snapshot_id) if move else None
    copies = {
        one.revision: one.id
        for one in tx.snapshots.of_session(run.target, session_id)
        if (one.run_id, one.purpose) == (run.id, Purpose.ROLLBACK)
    }
    return _SessionActivity(aftermath, standing, tx.instructions.get(standing.pin.digest), snapshot, copies)


async def _account(context: RunContext, run: Run, session_id: str) -> None:
    look = await context.store.read(_look, run, session_id)
    aftermath = look.aftermath
    try:
        if (transcript := await context.source.read(session_id)) is None:
            raise MigratorError("It is gone from the source.")
        read_only = read_only_tools(
            run.migration.new.over(look.instructions), listed=run.migration.read_only_tools
        )
        shown = any(serving.run_id == run.id for serving in transcript.servings)
        calls = _standing_calls(transcript, run.id, read_only)
        aftermath = aftermath.model_copy(
            update={"calls": calls, "calls_known": shown and not aftermath.turn_open}
        )
        copy_id = look.copies.get(transcript.revision) or await _copy(
            context, run, look, transcript, read_only
        )
        aftermath = aftermath.model_copy(update={"copy_id": copy_id})
        if look.snapshot:
            await _compare(context, look.snapshot, transcript)
    except MigratorError as error:
        aftermath = aftermath.model_copy(update={"problem": str(error)})
    await context.store.write_with(Hooks.LET_IN, lambda tx: tx.rollbacks.save_aftermath(run.id, aftermath))


def _standing_calls(transcript: Transcript, run_id: str, read_only: frozenset[str]) -> list[StandingCall]:
    return [
        StandingCall(turn=turn.number, call=clip(str(use.call), 400))
        for turn in transcript.history.turns
        for use in turn.uses
        if use.call.name not in read_only
        and (s := transcript.serving_at(use.position))
        and s.run_id == run_id
    ]


async def _copy(
    context: RunContext, run: Run, look: _SessionActivity, transcript: Transcript, read_only: frozenset[str]
) -> str:
    assert look.standing.pin is not None
    migration_context = MigrationContext(
        reason=f"rollback of {run.id}", target_version=run.migration.old.label, operator_id=run.started_by
    )
    exact = ExactCopy(look.instructions, look.standing.pin, look.standing.turns_begun, transcript)
    copy, content = await capture(
        exact, SnapshotRequest(run.target, Purpose.ROLLBACK, migration_context, read_only, run.id), None
    )
    await context.store.write_with(Hooks.LET_IN, lambda tx: tx.snapshots.add(copy, content))
    return copy.id


async def _compare(context: RunContext, snapshot: Snapshot, transcript: Transcript) -> None:
    before = ExactCopy.decode(
        await context.store.read(lambda tx: tx.snapshots.exact(snapshot))
    ).transcript.history.messages
    # A turn that came late from a spool may stand between them.
    rest = iter(transcript.history.messages)
    if not all(message in rest for message in before):
        raise MigratorError(
            f"Its history no longer begins as snapshot {snapshot.id} does; `restore` rebuilds that."
        )
