"""`migrator init` sets a project up for its first migration."""

from collections.abc import Sequence

import click

from migrator.api.onboarding.choices import ModelChoice
from migrator.api.onboarding.choose import Given
from migrator.api.onboarding.frameworks import FRAMEWORKS
from migrator.api.onboarding.set_up import set_up
from migrator.cli.command import Invocation, command, tell
from migrator.cli.render.setup import next_steps, render_setup, render_steps, setup_json
from migrator.text import printable, well_formed


@command("init", examples=["migrator init", "migrator init --framework langgraph --sessions checkpoints.db"])
@click.option(
    "--framework",
    type=click.Choice(list(FRAMEWORKS), case_sensitive=False),
    help="What the app is built on. `gateway` is for any language.",
)
@click.option(
    "--sessions",
    metavar="WHERE",
    help="The SQLite file or the address of the framework's database, or `builtin` to have the hook record turns.",
)
@click.option("--sessions-env", metavar="VARIABLE", help="The environment variable that has that address.")
@click.option("--model", metavar="NAME", help="The model that the app runs on, which will replay turns.")
@click.option(
    "--api",
    type=click.Choice(["openai", "responses", "azure", "anthropic"], case_sensitive=False),
    help="The API that the app calls its model by.",
)
@click.option("--base-url", metavar="URL", help="The address of that API, if it is not the vendor's own.")
@click.option("--api-key-env", metavar="VARIABLE", help="The environment variable that has the API's key.")
@click.option(
    "--observed",
    is_flag=True,
    help="Adopt the instructions that the hook has observed, and write the runbook's two prompts from them.",
)
@click.option("--no-input", is_flag=True, help="Ask nothing, even at a terminal.")
async def init(invocation: Invocation, observed: bool, no_input: bool, **flags: str | None) -> None:
    """Write migrator.toml and a runbook for the app in this folder, and print the lines to add to it.

    It finds the framework, the sessions and the model in the app's files, and runs none of them. At a terminal it
    asks for what it cannot find. It overwrites no file. Run it again at any time to see the next step.
    """
    said = {name: well_formed(value or "").strip() for name, value in flags.items()}
    model = ModelChoice(said["model"], said["api"], said["base_url"], said["api_key_env"])
    given = Given(said["framework"], said["sessions"], said["sessions_env"], model)
    ask = _ask if invocation.interactive and not no_input else None
    setup = await set_up(given, invocation.target or "default", ask, observed=observed)
    invocation.emit(setup_json(setup), render_setup(setup))
    if not invocation.as_json:
        for warning in setup.warnings:
            tell(f"warning: {warning}")
        tell("\n".join(render_steps(next_steps(setup))))


def _ask(question: str, answers: Sequence[str]) -> str:
    if answers:
        question += f" [{', '.join(answers)}]"
    while True:
        answer: str = click.prompt(printable(question), default="", show_default=False, err=True)
        answer = well_formed(answer).strip()
        meant = [one for one in answers if one.startswith(answer.lower())]
        if not answers or not answer:
            return answer
        if len(meant) == 1:
            return meant[0]
        tell("Type one of those, or nothing to skip the question.")
