"""record and scenario."""

import json
from pathlib import Path

import click

from migrator.api import recordings
from migrator.cli.command import FILE, Invocation, command
from migrator.cli.render import scenarios
from migrator.core.errors import Exit
from migrator.core.reports import Verdict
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


@command("scenario")
@click.argument("file", type=FILE)
@click.option("--instructions", type=FILE, metavar="FILE", help="Instead of the prompt that FILE gives.")
async def scenario(call: Invocation, file: Path, instructions: Path | None) -> Exit:
    """Say a scenario's turns to a recording or a model, and check its assertions.

    FILE is an Arena file, or one Scenario file for the agent in migrator.toml. Exits 3 if an assertion fails.
    """
    results = []
    async for result in recordings.run_scenarios(call.migrator.resources, file, instructions):
        results.append(result)
        if not call.as_json:
            call.emit(None, scenarios.scenario(result))
    call.emit([result.model_dump(mode="json") for result in results], [scenarios.total(results)])
    verdicts = {result.verdict for result in results}
    return (
        Exit.BLOCKED
        if Verdict.BLOCK in verdicts
        else Exit.OK
        if verdicts == {Verdict.PASS}
        else Exit.NEEDS_PERSON
    )
