"""`migrator sessions` lists a target's sessions."""

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import parse_conditions
from migrator.cli.render.sessions import render_session_list
from migrator.core.errors import StoreMissingError


@command("sessions", examples=["migrator sessions", "migrator sessions --where tenant=acme"])
@click.option(
    "--where",
    multiple=True,
    metavar="KEY=VALUE",
    help="List only sessions with this attribute. Repeat it for more keys, or for other values of one key.",
)
async def sessions(invocation: Invocation, where: tuple[str, ...]) -> None:
    """List a target's sessions: what each is pinned to, and what its latest turn was served."""
    try:
        rows = await invocation.sessions.list_all(parse_conditions(where))
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        rows = []
    invocation.emit(
        [json_output.encode_session_row(row) for row in rows], render_session_list(rows, filtered=bool(where))
    )
