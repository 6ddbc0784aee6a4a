"""`migrator validate` checks a runbook without running it."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH
from migrator.text import plural


@command("validate", examples=["migrator validate runbooks/first.yaml"])
@click.argument("runbook", type=PATH)
async def validate(invocation: Invocation, runbook: Path) -> None:
    """Check a runbook, the files it names and the config. It needs no store or model."""
    migration = invocation.migrator.load(runbook, invocation.target)
    target = migration.runbook.target
    document = {"valid": True, "name": migration.runbook.name, "target": target, "method": migration.method}
    change = f"{migration.old_label} to {migration.new.label} on `{target}`"
    steps = plural(len(migration.runbook.steps), "step")
    invocation.emit(document, [f"{runbook} is valid: {change}, in {steps}.", migration.method])
