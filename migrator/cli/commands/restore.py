"""`migrator restore` builds a new session from a snapshot."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH, reason_option, session_argument, snapshot_option


@command("restore", examples=["migrator restore chat-42 --as chat-42-restored"])
@session_argument
@snapshot_option
@click.option(
    "--as",
    "new_id",
    metavar="ID",
    help="Give the new session this id. Default: a free id that migrator chooses.",
)
@click.option(
    "--out", type=PATH, metavar="FILE", help="Write the exact copy to this file, and create no session."
)
@reason_option
async def restore(
    invocation: Invocation,
    session_id: str,
    snapshot_id: str | None,
    new_id: str | None,
    out: Path | None,
    reason: str,
) -> None:
    """Build a new session from a snapshot's exact copy. The old session keeps all of its turns.

    If the source cannot safely take a new session, the copy is written to a file.
    """
    view = await invocation.sessions.snapshot(session_id, snapshot_id)
    restored = await invocation.sessions.restore(view, new_id, out, reason)
    document = {
        "id": restored.session_id,
        "file": str(restored.file) if restored.file else None,
        "why": restored.why,
        "from_session": session_id,
        "snapshot": view.snapshot.id,
    }
    lines = []
    if restored.why:
        lines.append(f"No session was created, since {restored.why}.")
    if restored.file:
        outcome = f"Wrote the exact copy of {view.snapshot.id} to {restored.file}."
    else:
        outcome = f"Restored {view.snapshot.id} as the new session {restored.session_id}."
    lines.append(f"{outcome} {session_id} is unchanged.")
    invocation.emit(document, lines)
