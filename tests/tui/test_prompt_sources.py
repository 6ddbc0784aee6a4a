"""The console with a runbook whose prompts are in a registry."""

import asyncio
import threading

import pytest

from tests.support import desk
from tests.support.langfuse import fake_langfuse

ENDS = {"old": "langfuse:desk@production", "new": "langfuse:desk@staging"}
STEPS = [{"migrate": "100%"}, "switch_default", "move_label"]


@pytest.fixture
def langfuse(project, monkeypatch):
    project.load(desk.fleet(2))
    with fake_langfuse(monkeypatch) as server:
        server.add(desk.V1, "production")
        server.add(desk.V2, "staging")
        yield server


async def test_the_home_screen_asks_no_registry_and_the_plan_waits_without_freezing(
    project, console, langfuse
):
    project.configure(top="[prompt_sources.langfuse]\ntimeout = 120")
    project.write("runbooks/promote.yaml", (project.folder / project.runbook(STEPS, **ENDS)).read_text())
    release = threading.Event()
    langfuse.around = lambda method, carry_out: release.wait(120) and carry_out()

    async with console(None) as seat:
        await seat.shows("promote")
        assert ("has a mistake" in seat.text, langfuse.requests) == (False, [])
        await seat.press("enter")
        await seat.until(lambda: langfuse.requests)
        await seat.shows("Reading every session")
        release.set()
        await seat.shows("langfuse:desk@staging was version 2")
        await seat.shows("move label +langfuse:desk@production moves")


@pytest.mark.slow
async def test_the_rollback_key_moves_the_label_back_or_says_that_it_could_not(project, console, langfuse):
    await asyncio.to_thread(project.run, STEPS, **ENDS)
    langfuse.fail(503)

    async with console() as seat:
        await seat.shows("Complete")
        await seat.press("R")
        await seat.shows("Rolling back")
        await seat.press("enter")
        await seat.shows("rolled back, but langfuse:desk@production was not moved back")
        langfuse.behave()
        await asyncio.to_thread(project.ok, "rollback", "last")
        await seat.shows("Rolled back by ops1")

    assert langfuse.at() == 1
