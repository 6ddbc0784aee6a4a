"""`migrator scenario` runs scripted turns and checks their assertions."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH
from migrator.cli.render.scenarios import describe_scenario_totals, render_scenario
from migrator.core.errors import ExitCode
from migrator.core.reports import Verdict


@command("scenario", examples=["migrator scenario runbooks/scenario/config.arena.yaml"])
@click.argument("file", type=PATH)
@click.option(
    "--instructions",
    type=PATH,
    metavar="FILE",
    help="Run under these instructions. Default: the prompt that the scenario gives.",
)
async def scenario(invocation: Invocation, file: Path, instructions: Path | None) -> ExitCode:
    """Send a scenario's turns to a recording or a model, and check its assertions.

    FILE is in PromptKit's format: an Arena file, or one Scenario file to run against the agent in migrator.toml.
    Exits 3 if an assertion fails.
    """
    results = []
    async for result in invocation.migrator.recordings.run_scenarios(file, instructions):
        results.append(result)
        invocation.emit_text(render_scenario(result))
    invocation.emit(
        [result.model_dump(mode="json") for result in results], [describe_scenario_totals(results)]
    )
    verdicts = {result.verdict for result in results}
    if Verdict.BLOCK in verdicts:
        return ExitCode.BLOCKED
    if verdicts == {Verdict.PASS}:
        return ExitCode.OK
    return ExitCode.NEEDS_PERSON
