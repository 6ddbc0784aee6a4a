"""Formats what a rollback did, and what it could not undo."""

import shlex
from collections.abc import Iterator, Sequence

from migrator.cli.render.layout import table
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.runs import Run
from migrator.text import plural
from migrator.views.labels import LabelView
from migrator.views.rollbacks import LIST_MAY_GROW_NOTE, describe_unknown_calls

_MOST_CALLS = 50
_MOST_SESSIONS = 10


def render_rollback(result: Rollback, run: Run, session_id: str | None, *, dry_run: bool) -> Iterator[str]:
    """Yields what was rolled back, what was not, and what to type to finish."""
    yield from _runs_undone(result, session_id, run.target, dry_run=dry_run)
    if result.strays:
        yield f"Left on {run.migration.new.label}, since the run did not put them there: {_first_ids(result.strays)}"
    if dry_run:
        yield "This was a dry run. Nothing changed."
    yield from _damage(result)
    if result.blocked_by:
        yield f"INCOMPLETE: {' and '.join(result.blocked_by)} ran on top of {run.id}, and must be rolled back first."
        yield f"To roll them all back, newest first: {_rollback_command(run.id, session_id)} --cascade"
    for earlier in result.unfinished:
        yield f"The rollback of {earlier} was waiting for this one. To finish it: migrator rollback {earlier}"


def render_labels(labels: Sequence[LabelView], *, dry_run: bool) -> Iterator[str]:
    """Yields what became of each label that the rolled-back runs had moved."""
    for label in labels:
        if dry_run:
            yield label.dry_run_note
        elif label.is_left_over:
            yield f"warning: the rollback stands, but {label}."
            yield f"Apps that read the label may still get the new version. {label.advice}"
        else:
            yield f"{label}."


def render_post_rollback_activity(sessions: Sequence[PostRollbackActivity]) -> Iterator[str]:
    """Yields the turns and state-changing calls that sessions made under the instructions that were rolled back."""
    if not sessions:
        return
    turns = plural(sum(session.turns for session in sessions), "turn")
    distinct = len(
        {session.session_id for session in sessions}
    )  # a cascade lists a session once for each run
    yield f"{plural(distinct, 'session')} had {turns} under the new instructions. Every turn is kept."
    unknown = describe_unknown_calls(sessions)
    if any(session.calls for session in sessions):
        yield from _state_changing_calls(sessions)
    elif not unknown:
        yield "None of them made a state-changing call."
    if unknown:
        if any(session.turn_open for session in sessions):
            unknown += " If it is still running, repeat this afterwards."
        yield unknown
    yield from table(
        [f"warning: {session.session_id}: {session.problem}"] for session in sessions if session.problem
    )


def describe_how_to_refresh(run_id: str, session_id: str | None) -> str:
    """Says that the list of turns may still grow, and how to bring it up to date."""
    return f"{LIST_MAY_GROW_NOTE} It is safe to run this again to update it: {_rollback_command(run_id, session_id)}"


def _rollback_command(run_id: str, session_id: str | None) -> str:
    if session_id:
        return f"migrator rollback {run_id} --session {shlex.quote(session_id)}"
    return f"migrator rollback {run_id}"


def _runs_undone(result: Rollback, session_id: str | None, target: str, *, dry_run: bool) -> Iterator[str]:
    """Yields a line for each run that was rolled back, the later runs of a cascade first."""
    for later in result.cascaded:
        yield from _runs_undone(later, session_id, target, dry_run=dry_run)
    what = f"{result.run_id} on `{target}`"
    if session_id:
        what = f"{session_id} in {what}"
    if result.repeated:
        yield f"Nothing changed: {what} was already rolled back."
    elif result.complete and dry_run:
        yield f"Would roll back {what}: {result.summary}."
    elif result.complete:
        yield f"Rolled back {what}: {result.summary}."
    elif dry_run:
        yield f"Would not fully roll back {what}: {result.summary}."
    else:
        yield f"Not fully rolled back {what}: {result.summary}."


def _damage(result: Rollback) -> Iterator[str]:
    """Yields what the rollback found altered or missing in the store."""
    for later in result.cascaded:
        yield from _damage(later)
    run_id = result.run_id
    if result.from_snapshots:
        moves = plural(result.from_snapshots, "move")
        yield f"warning: {moves} of {run_id} had been altered in the store. Look for more with `migrator verify`."
    if result.stuck:
        yield f"INCOMPLETE: neither {run_id}'s record nor a snapshot says what these were on: {_first_ids(result.stuck)}"
    if result.default == "stuck":
        yield f"INCOMPLETE: neither {run_id}'s record nor the audit log says what the default was."
    if result.damaged:
        yield "To move them back, run a runbook from the new instructions to the old, or restore the store's backup."


def _state_changing_calls(sessions: Sequence[PostRollbackActivity]) -> Iterator[str]:
    rows = [
        (session.session_id, f"turn {call.turn}", call.call) for session in sessions for call in session.calls
    ]
    these = "this" if len(rows) == 1 else "these"
    yield f"A rollback cannot undo {these} {plural(len(rows), 'state-changing call')}:"
    yield from table(rows[:_MOST_CALLS], "  ")
    if len(rows) > _MOST_CALLS:
        yield f"  and {len(rows) - _MOST_CALLS:,} more; run this again with --json for all"


def _first_ids(session_ids: Sequence[str]) -> str:
    text = ", ".join(session_ids[:_MOST_SESSIONS])
    if len(session_ids) > _MOST_SESSIONS:
        text += ", ..."
    return text
