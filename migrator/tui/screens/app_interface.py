"""Declares what a screen may ask of the application, so that no screen has to import it."""

from abc import abstractmethod
from pathlib import Path
from typing import Protocol

from textual.app import App
from textual.screen import Screen

from migrator.api import Migrator
from migrator.api.queries import Queries
from migrator.core.errors import MigratorError
from migrator.core.search.phrases import Phrase
from migrator.tui.commands import CommandSender
from migrator.tui.keys import Keymap
from migrator.tui.live_run import LiveRun


class Navigator(Protocol):
    """A navigator opens screens, so that screens do not have to import each other.

    `live_run` is None for a screen that is opened from home, outside any run.
    """

    async def open_home(self) -> None: ...

    async def open_run(self, run_id: str) -> bool:
        """Open a run's main screen. If the run cannot be read, report the error and return False."""

    async def open_plan(self, runbook: Path) -> None: ...

    async def open_session(
        self, live_run: LiveRun | None, session_id: str, phrase: Phrase | None = None
    ) -> None: ...

    async def open_snapshot(self, live_run: LiveRun | None, session_id: str) -> None: ...

    async def open_diff(self, live_run: LiveRun, session_id: str) -> None: ...

    async def open_review(self, live_run: LiveRun) -> None: ...

    async def open_result(self, live_run: LiveRun) -> None: ...

    async def open_instructions(self, live_run: LiveRun) -> None: ...

    async def open_log(self, live_run: LiveRun) -> None: ...

    async def open_help(self, live_run: LiveRun | None) -> None: ...


class ScreenHost(App[None]):
    """The part of the application that screens use, as `self.app`. `Console` implements it."""

    migrator: Migrator
    queries: Queries
    commands: CommandSender
    navigator: Navigator
    keymap: Keymap
    target: str
    """The name of the target that the home screen shows."""
    run_id: str | None
    """The run that is on screen, or was last."""
    caveat: str
    """A warning, such as "simulated model", that replaces the product's name in the title bar."""

    @property
    @abstractmethod
    def page(self) -> Screen[None] | None:
        """Return the screen that is showing, ignoring any dialog on top of it."""

    @abstractmethod
    def redraw(self) -> None:
        """Redraw the screen that is showing, from the data that it has already read."""

    @abstractmethod
    def explain(self, why_not: str) -> None:
        """Say why a key did nothing."""

    @abstractmethod
    def report(self, outcome: str | MigratorError) -> None:
        """Show a command's message or error, if it has one, and have the screen read its data again."""
