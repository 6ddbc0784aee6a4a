"""The `log` command."""

import asyncio
import json
from dataclasses import asdict

import click

from migrator.cli.command import Invocation, command
from migrator.cli.render import runs
from migrator.core.values import iso_time


@command("log")
@click.argument("name", metavar="[RUN]", required=False)
@click.option(
    "--follow", "-f", is_flag=True, help="Go on printing until the run ends. With --json, one event a line."
)
async def log(call: Invocation, name: str | None, follow: bool) -> None:
    """Print who did what, when and why: in a run or, with none, in the whole store."""
    run_id, after, listed = (await call.run(name)).id if name else None, 0, []
    while True:
        # Read first, so that its last events are not missed.
        ended = run_id and not (await call.run(run_id)).status.open
        events = await call.migrator.runs.events(run_id, after)
        for event in events:
            document, after = {**asdict(event), "at": iso_time(event.at)}, event.seq
            if not call.as_json:
                call.emit(None, [runs.event(event)])
            elif follow:
                click.echo(json.dumps(document))
            else:
                listed.append(document)
        if not events and (ended or not follow):
            break
        await asyncio.sleep(0 if events else 0.25)
    if call.as_json and not follow:
        call.emit(listed, ())
