"""Reports what rolled-back sessions did on the new instructions: their turns, and tool calls that cannot be undone.

It runs after the rollback has committed, so nothing that fails here undoes any of it.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from migrator.core.errors import MigratorError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.moves import MoveState
from migrator.core.renames import read_only_across
from migrator.core.rollbacks import PostRollbackActivity, StateChangingCall
from migrator.core.runs import Run
from migrator.core.sessions import SessionState, Transcript
from migrator.core.snapshots import ExactCopy, MigrationContext, Snapshot, SnapshotPurpose
from migrator.core.values import JsonObject
from migrator.rollout.context import RunContext
from migrator.snapshots.capture import SnapshotRequest, capture
from migrator.store import LockMode, Tx
from migrator.text import clip

_SESSIONS_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class _RevertedSession:
    """What the store says about a session that was rolled back."""

    activity: PostRollbackActivity
    state: SessionState
    instructions: Instructions
    snapshot: Snapshot | None
    """The snapshot from before its move, if it had a move."""
    copy_ids: dict[str, str]
    """The ids of the snapshots that were already taken for this rollback, by the transcript's revision."""
    erasures_after: int
    """An erasure that follows this audit record may have removed text that the source still gives."""


async def report_activity(context: RunContext, run_id: str) -> list[PostRollbackActivity]:
    """Records and returns the activity of each rolled-back session that had a turn under the run.

    Calling it again fills in what was missing because a turn was still open or the source was down. The activity
    of a session whose content was pruned or erased is returned, but not stored again.
    """
    run = await context.store.read(lambda tx: tx.runs.get_for_display(run_id))
    session_ids = await context.store.read(_sessions_to_report, run_id)
    found: list[PostRollbackActivity] = []
    for start in range(0, len(session_ids), _SESSIONS_AT_ONCE):
        batch = session_ids[start : start + _SESSIONS_AT_ONCE]
        found += await asyncio.gather(*(_record_activity(context, run, session_id) for session_id in batch))
    stored = await context.store.read(lambda tx: tx.rollbacks.activities(run_id))
    return list({activity.session_id: activity for activity in (*stored, *found)}.values())


def _sessions_to_report(tx: Tx, run_id: str) -> list[str]:
    """Returns the rolled-back sessions whose record of activity is missing, incomplete or out of date."""
    reported_turns = {
        activity.session_id: activity.turns
        for activity in tx.rollbacks.activities(run_id)
        if _is_complete(activity)
    }
    served = tx.turns.count_by_session(run_id)
    stale = {
        session_id: turns for session_id, turns in served.items() if reported_turns.get(session_id) != turns
    }
    return list(only_reverted(tx, run_id, stale))


def only_reverted(tx: Tx, run_id: str, served: dict[str, int]) -> dict[str, int]:
    """Keeps, of these counts of the turns that the run served, those of sessions that were then rolled back."""
    reverted_new_sessions = set(tx.rollbacks.reverted_new_sessions(run_id))
    run_in_force = tx.runs.is_not_rolled_back(run_id)

    def was_reverted(session_id: str) -> bool:
        move = tx.moves.get(run_id, session_id)
        if move is None:
            # Its first turn may have come from a spool only after the whole run was rolled back.
            return session_id in reverted_new_sessions or not run_in_force
        # One that was served and is now skipped was rolled back, and the run ended before it could move again.
        return move.state in (MoveState.REVERTED, MoveState.SKIPPED)

    return {session_id: turns for session_id, turns in served.items() if was_reverted(session_id)}


def _is_complete(activity: PostRollbackActivity) -> bool:
    # A record from an older release lacks `calls_known`, and is made again.
    return bool(activity.copy_id) and not activity.turn_open and "calls_known" in activity.model_fields_set


def _load_session(tx: Tx, run: Run, session_id: str) -> _RevertedSession:
    move = tx.moves.get(run.id, session_id)
    state = tx.turns.session_state(tx.now, run.target, session_id)
    assert state.pin is not None
    turns, ended = tx.turns.count_begun_and_ended(run.id, session_id)
    activity = PostRollbackActivity(
        session_id=session_id, born=move is None, turns=turns, turn_open=ended < turns
    )
    snapshot = tx.snapshots.get(move.snapshot_id) if move else None
    copy_ids = {
        copy.revision: copy.id
        for copy in tx.snapshots.of_session(run.target, session_id)
        if copy.run_id == run.id and copy.purpose == SnapshotPurpose.ROLLBACK
    }
    instructions = tx.instructions.get(state.pin.digest)
    return _RevertedSession(activity, state, instructions, snapshot, copy_ids, _erasures_after(tx, run))


