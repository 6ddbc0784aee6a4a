"""The `record` command."""

import json
from pathlib import Path

import click

from migrator.api import recordings
from migrator.cli.command import FILE, Invocation, command
from migrator.formats.output_file import output_file
from migrator.formats.promptkit import encode_recording
from migrator.text import plural


@command("record")
@click.argument("session")
@click.option(
    "--to", type=FILE, metavar="FILE", help="Record a live replay under these instructions instead."
)
@click.option("--out", type=FILE, metavar="FILE", help="Write it here, instead of printing it.")
async def record(call: Invocation, session: str, to: Path | None, out: Path | None) -> None:
    """Export a session as a recording, which the replay provider can answer from."""
    with output_file(out, *filter(None, [to])) as write:
        read_only = call.migrator.config.target(call.fleet.target).read_only_tools
        recording = await recordings.record(
            call.migrator.resources, await call.fleet.show(session), to, read_only
        )
        text = json.dumps(encode_recording(recording), indent=2)
        write([text])
    if out is None:
        click.echo(text)
        return
    turns = len(recording.history.turns)
    call.emit(
        {"session": session, "recording": str(out), "turns": turns},
        [f"Recorded {plural(turns, 'turn')} of {session} in {out}."],
    )
