"""`migrator demo` shows migrator at work on a simulated fleet."""

import asyncio
import signal
from collections.abc import Coroutine
from dataclasses import asdict
from typing import Any

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.console import show_console
from migrator.cli.narration import Narration
from migrator.core.errors import ExitCode
from migrator.demo import demo_environment
from migrator.demo.headless import HeadlessDemo


@command("demo", examples=["migrator demo", "migrator demo --headless"])
@click.option("--headless", is_flag=True, help="Play the demo as text, without the console.")
async def demo(invocation: Invocation, headless: bool) -> ExitCode:
    """Try migrator on a staging fleet with live traffic and a simulated model. It needs no key or network.

    It works in a temporary folder, and touches no store or config of yours. In a terminal it opens the
    console. Elsewhere it plays a good change, two bad ones and a rollback, and exits 3 unless all end as expected.
    """
    invocation.error_note = "The staging fleet is gone, and nothing of yours was touched."
    if invocation.interactive and not headless:
        return await _cleaning_up_on_signal(_play_in_console())
    return await _cleaning_up_on_signal(_play_headless(invocation))


async def _play_in_console() -> ExitCode:
    tell("Setting up a staging fleet with a simulated model...")
    async with demo_environment() as environment:
        await show_console(environment.migrator, caveat="simulated model")
    tell("The staging fleet is gone. To start on your own: migrator init")
    return ExitCode.OK


async def _play_headless(invocation: Invocation) -> ExitCode:
    narration = Narration(to_stderr=invocation.as_json)
    async with demo_environment() as environment:
        try:
            result = await HeadlessDemo(environment, narration).run_all()
        finally:
            narration.hide_bar()
    document = {
        "as_told": not result.surprises,
        "surprises": result.surprises,
        "model": "simulated",
        "good": json_output.encode_run(result.good),
        "bad": json_output.encode_run(result.bad),
        "canary": result.canary and json_output.encode_run(result.canary),
        "decided": [json_output.encode_hold(hold) for hold in result.decided],
        "rollback": asdict(result.rollback),
        "audit": asdict(result.audit),
    }
    if result.surprises:
        lines = [f"UNEXPECTED: it is not true that {claim}." for claim in result.surprises]
        invocation.emit(document, ["", *lines])
        return ExitCode.BLOCKED
    closing = (
        "Everything ended as expected. To take the controls yourself, run `migrator demo` in a terminal."
    )
    invocation.emit(document, ["", closing])
    return ExitCode.OK


async def _cleaning_up_on_signal(work: Coroutine[Any, Any, ExitCode]) -> ExitCode:
    """Runs `work`, and on SIGTERM or SIGHUP lets it clean up, as Ctrl-C does, before the signal ends the process."""
    loop = asyncio.get_running_loop()
    task = asyncio.create_task(work)
    received: list[int] = []

    def on_signal(number: int) -> None:
        if not received:  # a second cancellation would cut the cleanup short
            task.cancel()
        received.append(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, on_signal, number)
    try:
        return await task
    finally:
        if received:
            loop.remove_signal_handler(received[0])
            signal.raise_signal(received[0])
