"""`migrator adopt` sets a target's first default."""

from collections.abc import Sequence
from pathlib import Path

import click

from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import PATH
from migrator.cli.render.instructions import render_instructions
from migrator.cli.render.layout import advice_table
from migrator.core.command_lines import command_on
from migrator.core.errors import InputError
from migrator.core.values import JsonObject
from migrator.text import plural
from migrator.views.sessions import AdoptResult


@command(
    "adopt",
    examples=[
        "migrator adopt --observed --save runbooks/prompts/v1.yaml",
        "migrator adopt --instructions runbooks/prompts/v1.md",
    ],
)
@click.option(
    "--instructions", type=PATH, metavar="FILE", help="Read the agent's current instructions from this file."
)
@click.option(
    "--observed", is_flag=True, help="Take the instructions from what hooks in shadow mode observed."
)
@click.option(
    "--save",
    type=PATH,
    metavar="FILE",
    help="With --observed, also write them to this YAML file, for a runbook's `from`.",
)
async def adopt(invocation: Invocation, instructions: Path | None, observed: bool, save: Path | None) -> None:
    """Set a target's first default, and pin every session that has no pin to it.

    The default is the instructions that a new session gets. Run this again to correct it, until a run has used it.
    """
    if observed == bool(instructions):
        hint = f"To take what the hook has seen: {command_on(invocation.target or 'default', 'adopt', '--observed')}"
        raise InputError("Give either --instructions FILE or --observed.", hint=hint)
    if instructions is None:
        await _adopt_observed(invocation, save)
        return
    if save:
        raise InputError("--save goes with --observed.")
    adopted = await invocation.sessions.adopt(instructions)
    _report(invocation, adopted, str(instructions), {}, [])
    if warning := await invocation.migrator.shadow(invocation.target).tools_left_out():
        tell(f"warning: {warning}")


async def _adopt_observed(invocation: Invocation, save: Path | None) -> None:
    shadow = invocation.migrator.shadow(invocation.target)
    observed = await shadow.instructions()
    saved = []
    advice = ("To get a runbook's `from`", command_on(shadow.target, "observed", "--save", "v1.yaml"))
    if save:
        saved = [str(path) for path in shadow.save(observed.instructions, save)]
        advice = ("Saved, for a runbook's `from`", ", ".join(saved))
    adopted = await invocation.sessions.adopt(observed.instructions)

    steps = [advice]
    if switch := await shadow.switch():
        check = command_on(shadow.target, "observed")
        steps.append(("To serve the pins", f"remove {switch} once `{check}` shows no difference"))
    _report(
        invocation,
        adopted,
        f"the instructions observed in {plural(observed.sessions, 'session')}",
        {"observed_sessions": observed.sessions, "saved": saved, "warnings": observed.warnings},
        ["", *render_instructions(observed.instructions), "", *advice_table(steps)],
    )
    if not invocation.as_json:
        for warning in observed.warnings:
            tell(f"warning: {warning}")


def _report(
    invocation: Invocation,
    adopted: AdoptResult,
    origin: str,
    more_keys: JsonObject,
    more_lines: Sequence[str],
) -> None:
    target = invocation.sessions.target
    document = {
        "target": target,
        "instructions": adopted.digest,
        "pinned": adopted.pinned,
        "replaced": adopted.replaced,
        "left_on_replaced": adopted.left_on_replaced,
    }
    summary = f"New sessions of `{target}` get {origin}. Pinned {plural(adopted.pinned, 'session')} to it."
    exceptions = [f"But run {ramp.run_id} takes {ramp}." for ramp in adopted.ramps]
    invocation.emit(document | more_keys, [summary, *exceptions, *more_lines])
    if adopted.replaced and adopted.left_on_replaced:
        tell(
            f"warning: the former default, {adopted.replaced[:6]}, is still the pin of"
            f" {plural(adopted.left_on_replaced, 'session')}. A session moves only with a snapshot, so move them with a"
            " runbook. `migrator sessions` shows which they are."
        )
