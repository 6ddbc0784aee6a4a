"""How one screen leads to another. Screens ask here, and so need not import each other."""

from pathlib import Path
from typing import TYPE_CHECKING

from migrator.core.errors import MigratorError
from migrator.tui.live_run import Feed
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.screens.diff import DiffScreen
from migrator.tui.screens.help import HelpScreen
from migrator.tui.screens.home import HomeScreen
from migrator.tui.screens.instructions import InstructionsScreen
from migrator.tui.screens.log import LogScreen
from migrator.tui.screens.plan import PlanScreen
from migrator.tui.screens.result import ResultScreen
from migrator.tui.screens.review import ReviewScreen
from migrator.tui.screens.run import RunScreen
from migrator.tui.screens.session import SessionScreen
from migrator.tui.screens.snapshot import SnapshotScreen

if TYPE_CHECKING:
    from migrator.tui.app import Console


class Routes:
    """Home or a run is at the bottom of the stack, and there is at most one screen of each kind above it."""

    def __init__(self, app: "Console") -> None:
        self._app = app

    async def home(self) -> None:
        await self._begin_at(HomeScreen())

    async def run(self, run_id: str) -> bool:
        """False if it cannot be read."""
        try:
            pulse = await self._app.queries.pulse(run_id)
        except MigratorError as error:
            self._app.report(error)
            return False
        self._app.run_id = run_id
        if pulse.run.target in self._app.migrator.config.targets:
            self._app.target = pulse.run.target
        await self._begin_at(RunScreen(Feed(self._app.queries, pulse)))
        return True

    async def plan(self, runbook: Path) -> None:
        await self._open(PlanScreen(runbook))

    async def session(self, feed: Feed | None, session_id: str) -> None:
        await self._open(SessionScreen(feed, session_id))

    async def snapshot(self, feed: Feed | None, session_id: str) -> None:
        await self._open(SnapshotScreen(feed, session_id))

    async def diff(self, feed: Feed, session_id: str) -> None:
        await self._open(DiffScreen(feed, session_id))

    async def review(self, feed: Feed) -> None:
        await self._open(ReviewScreen(feed))

    async def result(self, feed: Feed) -> None:
        await self._open(ResultScreen(feed))

    async def instructions(self, feed: Feed) -> None:
        await self._open(InstructionsScreen(feed))

    async def log(self, feed: Feed) -> None:
        await self._open(LogScreen(feed))

    async def help(self, feed: Feed | None) -> None:
        await self._open(HelpScreen(feed))

    async def _begin_at(self, screen: ConsoleScreen) -> None:
        with self._app.batch_update():
            while self._app.page:
                await self._app.pop_screen()
            await self._app.push_screen(screen)

    async def _open(self, screen: ConsoleScreen) -> None:
        with self._app.batch_update():
            while any(type(below) is type(screen) for below in self._app.screen_stack):
                await self._app.pop_screen()
            await self._app.push_screen(screen)
