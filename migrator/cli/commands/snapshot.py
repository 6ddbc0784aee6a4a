"""The `snapshot` command."""

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, reason_option
from migrator.cli.options import session_argument, snapshot_option
from migrator.cli.render import sessions
from migrator.core.errors import Exit
from migrator.core.snapshots import Outcome

_EXITS = {Outcome.PROCEED: Exit.OK, Outcome.REVIEW: Exit.NEEDS_PERSON, Outcome.HALT: Exit.BLOCKED}


@click.group("snapshot")
def snapshot() -> None:
    """Take, list, show or validate a session's snapshots."""


@command("take", group=snapshot)
@session_argument
@reason_option
async def take(call: Invocation, session: str, reason: str) -> Exit:
    """Capture, validate and store a snapshot. The session itself is not changed."""
    view = await call.fleet.take_snapshot(session, reason)
    call.emit(json_output.snapshot(view), sessions.snapshot(view))
    return _EXITS[view.snapshot.validation.outcome]


@command("list", group=snapshot)
@session_argument
async def list_(call: Invocation, session: str) -> None:
    """List a session's snapshots, newest first."""
    taken = await call.fleet.snapshots(session)
    call.emit(list(map(json_output.snapshot_heading, taken)), sessions.snapshots(taken))


@command("show", group=snapshot)
@session_argument
@snapshot_option
async def show(call: Invocation, session: str, snapshot_id: str | None) -> None:
    """Print a snapshot's summary. With --json, its exact copy too."""
    view = await call.fleet.snapshot(session, snapshot_id)
    call.emit(json_output.snapshot(view), sessions.snapshot(view))


@command("validate", group=snapshot)
@session_argument
@snapshot_option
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
