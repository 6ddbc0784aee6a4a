"""`migrator record` exports a session as a recording."""

from pathlib import Path

import click

from migrator.api import output_file
from migrator.api.recordings import recording_to_json
from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH, session_argument
from migrator.text import plural


@command("record", examples=["migrator record chat-42 --out chat-42.json"])
@session_argument
@click.option(
    "--to",
    type=PATH,
    metavar="FILE",
    help="Record a live replay under these instructions. Default: record the session as it happened.",
)
@click.option("--out", type=PATH, metavar="FILE", help="Write the recording to this file. Default: print it.")
async def record(invocation: Invocation, session_id: str, to: Path | None, out: Path | None) -> None:
    """Export a session as a recording, which can be played back in place of a model."""
    if out is None:
        invocation.reserve_stdout()
    inputs = [to] if to else []
    with output_file(out, *inputs) as write:
        sessions = invocation.sessions
        session = await sessions.show(session_id)
        recording = await invocation.migrator.recordings.record(sessions.target, session, to)
        text = recording_to_json(recording)
        write([text])
    if out is None:
        invocation.emit_raw(text)
        return
    turns = len(recording.history.turns)
    invocation.emit(
        {"session": session_id, "recording": str(out), "turns": turns},
        [f"Recorded {plural(turns, 'turn')} of {session_id} in {out}."],
    )
