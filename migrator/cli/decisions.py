"""Reports the holds that `approve` and `review` decided."""

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation
from migrator.cli.render import runs
from migrator.core.holds import Decision, Hold
from migrator.views.runs import RunView

HOLD_ID = click.IntRange(1, 2**62)


async def report_decided_holds(
    call: Invocation, before: RunView, decision: Decision, decided: list[Hold]
) -> None:
    view = await call.migrator.runs.view(before.run.id)
    lines = [f"Hold {hold.id} ({hold.kind}): {decision}." for hold in decided]
    were_open = {cause.id for cause in before.undecided}
    lines += (
        f"That accepts cause {cause.id} for the whole run: {cause.cause.summary}."
        for cause in view.causes
        if cause.decision and cause.id in were_open
    )
    call.emit(
        {**json_output.run(view), "decided": [hold.id for hold in decided]}, [*lines, *runs.what_next(view)]
    )
