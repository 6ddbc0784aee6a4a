"""The `notify` command."""

import logging

import click

from migrator.cli.command import (
    Invocation,
    command,
    log_to_stderr,
)
from migrator.core.errors import Exit, MigratorError

log = logging.getLogger("migrator.notify")


@command("notify")
@click.option("--background", is_flag=True, hidden=True)
async def notify(call: Invocation, background: bool) -> Exit:
    """Send what is waiting for webhooks and the collector, now. Commands do this in the background by themselves."""
    if background:
        log_to_stderr()
    sent = await call.migrator.runs.notifier.flush(at_once=not background)
    failures = {name: outcome for name, outcome in sent.items() if isinstance(outcome, MigratorError)}
    if background:
        for error in failures.values():
            log.warning("%s", error)
    else:
        lines = [f"{name}: {failures.get(name) or f'sent {outcome}'}" for name, outcome in sent.items()]
        call.emit(
            {name: str(failures[name]) if name in failures else n for name, n in sent.items()},
            lines or ["None is set up."],
        )
    return max((error.exit_code for error in failures.values()), default=Exit.OK)
