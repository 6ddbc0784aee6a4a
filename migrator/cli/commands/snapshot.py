"""snapshot and restore."""

from pathlib import Path

import click

from migrator.cli import json_output
from migrator.cli.command import FILE, Invocation, command, reason_option
from migrator.cli.render import sessions
from migrator.core.errors import Exit
from migrator.core.snapshots import Outcome

_EXITS = {Outcome.PROCEED: Exit.OK, Outcome.REVIEW: Exit.NEEDS_PERSON, Outcome.HALT: Exit.BLOCKED}
_SESSION = click.argument("session")
_WHICH = click.option("--snapshot", "snapshot_id", metavar="ID", help="This snapshot, not the newest.")


@click.group("snapshot")
def snapshot() -> None:
    """Take, list, show or validate a session's snapshots."""


@command("take", group=snapshot)
@_SESSION
@reason_option
async def take(call: Invocation, session: str, reason: str) -> Exit:
    """Capture, validate and store a snapshot. The session itself is not changed."""
    view = await call.fleet.take_snapshot(session, reason)
    call.emit(json_output.snapshot(view), sessions.snapshot(view))
    return _EXITS[view.snapshot.validation.outcome]


@command("list", group=snapshot)
@_SESSION
async def list_(call: Invocation, session: str) -> None:
    """List a session's snapshots, newest first."""
    taken = await call.fleet.snapshots(session)
    call.emit(list(map(json_output.snapshot_heading, taken)), sessions.snapshots(taken))


@command("show", group=snapshot)
@_SESSION
@_WHICH
async def show(call: Invocation, session: str, snapshot_id: str | None) -> None:
    """Print a snapshot's summary. With --json, its exact copy too."""
    view = await call.fleet.snapshot(session, snapshot_id)
    call.emit(json_output.snapshot(view), sessions.snapshot(view))


@command("validate", group=snapshot)
@_SESSION
@_WHICH
async def validate(call: Invocation, session: str, snapshot_id: str | None) -> Exit:
    """Check a stored snapshot again: its hash, its schema, the hard rules and its completeness."""
    view = await call.fleet.snapshot(session, snapshot_id)
    validation = await call.fleet.validate_snapshot(view)
    call.emit(
        {"snapshot": view.snapshot.id, "session": session, **validation.model_dump(mode="json")},
        [
            f"{view.snapshot.id} of {session}: the exact copy matches its hash.",
            *sessions.validation(validation),
        ],
    )
    return _EXITS[validation.outcome]


@command("restore")
@_SESSION
@_WHICH
@click.option("--as", "new_id", metavar="ID", help="The new session's id.")
@click.option("--out", type=FILE, metavar="FILE", help="Write the exact copy here instead.")
@reason_option
async def restore(
    call: Invocation, session: str, snapshot_id: str | None, new_id: str | None, out: Path | None, reason: str
) -> None:
    """Build a new session from a snapshot's exact copy. The old session keeps all of its turns.

    Where the source cannot safely take a new session, the copy goes to a file.
    """
    view = await call.fleet.snapshot(session, snapshot_id)
    done, name = await call.fleet.restore(view, new_id, out, reason), view.snapshot.id
    told = (
        f"Wrote the exact copy of {name} to {done.file}."
        if done.file
        else f"Restored {name} as the new session {done.session_id}."
    )
    why = [f"No session was created, since {done.why}."] if done.why else []
    call.emit(
        {
            "id": done.session_id,
            "file": done.file and str(done.file),
            "why": done.why,
            "from_session": session,
            "snapshot": name,
        },
        [*why, f"{told} {session} is unchanged."],
    )
