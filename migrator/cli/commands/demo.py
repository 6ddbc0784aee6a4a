"""The `demo` command."""

import asyncio
import signal
from collections.abc import Coroutine
from dataclasses import asdict
from typing import Any

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.narration import Narration
from migrator.core.errors import Exit
from migrator.demo import staging
from migrator.demo.play import Play


@command("demo")
@click.option("--headless", is_flag=True, help="Play both stories without the console.")
async def demo(call: Invocation, headless: bool) -> Exit:
    """Try migrator on a staging fleet with live traffic and a simulated model. No key, no network.

    It works in a temporary folder, and touches no store or config of yours. In a terminal it opens the
    console. Elsewhere it plays a good change, a bad one and a rollback, and exits 3 unless all end as told.
    """
    call.changed = "The staging fleet is gone, and nothing of yours was touched."
    return await _until_signalled(_in_console() if call.interactive and not headless else _headless(call))


async def _in_console() -> Exit:
    from migrator.cli.console import show_console

    tell("Setting up a staging fleet with a simulated model...")
    async with staging() as stage:
        await show_console(stage.migrator, caveat="simulated model")
    tell("The staging fleet is gone. To start on your own: migrator init")
    return Exit.OK


async def _headless(call: Invocation) -> Exit:
    narration = Narration(to_stderr=call.as_json)
    async with staging() as stage:
        try:
            ending = await Play(stage, narration).perform()
        finally:
            narration.hide_bar()
    document = {
        "as_told": not ending.surprises,
        "surprises": ending.surprises,
        "model": "simulated",
        "good": json_output.run(ending.good),
        "bad": json_output.run(ending.bad),
        "decided": list(map(json_output.hold, ending.decided)),
        "rollback": asdict(ending.rollback),
        "audit": asdict(ending.audit),
    }
    surprises = [f"NOT AS TOLD. It is not so that {told}." for told in ending.surprises]
    closing = "All ended as told. To take the controls yourself, run `migrator demo` in a terminal."
    call.emit(document, ["", *(surprises or [closing])])
    return Exit.BLOCKED if surprises else Exit.OK


async def _until_signalled(work: Coroutine[Any, Any, Exit]) -> Exit:
    """Lets `work` clean up after SIGTERM or a closed terminal, as it does after Ctrl-C, and then obeys."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    received: list[int] = []

    def end(number: int) -> None:
        if not received:  # a second cancellation would cut the cleaning short
            task.cancel()
        received.append(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, end, number)
    try:
        return await task
    finally:
        if received:
            loop.remove_signal_handler(received[0])
            signal.raise_signal(received[0])
