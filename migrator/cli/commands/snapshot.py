"""`migrator snapshot` takes, lists, shows and validates snapshots."""

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command
from migrator.cli.help_text import format_examples
from migrator.cli.options import reason_option, session_argument, snapshot_option
from migrator.cli.render.sessions import render_snapshot, render_snapshot_list, render_validation
from migrator.core.errors import ExitCode
from migrator.core.snapshots import ValidationOutcome

_EXIT_CODES = {
    ValidationOutcome.PROCEED: ExitCode.OK,
    ValidationOutcome.REVIEW: ExitCode.NEEDS_PERSON,
    ValidationOutcome.HALT: ExitCode.BLOCKED,
}


@click.group(
    "snapshot", epilog=format_examples(["migrator snapshot take chat-42", "migrator snapshot show chat-42"])
)
def snapshot() -> None:
    """Take, list, show or validate a session's snapshots."""


@command("take", group=snapshot, examples=['migrator snapshot take chat-42 --reason "Before a manual fix"'])
@session_argument
@reason_option
async def take(invocation: Invocation, session_id: str, reason: str) -> ExitCode:
    """Capture, validate and store a snapshot. The session itself is not changed."""
    view = await invocation.sessions.take_snapshot(session_id, reason)
    invocation.emit(json_output.encode_snapshot(view), render_snapshot(view))
    return _EXIT_CODES[view.snapshot.validation.outcome]


@command("list", group=snapshot, examples=["migrator snapshot list chat-42"])
@session_argument
async def list_(invocation: Invocation, session_id: str) -> None:
    """List a session's snapshots, newest first."""
    snapshots = await invocation.sessions.snapshots(session_id)
    invocation.emit(list(map(json_output.encode_snapshot_row, snapshots)), render_snapshot_list(snapshots))


@command("show", group=snapshot, examples=["migrator snapshot show chat-42"])
@session_argument
@snapshot_option
async def show(invocation: Invocation, session_id: str, snapshot_id: str | None) -> None:
    """Print a snapshot's summary. With --json, print its exact copy too."""
    view = await invocation.sessions.snapshot(session_id, snapshot_id)
    invocation.emit(json_output.encode_snapshot(view), render_snapshot(view))


@command("validate", group=snapshot, examples=["migrator snapshot validate chat-42"])
@session_argument
@snapshot_option
async def validate(invocation: Invocation, session_id: str, snapshot_id: str | None) -> ExitCode:
    """Check a stored snapshot again: its hash, its schema, the hard rules and its completeness."""
    view = await invocation.sessions.snapshot(session_id, snapshot_id)
    validation = await invocation.sessions.validate_snapshot(view)
    document = {"snapshot": view.snapshot.id, "session": session_id, **validation.model_dump(mode="json")}
    headline = f"{view.snapshot.id} of {session_id}: the exact copy matches its hash."
    invocation.emit(document, [headline, *render_validation(validation)])
    return _EXIT_CODES[validation.outcome]
