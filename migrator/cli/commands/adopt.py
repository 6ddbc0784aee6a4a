"""`migrator adopt` sets a target's first default."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import PATH
from migrator.text import plural


@command("adopt", examples=["migrator adopt --instructions runbooks/prompts/v1.md"])
@click.option(
    "--instructions",
    type=PATH,
    metavar="FILE",
    required=True,
    help="Read the agent's current instructions from this file.",
)
async def adopt(invocation: Invocation, instructions: Path) -> None:
    """Set a target's first default, and pin every session that has no pin to it.

    The default is the instructions that a new session gets. Run this again to correct it, until a run has used it.
    """
    sessions = invocation.sessions
    adopted = await sessions.adopt(instructions)
    document = {
        "target": sessions.target,
        "instructions": adopted.digest,
        "pinned": adopted.pinned,
        "replaced": adopted.replaced,
        "left_on_replaced": adopted.left_on_replaced,
    }
    pinned = plural(adopted.pinned, "session")
    invocation.emit(
        document, [f"New sessions of `{sessions.target}` get {instructions}. Pinned {pinned} to it."]
    )
    if adopted.replaced and adopted.left_on_replaced:
        tell(
            f"warning: the former default, {adopted.replaced[:6]}, is still the pin of"
            f" {plural(adopted.left_on_replaced, 'session')}. A session moves only with a snapshot, so move them with a"
            " runbook. `migrator sessions` shows which they are."
        )
