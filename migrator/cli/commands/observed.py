"""`migrator observed` shows what hooks in shadow mode saw the app send."""

from migrator.cli.command import Invocation, command, tell
from migrator.cli.render.observed import observed_json, render_observed


@command("observed", examples=["migrator observed"])
async def observed(invocation: Invocation) -> None:
    """Show the instructions that hooks in shadow mode saw the app send, and how they differ from the pin.

    It changes nothing. `migrator adopt --observed` makes these instructions the default.
    """
    shadow = invocation.migrator.shadow(invocation.target)
    view = await shadow.view()
    invocation.emit({"target": shadow.target, **observed_json(view)}, render_observed(view))
    if view.observed and not invocation.as_json:
        for warning in view.observed.warnings:
            tell(f"warning: {warning}")
