"""`migrator log` prints the audit log."""

import asyncio
import json
from collections.abc import AsyncIterator

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import optional_run_argument
from migrator.cli.render.layout import local_time
from migrator.cli.render.runs import render_event
from migrator.core.audit import Event
from migrator.core.runs import Run
from migrator.text import well_formed

_POLL_SECONDS = 0.25


@command(
    "log", examples=["migrator log", "migrator log last --follow", "migrator log last --session chat-42"]
)
@optional_run_argument
@click.option(
    "--follow",
    "-f",
    is_flag=True,
    help="Keep printing new events until the run ends. With --json, print one event a line.",
)
@click.option("--session", "session_id", metavar="ID", help="Print only the events of this session.")
async def log(invocation: Invocation, run_name: str | None, follow: bool, session_id: str | None) -> None:
    """Print who did what, when and why: in a run or, with no RUN, in the whole store."""
    run = await invocation.find_run(run_name) if run_name else None
    if session_id is not None:
        session_id = well_formed(session_id)
    events = _read_events(invocation, run.id if run else None, session_id, follow=follow)
    if not invocation.as_json:
        async for event in events:
            invocation.emit_text([render_event(event)])
    elif follow:
        async for event in events:
            invocation.emit_raw(json.dumps(json_output.encode_event(event)))
    else:
        invocation.emit([json_output.encode_event(event) async for event in events])
    if session_id is not None:
        await _tell_what_the_events_leave_out(invocation, run, session_id)


async def _tell_what_the_events_leave_out(invocation: Invocation, run: Run | None, session_id: str) -> None:
    """Says if a session has no events, or was rolled back with its whole run, which leaves no event of its own."""
    runs = invocation.migrator.runs
    if not await runs.events(run.id if run else None, limit=1, session_id=session_id):
        tell(f"{run.id if run else 'The store'} has no event of session {session_id!r}.")
    if run is None:
        return
    for change in await runs.pin_changes(run, session_id):
        if change.with_whole_run:
            tell(f"At {local_time(change.at)} it was rolled back with the whole run, by {change.actor}.")


async def _read_events(
    invocation: Invocation, run_id: str | None, session_id: str | None, *, follow: bool
) -> AsyncIterator[Event]:
    """Yields the events in order. With `follow`, it waits for more until the run has ended."""
    after = 0
    while True:
        # The status is read before the events, so that a run's last events are not missed.
        has_ended = False
        if run_id:
            run = await invocation.find_run(run_id)
            has_ended = not run.status.open
        events = await invocation.migrator.runs.events(run_id, after, session_id=session_id)
        if not invocation.as_json:
            events = await invocation.migrator.runs.as_shown(events)
        for event in events:
            yield event
        if events:
            after = events[-1].seq
        elif has_ended or not follow:
            return
        else:
            await asyncio.sleep(_POLL_SECONDS)
