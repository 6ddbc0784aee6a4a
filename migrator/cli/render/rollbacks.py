"""What a rollback did, and what it could not undo."""

import shlex
from collections.abc import Iterator, Sequence

from migrator.cli.render.layout import table
from migrator.core.rollbacks import MAY_GROW, PostRollbackActivity, Rollback, unknown_calls
from migrator.core.runs import Run
from migrator.text import plural

_MOST_CALLS = 50
_MOST_SESSIONS = 10


def result(done: Rollback, run: Run, session: str | None, *, dry_run: bool) -> Iterator[str]:
    yield from _runs_undone(done, f"{session} in " if session else "", run.target, dry_run=dry_run)
    if done.strays:
        yield f"Left on {run.migration.new.label}, since the run did not put them there: {_some(done.strays)}"
    if dry_run:
        yield "This was a dry run. Nothing changed."
    yield from _damage(done)
    if done.blocked_by:
        only = f" --session {session}" if session else ""
        yield f"INCOMPLETE: {' and '.join(done.blocked_by)} ran on top of {run.id}, and must be undone first."
        yield f"To undo them all, newest first: migrator rollback {run.id}{only} --cascade"
    for earlier in done.unfinished:
        yield f"The rollback of {earlier} was waiting for this one. To finish it: migrator rollback {earlier}"


def _some(session_ids: Sequence[str]) -> str:
    more = ", ..." if len(session_ids) > _MOST_SESSIONS else ""
    return ", ".join(session_ids[:_MOST_SESSIONS]) + more


def _damage(done: Rollback) -> Iterator[str]:
    for later in done.cascaded:
        yield from _damage(later)
    if done.from_snapshots:
        moves = plural(done.from_snapshots, "move")
        yield f"warning: {moves} of {done.run_id} had been altered in the store. Look for more with `migrator verify`."
    if done.stuck:
        yield f"INCOMPLETE: neither {done.run_id}'s record nor a snapshot says what these were on: {_some(done.stuck)}"
    if done.default == "stuck":
        yield f"INCOMPLETE: neither {done.run_id}'s record nor the audit log says what the default was."
    if done.damaged:
        yield "To move them back, run a runbook from the new instructions to the old, or restore the store's backup."


def _runs_undone(done: Rollback, scope: str, target: str, *, dry_run: bool) -> Iterator[str]:
    for later in done.cascaded:
        yield from _runs_undone(later, scope, target, dry_run=dry_run)
    what = f"{scope}{done.run_id} on `{target}`"
    if done.repeated:
        yield f"Nothing changed: {what} was already rolled back."
    elif done.complete:
        yield f"{'Would roll' if dry_run else 'Rolled'} back {what}: {done}."
    else:
        yield f"{'Would not fully roll' if dry_run else 'Not fully rolled'} back {what}: {done}."


def still_in_force(earlier: Run) -> str:
    change = f"{earlier.migration.old.label} to {earlier.migration.new.label}"
    return f"{earlier.id} ({change}) is still in force. To undo that too: migrator rollback {earlier.id}"


def aftermath(sessions: Sequence[PostRollbackActivity]) -> Iterator[str]:
    if not sessions:
        return
    turns = plural(sum(session.turns for session in sessions), "turn")
    distinct = len({session.session_id for session in sessions})  # a cascade lists one for each run
    yield f"{plural(distinct, 'session')} had {turns} under the new instructions. Every turn is kept."
    if calls := [(s.session_id, f"turn {call.turn}", call.call) for s in sessions for call in s.calls]:
        yield f"A rollback cannot undo {'these' if calls[1:] else 'this'} {plural(len(calls), 'state-changing call')}:"
        yield from table(calls[:_MOST_CALLS], "  ")
        if len(calls) > _MOST_CALLS:
            yield f"  and {len(calls) - _MOST_CALLS:,} more; run this again with --json for all"
    elif not unknown_calls(sessions):
        yield "None of them made a state-changing call."
    if doubt := unknown_calls(sessions):
        yield doubt + (
            " If it is still running, repeat this afterwards." if any(s.turn_open for s in sessions) else ""
        )
    yield from table([f"warning: {s.session_id}: {s.problem}"] for s in sessions if s.problem)


def may_grow(run_id: str, session: str | None) -> str:
    only = f" --session {shlex.quote(session)}" if session else ""
    return f"{MAY_GROW} To bring it up to date: migrator rollback {run_id}{only}"
