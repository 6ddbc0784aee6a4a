"""The `scenario` command."""

from pathlib import Path

import click

from migrator.api import recordings
from migrator.cli.command import FILE, Invocation, command
from migrator.cli.render import scenarios
from migrator.core.errors import Exit
from migrator.core.reports import Verdict


@command("scenario")
@click.argument("file", type=FILE)
@click.option("--instructions", type=FILE, metavar="FILE", help="Instead of the prompt that FILE gives.")
async def scenario(call: Invocation, file: Path, instructions: Path | None) -> Exit:
    """Say a scenario's turns to a recording or a model, and check its assertions.

    FILE is an Arena file, or one Scenario file for the agent in migrator.toml. Exits 3 if an assertion fails.
    """
    results = []
    async for result in recordings.run_scenarios(call.migrator.resources, file, instructions):
        results.append(result)
        if not call.as_json:
            call.emit(None, scenarios.scenario(result))
    call.emit([result.model_dump(mode="json") for result in results], [scenarios.total(results)])
    verdicts = {result.verdict for result in results}
    return (
        Exit.BLOCKED
        if Verdict.BLOCK in verdicts
        else Exit.OK
        if verdicts == {Verdict.PASS}
        else Exit.NEEDS_PERSON
    )
