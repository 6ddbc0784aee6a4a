"""Content expires, or is erased on request."""

from dataclasses import dataclass, field

from migrator.core.errors import ConflictError, InputError
from migrator.core.moves import MoveState
from migrator.core.runbook import Runbook
from migrator.core.runs import Actor, RunStatus
from migrator.core.text import plural
from migrator.store import Tx
from migrator.store.seals import seal_removals


@dataclass(frozen=True, slots=True)
class Removed:
    snapshots: int
    reports: int
    transcripts: int = 0
    copies: list[str] = field(default_factory=list)
    """Sessions that were restored from an erased one, and still hold its words."""

    def __str__(self) -> str:
        counts = {"snapshot": self.snapshots, "report": self.reports, "transcript": self.transcripts}
        return ", ".join(plural(count, noun) for noun, count in counts.items())


def prune(tx: Tx, idle_for: float | None, actor: Actor) -> Removed:
    """A transcript is a live session's own record, so it goes only after `idle_for`, and only if that is given."""
    snapshots, reports = tx.removals.expire_manual_snapshots(tx.now - Runbook.model_fields["keep"].default), 0
    for run in tx.runs.newest_first():
        settled = (
            not run.status.open and run.status is not RunStatus.ROLLBACK_INCOMPLETE and not run.rollback_due
        )
        if settled and (run.ended_at or tx.now) + run.runbook.keep <= tx.now:
            gone = Removed(*tx.removals.expire_run(run.id))
            snapshots, reports = snapshots + gone.snapshots, reports + gone.reports
            if gone.snapshots or gone.reports:
                tx.events.add(tx.now, "expired", actor, str(gone), run.id)
    idle = [] if idle_for is None else tx.removals.idle_since(tx.now - idle_for)
    for target, session_id in idle:
        tx.removals.transcript(target, session_id)
    seal_removals(tx, idle)
    removed = Removed(snapshots, reports, len(idle))
    if removed != Removed(0, 0):
        tx.events.add(tx.now, "pruned", actor, str(removed), None)
    return removed


def erase(tx: Tx, target: str, session_id: str, actor: Actor) -> Removed:
    standing, run = tx.turns.standing(tx.now, target, session_id), tx.runs.owner_of(target)
    stored = tx.transcripts.has(target, session_id)
    if not (stored or standing.pin):
        raise InputError(f"The store has no session {session_id!r} of target `{target}`.")
    if standing.turn_open:
        raise ConflictError(
            f"Session {session_id!r} is in a turn, which would be stored afterwards.", hint="Try again."
        )
    if (
        run
        and (move := tx.moves.get(run.id, session_id))
        and move.state not in (MoveState.SKIPPED, MoveState.REVERTED)
    ):
        hint = f"Let the run end, or take the session out of it: migrator rollback {run.id} --session ID"
        raise ConflictError(f"Run {run.id} is open, and needs this session's snapshot.", hint=hint)
    removed = Removed(
        *tx.removals.erase(target, session_id), int(stored), tx.removals.restored_from(target, session_id)
    )
    seal_removals(tx, [(target, session_id)])
    tx.events.add(tx.now, "erased", actor, f"{target}: {removed}", None, session_id)
    return removed


def unscrubbed(tx: Tx) -> int | None:
    """The latest audit record of a removal, if the database's files may still hold what it removed."""
    removal, scrub = tx.events.latest_of("pruned", "erased"), tx.events.latest_of("scrubbed")
    return removal.seq if removal and not (scrub and scrub.detail == _up_to(removal.seq)) else None


def note_scrubbed(tx: Tx, seq: int, actor: Actor) -> None:
    tx.events.add(tx.now, "scrubbed", actor, _up_to(seq), None)


def _up_to(seq: int) -> str:
    return f"the files are clear of what was removed up to record {seq}"
