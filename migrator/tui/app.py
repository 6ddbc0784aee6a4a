"""The application: what the screens share, and nothing that they show."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from textual import events
from textual.actions import ActionParseResult
from textual.app import App, SystemCommand
from textual.dom import DOMNode
from textual.message import Message
from textual.screen import Screen

from migrator.api import Migrator
from migrator.core.errors import MigratorError
from migrator.text import clip, printable
from migrator.tui import keys
from migrator.tui.commands import Steering
from migrator.tui.navigation import Routes
from migrator.tui.paste_detection import RecentCharacters
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.theme import THEMES, choose_theme


class Console(App[None]):
    TITLE = "migrator"
    CSS_PATH = "console.tcss"
    BINDINGS = keys.bind("command_palette")
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (ConsoleScreen.WIDE, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (ConsoleScreen.TALL, "-tall")]
    ALLOW_SELECT = False

    def __init__(
        self, migrator: Migrator, run_id: str | None = None, target: str | None = None, *, caveat: str = ""
    ) -> None:
        """A `caveat` stands in place of the product's name on every screen."""
        self.caveat = caveat
        settings = migrator.config.config.console
        self.keymap = keys.Keymap(settings.keys)
        self.recent = RecentCharacters()
        # Native colours throughout: the themes that are not the terminal's own name none of its sixteen.
        super().__init__(ansi_color=True)
        self.migrator = migrator
        self.queries = migrator.queries
        self.steering = Steering(migrator, self.report)
        self.routes = Routes(self)
        self.target = migrator.sessions(target or next(iter(migrator.config.targets))).target
        self.run_id = run_id
        """The run that is on screen, or was last."""
        self.animation_level = "none"
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = choose_theme(settings.theme, self.console.color_system)

    async def on_mount(self) -> None:
        self.set_keymap(self.keymap.changes)
        self.set_interval(1, self.redraw)  # ages go on growing while a read hangs
        if not (self.run_id and await self.routes.run(self.run_id)):
            await self.routes.home()

    async def on_unmount(self) -> None:
        await self.steering.settle()
        await self.queries.close()

    def post_message(self, message: Message) -> bool:
        if isinstance(message, events.Key) and message.is_printable and not message.is_forwarded:
            self.recent.add(message.time, message.character or "")
        return super().post_message(message)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """A key that writes does nothing amid pasted text."""
        name = action if isinstance(action, str) else action[1]
        writes = name in keys.ACTIONS and keys.ACTIONS[name].writes
        live = writes and default_namespace is not None and default_namespace.check_action(name, ())
        if live and await self.recent.pasted(self.keymap.all(name)):
            self.clear_notifications()
            self.report(
                MigratorError(
                    "That looked like pasted text, so nothing was done.", hint="Press a key on its own."
                )
            )
            return True
        return await super().run_action(action, default_namespace, namespaces)

    @property
    def page(self) -> ConsoleScreen | None:
        """The screen that is showing, under any dialog."""
        return next((s for s in reversed(self.screen_stack) if isinstance(s, ConsoleScreen)), None)

    def redraw(self) -> None:
        if self.page:
            self.page.redraw()

    def report(self, outcome: str | MigratorError) -> None:
        """Tells of a command that has ended, and reads what it changed."""
        if isinstance(outcome, MigratorError):
            text = printable(clip(f"{outcome} {outcome.hint}", 600))
            self.notify(text, severity="error", timeout=10, markup=False)
        elif outcome:
            self.notify(printable(clip(outcome, 200)), timeout=3, markup=False)
        if self.page:
            self.page.wake()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command_palette" or self.screen is self.page

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for name, action in keys.ACTIONS.items():
            if isinstance(screen, ConsoleScreen) and name not in keys.GROUPS["Move"] and screen.can(name):
                run = partial(self.call_later, self.run_action, name, screen)
                yield SystemCommand(action.help, f"key: {self.keymap.first(name)}", run)
