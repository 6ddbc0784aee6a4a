"""`migrator prune` and `migrator erase`: remove conversation content that has expired, or on request."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from migrator.core.audit import Actor
from migrator.core.errors import ConflictError, InputError
from migrator.core.moves import MoveState
from migrator.core.runbook import Runbook
from migrator.core.runs import RunRecord, RunStatus
from migrator.sessions.copy_sessions import copies_elsewhere
from migrator.store import Store, Tx
from migrator.store.batches import chunked, write_in_batches
from migrator.store.seals import seal_removals
from migrator.text import plural


@dataclass(frozen=True, slots=True)
class RemovedContent:
    """Counts of the content that was removed, or that a dry run would remove."""

    snapshots: int
    reports: int
    transcripts: int = 0
    copies: list[str] = field(default_factory=list)
    """The ids of sessions that were restored from an erased one, and so still contain its text."""
    signals: int = 0
    copies_elsewhere: dict[str, list[str]] = field(default_factory=dict)
    """The ids of the sessions that `copy` made from an erased one, by target. They still contain its text too."""

    def __str__(self) -> str:
        counts = {"snapshot": self.snapshots, "report": self.reports, "transcript": self.transcripts}
        if self.signals:
            counts["signal"] = self.signals
        return ", ".join(plural(count, noun) for noun, count in counts.items())

    def __add__(self, other: "RemovedContent") -> "RemovedContent":
        return RemovedContent(
            self.snapshots + other.snapshots,
            self.reports + other.reports,
            self.transcripts + other.transcripts,
            signals=self.signals + other.signals,
        )


NOTHING = RemovedContent(0, 0)


@dataclass(frozen=True, slots=True)
class _ExpiredContent:
    """A piece of expired content that is small enough to remove in one batch."""

    amount: RemovedContent
    remove: Callable[[Tx], RemovedContent]
    """Removes as much of it as is still expired by then, and returns how much that was."""
    run_id: str | None = None


async def prune(store: Store, idle_for: float | None, actor: Actor, *, dry_run: bool) -> RemovedContent:
    """Removes expired content in batches, and returns how much. A dry run only reads.

    A transcript is a live session's own record, so it goes only after `idle_for`, and only if that is given.
    """
    expired = await store.read(lambda tx: list(_find_expired(tx, idle_for)))
    if dry_run:
        return sum((part.amount for part in expired), NOTHING)
    return sum(await write_in_batches(store, expired, partial(_remove_batch, actor)), NOTHING)


def _find_expired(tx: Tx, idle_for: float | None) -> Iterator[_ExpiredContent]:
    """Yields old snapshots that were taken by hand, the content of old runs, old signals, and idle transcripts."""
    default_keep = Runbook.model_fields["keep"].default
    for ids in chunked(tx.removals.manual_snapshots(tx.now - default_keep)):
        yield _ExpiredContent(RemovedContent(len(ids), 0), partial(_remove_snapshots, ids))
    for run in tx.runs.newest_first():
        if run.readable and _is_settled(run) and (run.ended_at or tx.now) + run.runbook.keep <= tx.now:
            content = tx.removals.unexpired_of_run(run.id)
            for ids in chunked(content):
                amount = sum((RemovedContent(*content[session_id]) for session_id in ids), NOTHING)
                yield _ExpiredContent(amount, partial(_remove_from_run, run.id, ids), run.id)
    for ids in chunked(tx.signals.older_than(tx.now - default_keep)):
        yield _ExpiredContent(RemovedContent(0, 0, signals=len(ids)), partial(_remove_signals, ids))
    if idle_for is not None:
        before = tx.now - idle_for
        for sessions in chunked(tx.removals.idle_since(before)):
            yield _ExpiredContent(
                RemovedContent(0, 0, len(sessions)), partial(_remove_transcripts, before, sessions)
            )


def _is_settled(run: RunRecord) -> bool:
    """Returns whether the run has ended, with no rollback that is incomplete or counting down."""
    return not run.status.open and run.status is not RunStatus.ROLLBACK_INCOMPLETE and not run.rollback_due


def _remove_snapshots(snapshot_ids: list[str], tx: Tx) -> RemovedContent:
    return RemovedContent(tx.removals.expire_snapshots(snapshot_ids), 0)


def _remove_signals(signal_ids: list[str], tx: Tx) -> RemovedContent:
    return RemovedContent(0, 0, signals=tx.signals.expire(signal_ids))


def _remove_from_run(run_id: str, session_ids: list[str], tx: Tx) -> RemovedContent:
    run = tx.runs.record(run_id)
    if not _is_settled(run):
        return NOTHING
    return RemovedContent(*tx.removals.expire_in_run(run, session_ids))


def _remove_transcripts(before: float, sessions: list[tuple[str, str]], tx: Tx) -> RemovedContent:
    still_idle = [session for session in sessions if tx.removals.is_idle_since(before, *session)]
    for target, session_id in still_idle:
        tx.removals.empty_transcript(target, session_id)
    seal_removals(tx, still_idle)
    return RemovedContent(0, 0, len(still_idle))


def _remove_batch(actor: Actor, tx: Tx, batch: Iterator[_ExpiredContent]) -> RemovedContent:
    """Removes a batch, and logs it in the same transaction."""
    by_run: dict[str | None, RemovedContent] = {}
    for part in batch:
        by_run[part.run_id] = by_run.get(part.run_id, NOTHING) + part.remove(tx)
    for run_id, gone in by_run.items():
        if run_id and gone != NOTHING:
            tx.events.add(tx.now, "expired", actor, str(gone), run_id)
    removed = sum(by_run.values(), NOTHING)
    if removed != NOTHING:
        tx.events.add(tx.now, "pruned", actor, str(removed), None)
    return removed


def erase(tx: Tx, target: str, session_id: str, actor: Actor) -> RemovedContent:
    """Removes one session's content from the store, unless it is in a turn or an open run needs it."""
    state = tx.turns.session_state(tx.now, target, session_id)
    has_transcript = tx.transcripts.has(target, session_id)
    if not (has_transcript or state.pin):
        raise InputError(f"The store has no session {session_id!r} of target `{target}`.")
    if state.turn_open:
        raise ConflictError(
            f"Session {session_id!r} is in a turn, which would be stored after the erasure.",
            hint="Try again once the turn has ended.",
        )
    for run_id in tx.runs.open_ids(target):
        move = tx.moves.get(run_id, session_id)
        if move and move.state not in (MoveState.SKIPPED, MoveState.REVERTED):
            take_out = shlex.join(["migrator", "rollback", run_id, "--session", session_id])
            hint = f"Let the run end, or take the session out of it: {take_out}"
            raise ConflictError(f"Run {run_id} is open, and needs this session's snapshot.", hint=hint)
    snapshots, reports = tx.removals.erase(target, session_id)
    copies = tx.removals.restored_copies(target, session_id)
    elsewhere: dict[str, list[str]] = {}
    for copy in copies_elsewhere(tx, target, [session_id, *copies]):
        elsewhere.setdefault(copy.target, []).append(copy.id)
    signals = tx.signals.erase(target, session_id)
    removed = RemovedContent(snapshots, reports, int(has_transcript), copies, signals, elsewhere)
    seal_removals(tx, [(target, session_id)])
    tx.events.add(tx.now, "erased", actor, f"{target}: {removed}", None, session_id)
    return removed


def latest_unscrubbed_removal(tx: Tx) -> int | None:
    """Returns the number of the latest removal's audit record, if the database's files may still have its content."""
    removal = tx.events.latest_of("pruned", "erased")
    scrub = tx.events.latest_of("scrubbed")
    if removal is None or (scrub and scrub.detail == _scrub_detail(removal.seq)):
        return None
    return removal.seq


def record_scrub(tx: Tx, seq: int, actor: Actor) -> None:
    """Records that the database's files no longer have anything that was removed up to audit record `seq`."""
    tx.events.add(tx.now, "scrubbed", actor, _scrub_detail(seq), None)


def _scrub_detail(seq: int) -> str:
    return f"the files are clear of what was removed up to record {seq}"
