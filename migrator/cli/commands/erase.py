"""The `erase` command."""

import click

from migrator.cli.command import (
    Invocation,
    command,
    reason_option,
)
from migrator.cli.removals import report_removal
from migrator.core.errors import Exit, InputError
from migrator.text import well_formed


@command("erase")
@click.argument("session")
@click.option("--yes", "-y", is_flag=True, help="Do it without asking.")
@reason_option
async def erase(call: Invocation, session: str, yes: bool, reason: str) -> Exit:
    """Remove all of a session's content from the store, for good. Its id, its pin and the audit log stay."""
    if not (yes or (call.interactive and click.confirm(f"Erase {session!r} for good?", err=True))):
        raise InputError("An erasure cannot be undone, so it has to be confirmed.", hint="Add --yes.")
    call.changed = "It may not be erased yet. Running it again is harmless."
    return report_removal(
        call, "Erased", *await call.migrator.exports.erase(call.fleet.target, well_formed(session), reason)
    )
