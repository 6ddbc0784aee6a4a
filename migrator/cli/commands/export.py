"""`migrator export` writes a run or a session as a bundle."""

from pathlib import Path

import click

from migrator.api.sessions import Sessions
from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH, optional_run_argument, reason_option, unredacted_option
from migrator.core.errors import InputError
from migrator.text import well_formed


@command(
    "export",
    examples=[
        "migrator export last --out run-bundle",
        "migrator export --session chat-42 --out session-bundle",
    ],
)
@optional_run_argument
@click.option(
    "--session",
    "session_id",
    metavar="ID",
    help="Export only this session of the run. With no RUN, export the session as it is now.",
)
@click.option(
    "--out", type=PATH, metavar="DIR", required=True, help="Write the bundle to this new or empty folder."
)
@unredacted_option
@reason_option
async def export(
    invocation: Invocation,
    run_name: str | None,
    session_id: str | None,
    out: Path,
    unredacted: bool,
    reason: str,
) -> None:
    """Write a run or a session as a bundle of text files. Only an unredacted one replays exactly."""
    subject: str | Sessions
    if run_name:
        run = await invocation.find_run(run_name)
        subject = run.id
    elif session_id:
        subject = invocation.sessions
    else:
        raise InputError("Name a run, a --session, or both.")
    if session_id:
        session_id = well_formed(session_id)
    digest = await invocation.migrator.exports.export(
        subject, session_id, out, unredacted=unredacted, reason=reason
    )
    redaction = "It is not redacted." if unredacted else "It is redacted, so exact replay is impossible."
    invocation.emit(
        {"bundle": str(out), "digest": digest, "redacted": not unredacted},
        [f"Wrote {out}. {redaction}", f"Digest: {digest}"],
    )
