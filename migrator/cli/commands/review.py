"""The `review` command."""

from collections.abc import AsyncIterator
from contextlib import suppress

import click

from migrator.cli import json_output
from migrator.cli.after_rollback import list_aftermath
from migrator.cli.command import Invocation, command, reason_option, run_argument
from migrator.cli.decisions import HOLD_ID, report_decided_holds
from migrator.cli.render import causes, reports, rollbacks, runs, sessions
from migrator.cli.render.layout import table
from migrator.core.causes import MOST_EXAMPLES
from migrator.core.errors import ConflictError, Exit, InputError, RemovedError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import MoveState
from migrator.core.runs import RunStatus
from migrator.text import well_formed
from migrator.views.runs import RunView, describe_moves


@command("review")
@run_argument
@click.argument("hold_ids", metavar="[HOLD]...", nargs=-1, type=HOLD_ID)
@click.option(
    "--kind",
    type=click.Choice([kind.value for kind in HoldKind]),
    metavar="KIND",
    help="Every open hold of this kind.",
)
@click.option("--cause", "cause_id", metavar="ID", help="A cause, which is decided once for the whole run.")
@click.option("--accept", is_flag=True, help="Go on as things are.")
@click.option("--retry", is_flag=True, help="Take the snapshot, or run the check, again.")
@click.option("--skip", is_flag=True, help="Leave the session on its old instructions.")
@click.option(
    "--rollback", is_flag=True, help="Return the session to its old instructions; for a cause, the whole run."
)
@reason_option
async def review(
    call: Invocation,
    name: str,
    hold_ids: tuple[int, ...],
    kind: str | None,
    cause_id: str | None,
    reason: str,
    **flags: bool,
) -> Exit | None:
    """List what needs a person. Name a cause or holds to see their evidence, and add a decision to decide them.

    Accepting a cause puts its sessions back on the new instructions, and covers those still to come.

    \b
    migrator review last
    migrator review last --cause c-1a2b3c4d --accept --reason "14 days is the new policy"
    """
    view = await call.migrator.runs.view((await call.run(name)).id)
    decisions = [Decision(word) for word, given in flags.items() if given]
    if cause_id is None:
        await _review_holds(call, name, view, hold_ids, kind, decisions, reason)
        return None
    if hold_ids or kind or len(decisions) > 1:
        raise InputError("With --cause, name no holds, and give at most one of --accept and --rollback.")
    if not decisions:
        await _show_cause(call, view, well_formed(cause_id))
        return None
    return await _decide_cause(call, view.run.id, well_formed(cause_id), decisions[0], reason)


async def _show_cause(call: Invocation, view: RunView, cause_id: str) -> None:
    run = view.run
    cause = await call.migrator.runs.cause(run.id, cause_id)
    lines = list(causes.of_run([cause]))
    for example in () if call.as_json else cause.examples[:MOST_EXAMPLES]:
        with suppress(RemovedError):
            if report := await call.migrator.runs.report(run.id, example.session_id, example.step):
                lines += ["", *reports.example(report, cause.id)]
    if run.status.open and cause.decision is None:
        lines += ["", *table((f"{why}:", what) for why, what in causes.decisions(run.id, cause))]
    call.emit(cause.to_data(), lines)


async def _decide_cause(
    call: Invocation, run_id: str, cause_id: str, decision: Decision, reason: str
) -> Exit:
    cause = await call.migrator.runs.decide_cause(run_id, cause_id, decision, reason)
    call.changed = "The decision is committed."
    view = await call.migrator.runs.view(run_id)
    lines = [f"Cause {cause.id} is {cause.outcome}, for the whole run."]
    if decision is Decision.ROLLBACK:
        lines.append(f"Run {run_id} is {view.run.status.replace('_', ' ')}: {describe_moves(view.counts)}.")
        lines += rollbacks.aftermath(await list_aftermath(call, run_id))
    call.emit({**json_output.run(view), "decided": [cause.id]}, [*lines, *runs.what_next(view)])
    return Exit.ROLLBACK_INCOMPLETE if view.run.status is RunStatus.ROLLBACK_INCOMPLETE else Exit.OK


async def _review_holds(
    call: Invocation,
    name: str,
    view: RunView,
    hold_ids: tuple[int, ...],
    kind: str | None,
    decisions: list[Decision],
    reason: str,
) -> None:
    named = bool(hold_ids or kind)
    chosen = [hold for hold in view.holds if not named or hold.id in hold_ids or hold.kind == kind]
    match decisions:
        case []:
            if absent := sorted(set(hold_ids) - {hold.id for hold in chosen}):
                hint = f"See what is open with `migrator review {name}`."
                raise InputError(f"Run {view.run.id} has no open hold {absent[0]}.", hint=hint)
            evidence = [line for hold in chosen if named async for line in _evidence(call, view, hold)]
            found = ["CAUSES", *causes.of_run(view.causes), ""] if view.causes and not named else []
            advice = ["", *runs.what_next(view)] if view.undecided and not named else []
            call.emit(
                list(map(json_output.hold, chosen)),
                [*found, *runs.holds(view.run, chosen, most=None), *evidence, *advice],
            )
        case [decision] if named:
            if not (ids := [*hold_ids, *(hold.id for hold in chosen)]):
                raise ConflictError(f"Run {view.run.id} has no open hold of kind {kind}.")
            await report_decided_holds(
                call, view, decision, await call.migrator.runs.decide(view.run.id, ids, decision, reason)
            )
        case _:
            raise InputError(
                "Name a --cause, or holds, or their --kind, and give one decision.",
                hint=f"See `migrator review {name}`.",
            )


async def _evidence(call: Invocation, view: RunView, hold: Hold) -> AsyncIterator[str]:
    run = view.run
    if hold.session_id is None:
        lines = list(runs.failing(view))
    elif (move := await call.migrator.runs.move(run.id, hold.session_id)) and move.state is MoveState.REVIEW:
        lines = list(
            sessions.snapshot(
                await call.migrator.sessions(run.target).snapshot(move.session_id, move.snapshot_id)
            )
        )
    else:
        report = await call.migrator.runs.report(run.id, hold.session_id, hold.step)
        lines = list(reports.report(report)) if report else []
    for line in ("", *lines):
        yield line
