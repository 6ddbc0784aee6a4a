"""The `prune` command."""

import click

from migrator.cli.command import (
    Invocation,
    command,
    reason_option,
)
from migrator.cli.removals import report_removal
from migrator.core.errors import Exit
from migrator.core.quantities import parse_duration


@command("prune")
@click.option(
    "--transcripts",
    "idle_for",
    type=click.types.FuncParamType(parse_duration),
    metavar="AGE",
    help="Also the stored transcripts of sessions idle for this long, such as 90d.",
)
@click.option("--dry-run", is_flag=True, help="Count, and remove nothing.")
@reason_option
async def prune(call: Invocation, idle_for: float | None, dry_run: bool, reason: str) -> Exit:
    """Remove the content of runs that ended longer ago than their `keep`. Hashes, verdicts and rollback stay."""
    await call.migrator.resources.store()
    call.changed = "Content may have been removed. Running it again is harmless."
    removed, clear = await call.migrator.exports.prune(idle_for, dry_run=dry_run, reason=reason)
    return report_removal(call, "Would remove" if dry_run else "Removed", removed, clear)
