"""`migrator prune` removes content that has expired."""

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import DURATION, reason_option
from migrator.cli.removals import emit_removal
from migrator.core.errors import ExitCode


@command("prune", examples=["migrator prune --dry-run", "migrator prune --transcripts 90d"])
@click.option(
    "--transcripts",
    "idle_for",
    type=DURATION,
    metavar="AGE",
    help="Also remove the stored transcripts of sessions that have been idle for this long. Default: keep them all.",
)
@click.option("--dry-run", is_flag=True, help="Count what would be removed, and remove nothing.")
@reason_option
async def prune(invocation: Invocation, idle_for: float | None, dry_run: bool, reason: str) -> ExitCode:
    """Remove old snapshots, reports and model replies, which contain conversation text.

    A run's are removed once it ended longer ago than its runbook's `keep`, and snapshots from `snapshot take`
    after 30 days. Hashes and verdicts stay, and the runs can still be rolled back.
    """
    await invocation.migrator.connect()  # first, since a store that cannot be opened has lost nothing
    invocation.error_note = "Content may have been removed. Running it again is harmless."
    removed, files_clear = await invocation.migrator.exports.prune(idle_for, dry_run=dry_run, reason=reason)
    verb = "Would remove" if dry_run else "Removed"
    return emit_removal(invocation, verb, removed, files_clear)
