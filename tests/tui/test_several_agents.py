"""The console shows every agent of a pin, and what a rollback cannot bring back."""

import json

import pytest

from tests.support import desk
from tests.support.hooked_app import main, specialist, take_turn, tool

REPAIRS = "You book repairs."


@pytest.fixture
def renamed(project):
    old = {"prompt": desk.V1, "agents": {"repairs": {"prompt": REPAIRS, "tools": [tool("fix")]}}}
    new = {"agents": {"repairs": {"tools": [tool("mend")]}}}
    project.ok("adopt", "--instructions", project.write("old.json", json.dumps(old)))
    take_turn(project, "a", main(), specialist(REPAIRS, [tool("fix")]))
    project.write("new.json", json.dumps(new))
    renames = {"rename": {"fix": "mend"}}
    project.run([{"migrate": "100%"}, "approve"], old="old.json", new="new.json", tools=renames, code=4)
    take_turn(project, "a", main(), specialist(REPAIRS, [tool("mend")]))


async def test_the_screens_of_a_run_that_renames_a_specialists_tool(renamed, console):
    async with console() as seat:
        await seat.shows("1 of 1 moved")
        await seat.press("i")
        await seat.shows(r"(?s)agent repairs.*Renamed +fix -> mend")
        await seat.press("escape", "R")
        await seat.shows("no longer finds the tool fix")


async def test_a_sessions_screen_names_its_agents(renamed, console):
    async with console(None) as seat:
        await seat.shows(r"(?s)old → new.*r-0001.*from +repairs")
        for _ in range(3):  # which pane has the focus at first depends on what was read first
            if seat.pilot.app.focused is not seat.pilot.app.screen.sessions:
                await seat.press("tab")
        await seat.press("enter")
        await seat.shows("Agent +repairs")
