"""`migrator verify` looks for alterations in a bundle or in the store."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH
from migrator.core.audit import Verification
from migrator.core.errors import ExitCode

_MOST_PROBLEMS = 50


@command("verify", examples=["migrator verify", "migrator verify run-bundle"])
@click.argument("folder", metavar="[DIR]", type=PATH, required=False)
@click.option(
    "--digest",
    metavar="HASH",
    help="Also compare with this digest, which you noted earlier. That finds a log or bundle that was rewritten whole.",
)
async def verify(invocation: Invocation, folder: Path | None, digest: str | None) -> ExitCode:
    """Verify the bundle in DIR or, with no DIR, the store against its audit log. Exits 3 on any alteration."""
    verification = await invocation.migrator.exports.verify(folder, digest)
    invocation.emit({"intact": not verification.problems, **asdict(verification)}, _render(verification))
    return ExitCode.BLOCKED if verification.problems else ExitCode.OK


def _render(verification: Verification) -> Iterator[str]:
    if problems := verification.problems:
        yield from problems[:_MOST_PROBLEMS]
        if len(problems) > _MOST_PROBLEMS:
            yield f"And {len(problems) - _MOST_PROBLEMS:,} more."
        return
    if verification.unchecked:
        yield f"No alteration found in {verification.checked}."
    else:
        yield f"Intact: {verification.checked}."
    for sentence in verification.unchecked:
        yield f"Not checked: {sentence}"
    yield f"Digest: {verification.digest}"
