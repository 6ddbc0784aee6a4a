"""Reports where a run stands after a command has acted on it."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, tell
from migrator.cli.render.runs import render_next_steps, render_status
from migrator.core.errors import MigratorError
from migrator.core.holds import Decision, Hold
from migrator.core.rollbacks import PostRollbackActivity
from migrator.views.runs import RunView


def emit_status(invocation: Invocation, view: RunView) -> None:
    invocation.emit(json_output.encode_run(view), render_status(view, invocation.migrator.config.folder))


async def emit_decided_holds(
    invocation: Invocation, before: RunView, decision: Decision, holds: list[Hold]
) -> None:
    """Prints the holds that were just decided, any cause that was accepted with them, and what to do next."""
    view = await invocation.migrator.runs.view(before.run.id)
    lines = [f"Hold {hold.id} ({hold.kind}): {decision}." for hold in holds]
    were_undecided = {cause.id for cause in before.undecided_causes}
    for cause in view.causes:
        if cause.decision and cause.id in were_undecided:
            lines.append(f"That accepts cause {cause.id} for the whole run: {cause.cause.summary}.")
    lines += render_next_steps(view, invocation.migrator.config.folder)
    invocation.emit({**json_output.encode_run(view), "decided": [hold.id for hold in holds]}, lines)


async def read_post_rollback_activity(invocation: Invocation, run_id: str) -> list[PostRollbackActivity]:
    """Lists the turns that a rolled-back run had served. A failure is only a warning, since the rollback is done."""
    try:
        return await invocation.migrator.runs.post_rollback_activity(run_id)
    except MigratorError as error:
        tell(f"warning: the rollback stands, but the turns served meanwhile could not be listed. {error}")
        return []
