"""The `export` command."""

from pathlib import Path

import click

from migrator.cli.command import (
    FILE,
    Invocation,
    command,
    reason_option,
    unredacted_option,
)
from migrator.core.errors import InputError
from migrator.text import well_formed


@command("export")
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--session", metavar="ID", help="Only this session of the run; with no run, as it stands now.")
@click.option("--out", type=FILE, metavar="DIR", required=True, help="A new or empty folder.")
@unredacted_option
@reason_option
async def export(
    call: Invocation, name: str | None, session: str | None, out: Path, unredacted: bool, reason: str
) -> None:
    """Write a run or a session as a bundle of text files. Only an unredacted one can be replayed."""
    if not (name or session):
        raise InputError("Name a run, a --session, or both.")
    subject = (await call.run(name)).id if name else call.fleet
    digest = await call.migrator.exports.export(
        subject, session and well_formed(session), out, unredacted=unredacted, reason=reason
    )
    how = "It is not redacted." if unredacted else "It is redacted, so exact replay is impossible."
    call.emit(
        {"bundle": str(out), "digest": digest, "redacted": not unredacted},
        [f"Wrote {out}. {how}", f"Digest: {digest}"],
    )
