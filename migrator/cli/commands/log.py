"""`migrator log` prints the audit log."""

import asyncio
import json
from collections.abc import AsyncIterator

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command
from migrator.cli.options import (
    optional_run_argument,
)
from migrator.cli.render.runs import (
    render_event,
)
from migrator.core.audit import Event

_POLL_SECONDS = 0.25


@command("log", examples=["migrator log", "migrator log last --follow"])
@optional_run_argument
@click.option(
    "--follow",
    "-f",
    is_flag=True,
    help="Keep printing new events until the run ends. With --json, print one event a line.",
)
async def log(invocation: Invocation, run_name: str | None, follow: bool) -> None:
    """Print who did what, when and why: in a run or, with no RUN, in the whole store."""
    run_id = None
    if run_name:
        run = await invocation.find_run(run_name)
        run_id = run.id
    events = _read_events(invocation, run_id, follow=follow)
    if not invocation.as_json:
        async for event in events:
            invocation.emit_text([render_event(event)])
    elif follow:
        async for event in events:
            click.echo(json.dumps(json_output.encode_event(event)))
    else:
        invocation.emit([json_output.encode_event(event) async for event in events])


async def _read_events(invocation: Invocation, run_id: str | None, *, follow: bool) -> AsyncIterator[Event]:
    """Yields the events in order. With `follow`, it waits for more until the run has ended."""
    after = 0
    while True:
        # The status is read before the events, so that a run's last events are not missed.
        has_ended = False
        if run_id:
            run = await invocation.find_run(run_id)
            has_ended = not run.status.open
        events = await invocation.migrator.runs.events(run_id, after)
        for event in events:
            yield event
        if events:
            after = events[-1].seq
        elif has_ended or not follow:
            return
        else:
            await asyncio.sleep(_POLL_SECONDS)
