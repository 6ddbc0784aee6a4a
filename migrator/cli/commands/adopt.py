"""The `adopt` command."""

from pathlib import Path

import click

from migrator.cli.command import FILE, Invocation, command, tell
from migrator.text import plural


@command("adopt")
@click.option("--instructions", type=FILE, required=True, help="What the agent is told today.")
async def adopt(call: Invocation, instructions: Path) -> None:
    """Set a target's first default, and pin every session that has no pin to it.

    Run it again to correct the default, until a run has used it.
    """
    fleet = call.fleet
    done = await fleet.adopt(instructions)
    call.emit(
        {
            "target": fleet.target,
            "instructions": done.digest,
            "pinned": done.pinned,
            "replaced": done.replaced,
            "left_on_replaced": done.left_on_replaced,
        },
        [
            f"New sessions of `{fleet.target}` get {instructions}. Pinned {plural(done.pinned, 'session')} to it."
        ],
    )
    if done.replaced and done.left_on_replaced:
        tell(
            f"warning: the former default, {done.replaced[:6]}, is still the pin of"
            f" {plural(done.left_on_replaced, 'session')}. A session moves only with a snapshot, so move them with a"
            " runbook. `migrator sessions` shows which they are."
        )