def _erasures_after(tx: Tx, run: Run) -> int:
    """Returns the last audit record, or the run's first if its source is one that an erasure does not empty."""
    if run.migration.source == "builtin":
        last_seq, _ = tx.events.head()
        return last_seq
    return min((event.seq for event in tx.events.after(run.id, 0, limit=1)), default=0)


async def _store_unless_removed(
    context: RunContext, run: Run, session: _RevertedSession, write: Callable[[Tx], None]
) -> bool:
    """Makes a write, unless it would bring back what `prune` or `erase` removed. Returns whether it did."""
    session_id = session.activity.session_id

    def check_and_write(tx: Tx) -> bool:
        if tx.removals.has_removed_rollback_copy(run, session_id):
            return False
        if tx.removals.was_erased_after(session.erasures_after, run.target, session_id):
            return False
        write(tx)
        return True

    return await context.store.write_with(LockMode.ALLOW_HOOKS, check_and_write)


async def _record_activity(context: RunContext, run: Run, session_id: str) -> PostRollbackActivity:
    """Lists a session's lasting tool calls and snapshots it. A failure is recorded as the session's `problem`."""
    session = await context.store.read(_load_session, run, session_id)
    activity = session.activity
    try:
        transcript = await context.source.read(session_id)
        if transcript is None:
            raise MigratorError("It is gone from the source.")
        new_instructions = run.migration.new.applied_to(session.instructions)
        read_only = read_only_across(session.instructions, new_instructions, run.migration.read_only_tools)
        shows_the_run = any(served.run_id == run.id for served in transcript.served_turns)
        calls = _lasting_calls(transcript, run.id, read_only)
        calls_known = shows_the_run and not activity.turn_open
        activity = activity.model_copy(update={"calls": calls, "calls_known": calls_known})
        copy_id = session.copy_ids.get(transcript.revision)
        if not copy_id:
            copy_id = await _store_copy(context, run, session, transcript, read_only)
        activity = activity.model_copy(update={"copy_id": copy_id})
        if session.snapshot:
            await _require_history_kept(context, session.snapshot, transcript)
    except MigratorError as error:
        activity = activity.model_copy(update={"problem": str(error)})
    await _store_unless_removed(
        context, run, session, lambda tx: tx.rollbacks.save_activity(run.id, activity)
    )
    return activity


def _lasting_calls(transcript: Transcript, run_id: str, read_only: frozenset[str]) -> list[StateChangingCall]:
    """Returns the calls that were made under the run's instructions to tools that are not read-only."""
    calls = []
    for turn in transcript.history.turns:
        for use in turn.uses:
            if use.call.name in read_only:
                continue
            served = transcript.served_turn_at(use.position)
            if served and served.run_id == run_id:
                calls.append(StateChangingCall(turn=turn.number, call=clip(str(use.call), 400)))
    return calls


async def _store_copy(
    context: RunContext,
    run: Run,
    session: _RevertedSession,
    transcript: Transcript,
    read_only: frozenset[str],
) -> str | None:
    """Stores a snapshot of the session as it is after the rollback. Returns its id, or None if it may not be kept."""
    assert session.state.pin is not None
    migration_context = MigrationContext(
        reason=f"rollback of {run.id}", target_version=run.migration.old_label, operator_id=run.started_by
    )
    exact = ExactCopy(session.instructions, session.state.pin, session.state.turns_begun, transcript)
    request = SnapshotRequest(run.target, SnapshotPurpose.ROLLBACK, migration_context, read_only, run.id)
    copy, content = await capture(exact, request, None)
    if await _store_unless_removed(context, run, session, lambda tx: tx.snapshots.add(copy, content)):
        return copy.id
    return None


def _without_agent(message: Message) -> JsonObject:
    """Returns a message without the name of its agent, which older snapshots do not have."""
    return {key: value for key, value in message.raw.items() if key != "agent"}


async def _require_history_kept(context: RunContext, snapshot: Snapshot, transcript: Transcript) -> None:
    """Raises MigratorError unless the transcript still has all of the snapshot's messages, in order."""
    encoded = await context.store.read(lambda tx: tx.snapshots.exact_copy(snapshot))
    before = ExactCopy.decode(encoded).transcript.history.messages
    # `in` consumes the iterator, so this allows other messages in between, such as a late turn from a spool.
    rest = map(_without_agent, transcript.history.messages)
    if not all(_without_agent(message) in rest for message in before):
        raise MigratorError(
            f"Its history no longer begins as snapshot {snapshot.id} does; `restore` rebuilds that."
        )
