import asyncio
import re
import time
from contextlib import ExitStack, asynccontextmanager, closing

import pytest

from migrator.api import Migrator
from migrator.tui.app import Console
from tests.support import desk
from tests.support.project import eventually
from tests.support.terminal import LARGE, Terminal


class Seat:
    """A console under Textual's pilot."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.press = pilot.press

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.pilot.app.screen._compositor.render_strips())

    async def shows(self, pattern):
        deadline = time.monotonic() + 60
        while not (found := re.search(pattern, self.text)):
            assert time.monotonic() < deadline, f"{pattern!r} never appeared on:\n{self.text}"
            await asyncio.sleep(0.03)
        return found

    async def until(self, condition):
        return await asyncio.to_thread(eventually, condition)


@pytest.fixture
def console(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    @asynccontextmanager
    async def sit(run_id="r-0001", *, size=LARGE, read_only=False):
        async with (
            Migrator(read_only=read_only) as migrator,
            Console(migrator, run_id).run_test(size=size, notifications=True) as pilot,
        ):
            yield Seat(pilot)

    return sit


@pytest.fixture
def terminal(project):
    with ExitStack() as opened:
        yield lambda *arguments, **options: opened.enter_context(
            closing(Terminal(project.folder, *arguments, **options))
        )


@pytest.fixture
def halfway(project):
    """Half of six sessions have moved, and the run waits for an approval. It has no driver."""
    project.load(desk.fleet(6))
    project.run([{"migrate": "50%"}, "approve", {"migrate": "100%"}], code=4)
    return project
