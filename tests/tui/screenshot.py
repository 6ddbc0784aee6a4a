"""Takes the README's picture: the demo's good story, where its cause waits for a decision."""

import asyncio
import os
import re
import sys
from pathlib import Path

from migrator.demo.environment import demo_environment
from migrator.tui.app import Console
from tests.tui.conftest import Seat


async def take():
    async with demo_environment() as environment:
        console = Console(environment.migrator, caveat="simulated model")
        async with console.run_test(size=(140, 47)) as pilot:
            console.theme, seat = "dark", Seat(pilot)
            for shown, keys in (
                ("1-longer-returns", ["enter"]),
                ("Nothing has changed yet", ["c", "y"]),
                ("Needs your approval", ["a", "y"]),
                (r"(?s)WAITING.*before the run goes on.*IN DOUBT", []),
            ):
                await seat.shows(shown)
                await seat.press(*keys)
            await asyncio.sleep(1)
            return console.export_screenshot(title="migrator demo")


os.environ["MIGRATOR_OPERATOR"] = "ops1"
svg = re.sub(r"@font-face\s*\{.*?\}", "", asyncio.run(take()), flags=re.DOTALL)  # they would load from a CDN
Path(sys.argv[1]).write_text(svg, "utf-8")
