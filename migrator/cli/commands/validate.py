"""`migrator validate` checks a runbook without running it."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH
from migrator.core.values import JsonObject
from migrator.text import plural
from migrator.views.labels import describe_prompt_origins, encode_prompt_origins


@command("validate", examples=["migrator validate runbooks/first.yaml"])
@click.argument("runbook", type=PATH)
async def validate(invocation: Invocation, runbook: Path) -> None:
    """Check a runbook, the files and prompts it names, and the config. It needs no store or model."""
    migration = invocation.migrator.load(runbook, invocation.target)
    target = migration.runbook.target
    document: JsonObject = {
        "valid": True,
        "name": migration.runbook.name,
        "target": target,
        "method": migration.method,
    }
    change = f"{migration.old_label} to {migration.new.label} on `{target}`"
    steps = plural(len(migration.runbook.steps), "step")
    lines = [f"{runbook} is valid: {change}, in {steps}.", migration.method]
    if migration.prompt_origins:
        document |= {"prompts": encode_prompt_origins(migration), "warnings": migration.config_warnings}
        lines += (f"{origin}." for origin in describe_prompt_origins(migration))
        lines += (f"warning: {warning}" for warning in migration.config_warnings)
    invocation.emit(document, lines)
