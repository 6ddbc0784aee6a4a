"""The `validate` command."""

from pathlib import Path

import click

from migrator.cli.command import FILE, Invocation, command
from migrator.text import plural


@command("validate")
@click.argument("runbook", type=FILE)
async def validate(call: Invocation, runbook: Path) -> None:
    """Check a runbook, the files it names and the config. It needs no store or model."""
    migration = call.migrator.load(runbook, call.target)
    book = migration.runbook
    change = f"{migration.old.label} to {migration.new.label} on `{book.target}`"
    call.emit(
        {"valid": True, "name": book.name, "target": book.target, "method": migration.method},
        [f"{runbook} is valid: {change}, in {plural(len(book.steps), 'step')}.", migration.method],
    )
