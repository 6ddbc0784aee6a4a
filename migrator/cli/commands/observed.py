"""`migrator observed` shows what hooks in shadow mode saw the app send."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import PATH
from migrator.cli.render.observed import observed_json, render_observed


@command("observed", examples=["migrator observed"])
@click.option(
    "--save", type=PATH, metavar="FILE", help="Also write them to this YAML file, for a runbook to name."
)
async def observed(invocation: Invocation, save: Path | None) -> None:
    """Show the instructions that hooks in shadow mode saw the app send, and how they differ from the pin.

    It changes no session. `migrator adopt --observed` makes these instructions the default.
    """
    shadow = invocation.migrator.shadow(invocation.target)
    view = await shadow.view()
    document = {"target": shadow.target, **observed_json(view)}
    lines = list(render_observed(view, shadow.target))
    if save:
        found = await shadow.instructions()
        saved = [str(path) for path in shadow.save(found.instructions, save)]
        document["saved"] = saved
        lines += [f"wrote {path}" for path in saved]
    invocation.emit(document, lines)
    if view.observed and not invocation.as_json:
        for warning in view.observed.warnings:
            tell(f"warning: {warning}")
