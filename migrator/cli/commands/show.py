"""The `show` command."""

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command
from migrator.cli.render import sessions


@command("show")
@click.argument("session")
async def show(call: Invocation, session: str) -> None:
    """Print a session's instructions and messages."""
    view = await call.fleet.show(session)
    call.emit(
        json_output.session(view.transcript, view.instructions, view.standing.pin), sessions.session(view)
    )
