"""`migrator review` shows and decides a run's causes and holds."""

from collections.abc import Iterable
from contextlib import suppress

import click

from migrator.api import Migrator
from migrator.cli import json_output
from migrator.cli.command import Invocation, command
from migrator.cli.options import HOLD_ID, reason_option, run_argument
from migrator.cli.outcomes import emit_decided_holds, read_post_rollback_activity
from migrator.cli.render.causes import render_run_causes, ways_to_decide
from migrator.cli.render.layout import advice_table
from migrator.cli.render.reports import render_cause_example, render_report
from migrator.cli.render.rollbacks import render_labels, render_post_rollback_activity
from migrator.cli.render.runs import render_failed_checks, render_holds, render_next_steps
from migrator.cli.render.sessions import render_snapshot
from migrator.cli.render.signals import render_signals
from migrator.core.causes import MAX_EXAMPLES
from migrator.core.errors import ConflictError, ExitCode, InputError, RemovedError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import MoveState
from migrator.core.runs import RunPurpose, RunStatus
from migrator.text import well_formed
from migrator.views.runs import RunView, describe_moves


@command(
    "review",
    examples=[
        "migrator review last",
        "migrator review last --cause c-1a2b3c4d",
        'migrator review last --cause c-1a2b3c4d --accept --reason "New policy"',
        "migrator review last 3 4 --retry",
    ],
)
@run_argument
@click.argument("hold_ids", metavar="[HOLD]...", nargs=-1, type=HOLD_ID)
@click.option(
    "--kind",
    type=click.Choice([kind.value for kind in HoldKind]),
    metavar="KIND",
    help="Choose every open hold of this kind.",
)
@click.option(
    "--cause", "cause_id", metavar="ID", help="Choose this cause. It is decided once, for the whole run."
)
@click.option("--accept", is_flag=True, help="Accept what was found, and go on.")
@click.option("--retry", is_flag=True, help="Take the snapshot, or run the check, again.")
@click.option("--skip", is_flag=True, help="Leave the session on its old instructions.")
@click.option(
    "--rollback",
    is_flag=True,
    help="Return the session to its old instructions. For a cause, roll the whole run back.",
)
@reason_option
async def review(
    invocation: Invocation,
    run_name: str,
    hold_ids: tuple[int, ...],
    kind: str | None,
    cause_id: str | None,
    reason: str,
    **decision_flags: bool,
) -> ExitCode:
    """List the causes and holds of a run that need a person, show their evidence, or decide them.

    Name a cause or some holds to see the evidence. Add --accept, --retry, --skip or --rollback to decide them.

    Accepting a cause puts its sessions back on the new instructions, and also covers the sessions still to come.
    """
    decisions = [Decision(word) for word, is_given in decision_flags.items() if is_given]
    view = await invocation.view_run(run_name, RunPurpose.DECIDE if decisions else RunPurpose.READ)
    names_holds = bool(hold_ids or kind)
    if cause_id is not None:
        if names_holds or len(decisions) > 1:
            raise InputError("With --cause, name no holds, and give at most one of --accept and --rollback.")
        if decisions:
            return await _decide_cause(invocation, view.run.id, well_formed(cause_id), decisions[0], reason)
        await _show_cause(invocation, view, well_formed(cause_id))
        return ExitCode.OK

    if len(decisions) > 1 or (decisions and not names_holds):
        hint = f"See `migrator review {run_name}`."
        raise InputError("Name a --cause, or holds, or their --kind, and give one decision.", hint=hint)
    if not names_holds:
        _list_open(invocation, view)
        return ExitCode.OK

    chosen = [hold for hold in view.holds if hold.id in hold_ids or hold.kind == kind]
    chosen_ids = [hold.id for hold in chosen]
    if decisions:
        if not hold_ids and not chosen:
            raise ConflictError(f"Run {view.run.id} has no open hold of kind {kind}.")
        decided = await invocation.migrator.runs.decide(
            view.run.id, [*hold_ids, *chosen_ids], decisions[0], reason
        )
        await emit_decided_holds(invocation, view, decisions[0], decided)
        return ExitCode.OK

    if not_open := set(hold_ids) - set(chosen_ids):
        hint = f"See what is open with `migrator review {run_name}`."
        raise InputError(f"Run {view.run.id} has no open hold {min(not_open)}.", hint=hint)
    await _show_holds(invocation, view, chosen)
    return ExitCode.OK


