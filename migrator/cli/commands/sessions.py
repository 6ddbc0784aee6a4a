"""`migrator sessions` lists a target's sessions."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.render.sessions import render_session_list
from migrator.core.errors import StoreMissingError


@command("sessions", examples=["migrator sessions"])
async def sessions(invocation: Invocation) -> None:
    """List a target's sessions: what each is pinned to, and what its latest turn was served."""
    try:
        rows = await invocation.sessions.list_all()
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        rows = []
    invocation.emit([json_output.encode_session_row(row) for row in rows], render_session_list(rows))
