"""Defines the Textual application, which sets up what the screens share and opens the first one."""

import sys
import time
import traceback
from collections.abc import Mapping

from rich.text import Text
from textual import events
from textual.actions import ActionParseResult
from textual.dom import DOMNode
from textual.message import Message

from migrator.api import Migrator
from migrator.core.errors import MigratorError
from migrator.text import clip, printable
from migrator.tui import keys
from migrator.tui.commands import CommandSender
from migrator.tui.navigation import StackNavigator
from migrator.tui.palette import ActionProvider
from migrator.tui.paste_detection import PasteDetector
from migrator.tui.screens.app_interface import ScreenHost
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.terminal_driver import TerminalDriver
from migrator.tui.theme import THEMES, choose_theme

_EXPLANATION_SECONDS = 4


class Console(ScreenHost):
    """The console application opens on the given run, or else on the home screen."""

    TITLE = "migrator"
    CSS_PATH = "console.tcss"
    BINDINGS = keys.bind("command_palette")
    COMMANDS = {ActionProvider}
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (ConsoleScreen.WIDE, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (ConsoleScreen.TALL, "-tall")]
    ALLOW_SELECT = False

    def __init__(
        self, migrator: Migrator, run_id: str | None = None, target: str | None = None, *, caveat: str = ""
    ) -> None:
        settings = migrator.config.config.console
        self.caveat = caveat
        self.keymap = keys.Keymap(settings.keys)
        self._paste_detector = PasteDetector()
        self._explained_at: dict[str, float] = {}
        # Textual must not convert ANSI colours. The "terminal" theme needs them, and no other theme uses any.
        super().__init__(driver_class=TerminalDriver, ansi_color=True)
        self.migrator = migrator
        self.queries = migrator.queries
        self.commands = CommandSender(migrator, self.report)
        self.navigator = StackNavigator(self)
        self.target = migrator.sessions(target or next(iter(migrator.config.targets))).target
        self.run_id = run_id
        self.animation_level = "none"
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = choose_theme(settings.theme, self.console.color_system)

    async def on_mount(self) -> None:
        self.set_keymap(self.keymap.overrides)
        self.set_interval(1, self.redraw)  # the ages on screen must keep growing while a read hangs
        if self.run_id and await self.navigator.open_run(self.run_id):
            return
        await self.navigator.open_home()

    async def on_unmount(self) -> None:
        await self.commands.wait_for_all()
        await self.queries.close()

    def post_message(self, message: Message) -> bool:
        """Note when each printable key arrives, for the paste detector."""
        if isinstance(message, events.Key) and message.is_printable and not message.is_forwarded:
            self._paste_detector.add(message.time, message.character or "")
        return super().post_message(message)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """Run an action, unless it changes something and its key came as part of pasted text."""
        name = action if isinstance(action, str) else action[1]
        writes = name in keys.ACTIONS and keys.ACTIONS[name].writes
        would_write = writes and default_namespace is not None and default_namespace.check_action(name, ())
        if would_write and await self._paste_detector.was_pasted(self.keymap.all(name)):
            self.clear_notifications()
            hint = "Press a key on its own."
            self.report(MigratorError("That looked like pasted text, so nothing was done.", hint=hint))
            return True
        return await super().run_action(action, default_namespace, namespaces)

    @property
    def page(self) -> ConsoleScreen | None:
        for screen in reversed(self.screen_stack):
            if isinstance(screen, ConsoleScreen):
                return screen
        return None

    def redraw(self) -> None:
        if self.page:
            self.page.redraw()

    def report(self, outcome: str | MigratorError) -> None:
        if isinstance(outcome, MigratorError):
            text = printable(clip(f"{outcome} {outcome.hint}", 600))
            self.notify(text, severity="error", timeout=10, markup=False)
        elif outcome:
            self.notify(printable(clip(outcome, 200)), timeout=3, markup=False)
        if self.page:
            self.page.wake_polls()

    def explain(self, why_not: str) -> None:
        now = time.monotonic()
        shown_at = self._explained_at.get(why_not)
        if shown_at is None or now - shown_at > _EXPLANATION_SECONDS:  # a key that is held says it once
            self._explained_at[why_not] = now
            self.notify(printable(why_not), severity="warning", timeout=_EXPLANATION_SECONDS, markup=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Keep the command palette from opening over a dialog."""
        return action != "command_palette" or self.screen is self.page

    def _fatal_error(self) -> None:
        """Exit after a bug, and print only where it happened and the type of the error.

        This replaces Textual's report, which prints every local variable. Those, and the error's own message,
        can hold conversation text and keys.
        """
        error = sys.exception() or self._exception
        frames = traceback.format_tb(error.__traceback__ if error else None)
        self.panic(Text(f"Traceback (most recent call last):\n{''.join(frames)}{type(error).__name__}"))
