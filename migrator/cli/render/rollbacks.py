"""What a rollback did, and what it could not undo."""

from collections.abc import Iterator, Sequence

from migrator.cli.render.layout import table
from migrator.core.rollbacks import Aftermath, Rollback
from migrator.core.runs import Run
from migrator.core.text import plural

_MOST_CALLS = 50


def result(done: Rollback, run: Run, session: str | None, *, dry_run: bool) -> Iterator[str]:
    yield from _runs_undone(
        done, "Would roll back" if dry_run else "Rolled back", f"{session} in " if session else ""
    )
    if dry_run:
        yield "This was a dry run. Nothing changed."
    if not done.complete:
        only = f" --session {session}" if session else ""
        yield f"INCOMPLETE: {' and '.join(done.blocked_by)} ran on top of {run.id}, and must be undone first."
        yield f"To undo them all, newest first: migrator rollback {run.id}{only} --cascade"
    for earlier in done.unfinished:
        yield f"The rollback of {earlier} was waiting for this one. To finish it: migrator rollback {earlier}"


def _runs_undone(done: Rollback, verb: str, scope: str) -> Iterator[str]:
    for later in done.cascaded:
        yield from _runs_undone(later, verb, scope)
    yield f"{verb} {scope}{done.run_id}: {done}."


def aftermath(sessions: Sequence[Aftermath]) -> Iterator[str]:
    if not sessions:
        return
    turns = plural(sum(session.turns for session in sessions), "turn")
    yield f"{plural(len(sessions), 'session')} had {turns} under the new instructions. Every turn is kept."
    if calls := [(s.session_id, f"turn {call.turn}", call.call) for s in sessions for call in s.calls]:
        yield f"A rollback cannot undo these {plural(len(calls), 'state-changing call')}:"
        yield from table(calls[:_MOST_CALLS], "  ")
        if len(calls) > _MOST_CALLS:
            yield f"  and {len(calls) - _MOST_CALLS:,} more; run this again with --json for all"
    else:
        yield "None of those that have ended made a state-changing call."
    if still_open := sum(session.turn_open for session in sessions):
        yield f"Still open, and finishing as begun: {plural(still_open, 'turn')}. Run this again to list their calls."
    yield from table((f"warning: {s.session_id}:", s.problem) for s in sessions if s.problem)
