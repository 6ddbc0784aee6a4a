"""The `restore` command."""

from pathlib import Path

import click

from migrator.cli.command import FILE, Invocation, command, reason_option
from migrator.cli.options import session_argument, snapshot_option


@command("restore")
@session_argument
@snapshot_option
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
