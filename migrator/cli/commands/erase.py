"""`migrator erase` removes one session's content."""

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import reason_option, session_argument
from migrator.cli.removals import emit_removal
from migrator.core.errors import ExitCode, InputError
from migrator.text import well_formed


@command("erase", examples=['migrator erase chat-42 --yes --reason "The user asked for it"'])
@session_argument
@click.option("--yes", "-y", is_flag=True, help="Erase without asking first.")
@reason_option
async def erase(invocation: Invocation, session_id: str, yes: bool, reason: str) -> ExitCode:
    """Remove all of a session's content from the store, for good. Its id, its pin and the audit log stay."""
    confirmed = yes
    if not confirmed and invocation.interactive:
        confirmed = click.confirm(f"Erase {session_id!r} for good?", err=True)
    if not confirmed:
        raise InputError("An erasure cannot be undone, so it has to be confirmed.", hint="Add --yes.")
    invocation.error_note = "It may not be erased yet. Running it again is harmless."
    target = invocation.sessions.target
    removed, files_clear = await invocation.migrator.exports.erase(target, well_formed(session_id), reason)
    return emit_removal(invocation, "Erased", removed, files_clear)
