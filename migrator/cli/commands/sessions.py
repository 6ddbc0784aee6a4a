"""The `sessions` command."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.render import sessions
from migrator.core.errors import StoreMissingError


@command("sessions")
async def list_sessions(call: Invocation) -> None:
    """List a target's sessions: what each is pinned to, and what its latest turn was served."""
    try:
        rows = [row async for page in call.fleet.pages() for row in page]
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        rows = []
    call.emit(list(map(json_output.session_row, rows)), sessions.listing(rows))