def _list_open(invocation: Invocation, view: RunView) -> None:
    """Prints the run's causes and all of its open holds."""
    lines = []
    if view.causes:
        lines += ["CAUSES", *render_run_causes(view.causes), ""]
    lines += render_holds(view.run, view.holds, limit=None)
    if view.undecided_causes:
        lines += ["", *render_next_steps(view, invocation.migrator.config.folder)]
    invocation.emit([json_output.encode_hold(hold) for hold in view.holds], lines)


async def _show_holds(invocation: Invocation, view: RunView, holds: list[Hold]) -> None:
    lines = list(render_holds(view.run, holds, limit=None))
    for hold in holds:
        lines.append("")
        lines += await _read_evidence(invocation.migrator, view, hold)
    invocation.emit([json_output.encode_hold(hold) for hold in holds], lines)


async def _read_evidence(migrator: Migrator, view: RunView, hold: Hold) -> Iterable[str]:
    """Returns the lines that show why a hold is open: the run's failed checks and signals, a snapshot or a report."""
    if hold.session_id is None:
        return [*render_failed_checks(view), *render_signals(view.signals)]
    move = await migrator.runs.move(view.run.id, hold.session_id)
    if move and move.state is MoveState.REVIEW:
        snapshot = await migrator.sessions(view.run.target).snapshot(move.session_id, move.snapshot_id)
        return render_snapshot(snapshot)
    report = await migrator.runs.report(view.run.id, hold.session_id, hold.step)
    return render_report(report) if report else []


async def _show_cause(invocation: Invocation, view: RunView, cause_id: str) -> None:
    """Prints a cause, a few examples of it, and how to decide it."""
    runs = invocation.migrator.runs
    cause = await runs.cause(view.run.id, cause_id)
    if invocation.as_json:  # it shows no report, so none is read, or logged as read
        invocation.emit(cause.to_data())
        return
    lines = list(render_run_causes([cause]))
    for example in cause.examples[:MAX_EXAMPLES]:
        with suppress(RemovedError):
            if report := await runs.report(view.run.id, example.session_id, example.step):
                lines += ["", *render_cause_example(report, cause.id)]
    if view.run.status.open and cause.decision is None:
        lines += ["", *advice_table(ways_to_decide(view.run.id, cause))]
    invocation.emit_text(lines)


async def _decide_cause(
    invocation: Invocation, run_id: str, cause_id: str, decision: Decision, reason: str
) -> ExitCode:
    runs = invocation.migrator.runs
    cause = await runs.decide_cause(run_id, cause_id, decision, reason, pins_only=True)
    invocation.error_note = "The decision is committed."
    view = await runs.view(run_id)
    lines = [f"Cause {cause.id} is {cause.outcome}, for the whole run."]
    if decision is Decision.ROLLBACK:
        lines.append(f"Run {run_id} is {view.run.status.replace('_', ' ')}: {describe_moves(view.counts)}.")
        invocation.emit_at_once(lines)  # the prompt source and the source, which come next, may be slow
        await runs.move_labels_back([run_id])
        view = await runs.view(run_id)
        if view.label:
            invocation.emit_at_once(render_labels([view.label], dry_run=False))
        activity = await read_post_rollback_activity(invocation, run_id)
        lines = list(render_post_rollback_activity(activity))
    lines += render_next_steps(view, invocation.migrator.config.folder)
    invocation.emit({**json_output.encode_run(view), "decided": [cause.id]}, lines)
    if view.run.status is RunStatus.ROLLBACK_INCOMPLETE:
        return ExitCode.ROLLBACK_INCOMPLETE
    return ExitCode.OK
