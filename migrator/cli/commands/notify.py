"""`migrator notify` sends the notifications that are waiting."""

import logging

import click

from migrator.api.json_logs import log_to_stderr
from migrator.cli.command import Invocation, command
from migrator.core.errors import ExitCode, MigratorError

log = logging.getLogger("migrator.notify")


@command("notify", examples=["migrator notify"])
@click.option("--background", is_flag=True, hidden=True)
async def notify(invocation: Invocation, background: bool) -> ExitCode:
    """Send the events that are waiting for webhooks and the OpenTelemetry collector, now.

    Other commands do this by themselves, in the background.
    """
    if background:
        log_to_stderr()
    outcomes = await invocation.migrator.runs.notifier.flush(at_once=not background)
    errors = [outcome for outcome in outcomes.values() if isinstance(outcome, MigratorError)]
    if background:
        for error in errors:
            log.warning("%s", error)
    else:
        _emit_outcomes(invocation, outcomes)
    return max((error.exit_code for error in errors), default=ExitCode.OK)


def _emit_outcomes(invocation: Invocation, outcomes: dict[str, int | MigratorError]) -> None:
    document: dict[str, int | str] = {}
    lines = []
    for name, outcome in outcomes.items():
        if isinstance(outcome, MigratorError):
            document[name] = str(outcome)
            lines.append(f"{name}: {outcome}")
        else:
            document[name] = outcome
            lines.append(f"{name}: sent {outcome}")
    invocation.emit(document, lines or ["No webhook or collector is set up."])
