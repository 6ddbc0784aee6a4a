"""Opens screens. This is the only module that imports all of them."""

from pathlib import Path

from migrator.core.errors import MigratorError
from migrator.core.search.phrases import Phrase
from migrator.tui.live_run import LiveRun
from migrator.tui.polling import read_for_a_key
from migrator.tui.screens.app_interface import ScreenHost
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


class StackNavigator:
    """Implements `Navigator` on Textual's stack of screens.

    The home screen or a run's main screen is at the bottom, with at most one screen of each kind above it.
    """

    def __init__(self, app: ScreenHost) -> None:
        self._app = app

    async def open_home(self) -> None:
        await self._replace_stack(HomeScreen())

    async def open_run(self, run_id: str) -> bool:
        try:
            header = await read_for_a_key(self._app.queries.run_header(run_id))
        except MigratorError as error:
            self._app.report(error)
            return False
        self._app.run_id = run_id
        if header.run.target in self._app.migrator.config.targets:
            self._app.target = header.run.target
        await self._replace_stack(RunScreen(LiveRun(self._app.queries, header)))
        return True

    async def open_plan(self, runbook: Path) -> None:
        await self._push(PlanScreen(runbook))

    async def open_session(
        self, live_run: LiveRun | None, session_id: str, phrase: Phrase | None = None
    ) -> None:
        await self._push(SessionScreen(live_run, session_id, phrase))

    async def open_snapshot(self, live_run: LiveRun | None, session_id: str) -> None:
        await self._push(SnapshotScreen(live_run, session_id))

    async def open_diff(self, live_run: LiveRun, session_id: str) -> None:
        await self._push(DiffScreen(live_run, session_id))

    async def open_review(self, live_run: LiveRun) -> None:
        await self._push(ReviewScreen(live_run))

    async def open_result(self, live_run: LiveRun) -> None:
        await self._push(ResultScreen(live_run))

    async def open_instructions(self, live_run: LiveRun) -> None:
        await self._push(InstructionsScreen(live_run))

    async def open_log(self, live_run: LiveRun) -> None:
        await self._push(LogScreen(live_run))

    async def open_help(self, live_run: LiveRun | None) -> None:
        await self._push(HelpScreen(live_run))

    async def _replace_stack(self, screen: ConsoleScreen) -> None:
        with self._app.batch_update():
            while self._app.page:
                await self._app.pop_screen()
            await self._app.push_screen(screen)

    async def _push(self, screen: ConsoleScreen) -> None:
        """Show `screen`, after closing any other of its kind and everything above that one."""
        with self._app.batch_update():
            while any(type(below) is type(screen) for below in self._app.screen_stack):
                await self._app.pop_screen()
            await self._app.push_screen(screen)
