"""approve and review."""

from collections.abc import AsyncIterator

import click

from migrator.cli import documents
from migrator.cli.frame import Call, command, reason_option, run_argument
from migrator.cli.render import reports, runs, sessions
from migrator.core.errors import ConflictError, InputError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import MoveState
from migrator.core.views import RunView

_HOLD_ID = click.IntRange(1, 2**62)


@command("approve")
@run_argument
@click.option(
    "--hold", type=_HOLD_ID, metavar="N", help="The hold you mean, so that a repeat cannot release the next."
)
@reason_option
async def approve(call: Call, name: str, hold: int | None, reason: str) -> None:
    """Release a run that waits at an `approve` step."""
    run = await call.run(name)
    approved = await call.migrator.runs.approve(run.id, hold, reason)
    await _report(call, run.id, Decision.ACCEPT, [approved])


@command("review")
@run_argument
@click.argument("hold_ids", metavar="[HOLD]...", nargs=-1, type=_HOLD_ID)
@click.option(
    "--kind",
    type=click.Choice([kind.value for kind in HoldKind]),
    metavar="KIND",
    help="Every open hold of this kind.",
)
@click.option("--accept", is_flag=True, help="Go on as things are.")
@click.option("--retry", is_flag=True, help="Take the snapshot, or run the check, again.")
@click.option("--skip", is_flag=True, help="Leave the session on its old instructions.")
@click.option("--rollback", is_flag=True, help="Return the session to its old instructions.")
@reason_option
async def review(
    call: Call, name: str, hold_ids: tuple[int, ...], kind: str | None, reason: str, **flags: bool
) -> None:
    """List what needs a person. Name holds to see their evidence, and add a decision to decide them."""
    view = await call.migrator.runs.view((await call.run(name)).id)
    named = bool(hold_ids or kind)
    chosen = [hold for hold in view.holds if not named or hold.id in hold_ids or hold.kind == kind]
    match [Decision(word) for word, given in flags.items() if given]:
        case []:
            if absent := sorted(set(hold_ids) - {hold.id for hold in chosen}):
                hint = f"See what is open with `migrator review {name}`."
                raise InputError(f"Run {view.run.id} has no open hold {absent[0]}.", hint=hint)
            evidence = [line for hold in chosen if named async for line in _evidence(call, view, hold)]
            call.emit(
                list(map(documents.hold, chosen)), [*runs.holds(view.run, chosen, most=None), *evidence]
            )
        case [decision] if named:
            if not (ids := [*hold_ids, *(hold.id for hold in chosen)]):
                raise ConflictError(f"Run {view.run.id} has no open hold of kind {kind}.")
            await _report(
                call,
                view.run.id,
                decision,
                await call.migrator.runs.decide(view.run.id, ids, decision, reason),
            )
        case _:
            raise InputError(
                "Name the holds, or their --kind, and give one decision.",
                hint=f"See `migrator review {name}`.",
            )


async def _evidence(call: Call, view: RunView, hold: Hold) -> AsyncIterator[str]:
    run = view.run
    if hold.session_id is None:
        lines = list(runs.failing(view))
    elif (move := await call.migrator.runs.move(run.id, hold.session_id)) and move.state is MoveState.REVIEW:
        lines = list(
            sessions.snapshot(
                await call.migrator.fleet(run.target).snapshot(move.session_id, move.snapshot_id)
            )
        )
    else:
        report = await call.migrator.runs.report(run.id, hold.session_id, hold.step)
        lines = list(reports.report(report)) if report else []
    for line in ("", *lines):
        yield line


async def _report(call: Call, run_id: str, decision: Decision, decided: list[Hold]) -> None:
    view = await call.migrator.runs.view(run_id)
    lines = [f"Hold {hold.id} ({hold.kind}): {decision}." for hold in decided]
    call.emit(
        {**documents.run(view), "decided": [hold.id for hold in decided]}, [*lines, *runs.what_next(view)]
    )
