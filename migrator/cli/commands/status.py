"""sessions, show, runs, status, log and diff."""

import asyncio
import json
from dataclasses import asdict

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, run_argument, tell
from migrator.cli.render import reports, runs, sessions
from migrator.core.errors import InputError, StoreMissingError
from migrator.core.values import iso_time
from migrator.text import well_formed


@command("sessions")
async def list_sessions(call: Invocation) -> None:
    """List a target's sessions: what each is pinned to, and what its latest turn was served."""
    try:
        rows = [row async for page in call.fleet.pages() for row in page]
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        rows = []
    call.emit(list(map(json_output.session_row, rows)), sessions.listing(rows))


@command("show")
@click.argument("session")
async def show(call: Invocation, session: str) -> None:
    """Print a session's instructions and messages."""
    view = await call.fleet.show(session)
    call.emit(
        json_output.session(view.transcript, view.instructions, view.standing.pin), sessions.session(view)
    )


@command("runs", urgent=True)
async def list_runs(call: Invocation) -> None:
    """List runs, newest first."""
    try:
        views = [await call.migrator.runs.view(run.id) for run in await call.migrator.runs.all(call.target)]
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        views = []
    call.emit(list(map(json_output.run, views)), runs.listing(views))


@command("status", urgent=True)
@run_argument
async def status(call: Invocation, name: str) -> None:
    """Show where a run stands, what it needs and what to type next."""
    view = await call.migrator.runs.view((await call.run(name)).id)
    call.emit(json_output.run(view), runs.status(view))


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


@command("diff")
@run_argument
@click.argument("session")
@click.option(
    "--step", type=click.IntRange(1, 10_000), metavar="N", help="The check of this step, not the latest."
)
@click.option("--all", "whole", is_flag=True, help="Every turn that differs, not only those with a finding.")
async def diff(call: Invocation, name: str, session: str, step: int | None, whole: bool) -> None:
    """Show a session's replay report from a run."""
    run = await call.run(name)
    report = await call.migrator.runs.report(run.id, well_formed(session), step and step - 1)
    if report is None:
        raise InputError(
            f"Run {run.id} has not checked session {session!r}.", hint=f"See `migrator log {run.id}`."
        )
    call.emit(report.model_dump(mode="json"), reports.report(report, whole=whole))
