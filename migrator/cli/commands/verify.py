"""The `verify` command."""

from dataclasses import asdict
from pathlib import Path

import click

from migrator.cli.command import (
    FILE,
    Invocation,
    command,
)
from migrator.core.errors import Exit

_MOST_PROBLEMS = 50


@command("verify")
@click.argument("folder", metavar="[DIR]", type=FILE, required=False)
@click.option("--digest", metavar="HASH", help="One that you noted earlier, to find a rewrite of the whole.")
async def verify(call: Invocation, folder: Path | None, digest: str | None) -> Exit:
    """Check a bundle or, with no DIR, the store against its audit log. Exits 3 on any alteration."""
    found = await call.migrator.exports.verify(folder, digest)
    more = [f"And {len(found.problems) - _MOST_PROBLEMS:,} more."] if found.problems[_MOST_PROBLEMS:] else []
    verdict = "No alteration found in" if found.unchecked else "Intact:"
    lines = [*found.problems[:_MOST_PROBLEMS], *more] or [
        f"{verdict} {found.checked}.",
        *(f"Not checked: {sentence}" for sentence in found.unchecked),
        f"Digest: {found.digest}",
    ]
    call.emit({"intact": not found.problems, **asdict(found)}, lines)
    return Exit.BLOCKED if found.problems else Exit.OK
