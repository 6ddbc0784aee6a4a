"""Defines what every screen has: a title bar, a banner, a key bar, and polls whose failures are shown."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input

from migrator.core.errors import MigratorError
from migrator.tui import keys
from migrator.tui.polling import Poll, Read
from migrator.tui.read_status import ReadStatus
from migrator.tui.refusals import WHY_NOT
from migrator.tui.render.banners import BannerMessage
from migrator.tui.render.rows import Row
from migrator.tui.render.text import ACTIVE, BAD, MUTED, WARN, badge, joined, line
from migrator.tui.screens.app_interface import ScreenHost
from migrator.tui.theme import THEMES
from migrator.tui.widgets.banner import Banner
from migrator.tui.widgets.filter_bar import FilterBar
from migrator.tui.widgets.key_bar import KeyBar, KeyHint
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.text_grid import TextGrid


class ConsoleScreen(Screen[None], inherit_bindings=False):
    """The base of every full screen.

    A subclass starts its polls in `on_mount`, and overrides the methods in the first section below.
    """

    WIDE: ClassVar = 110
    TALL: ClassVar = 34
    BINDINGS = keys.bind("open", "back", "filter", "next_pane", "copy", "theme", "help", "quit")
    KEY_BAR: ClassVar[tuple[str, ...]] = ()
    """The screen's own actions for the key bar, with the most useful first."""
    FILTERS_BY: ClassVar = ""
    """What the filter searches, for its placeholder. If it is empty, the screen has no filter."""

    if TYPE_CHECKING:

        @property
        def app(self) -> ScreenHost: ...  # type: ignore[override]

    def __init__(self) -> None:
        super().__init__()
        self.polls: list[Poll] = []
        self.filter_bar = FilterBar(f"filter by {self.FILTERS_BY}")
        self._title_bar = TextGrid(id="title-bar")
        self._banner = Banner()
        self._key_bar = KeyBar()

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield self._banner
        yield from self.compose_body()
        yield self.filter_bar
        yield self._key_bar

    # For each screen to override

    def compose_body(self) -> ComposeResult:
        """Return the widgets that go between the banner and the key bar."""
        return ()

    def title_rows(self) -> Iterable[Row]:
        return ()

    def banner_message(self) -> BannerMessage | None:
        return None

    def draw(self) -> None:
        """Give the latest data to the body's widgets. It is called often, so it must not read the store."""

    def allows(self, action: str) -> bool:
        """Return whether the action makes sense for what this screen shows now."""
        return action != "open"

    def why_not(self, action: str) -> str:
        """Say why an action that is not available does nothing here."""
        return WHY_NOT.get(action, "That key does nothing on this screen.")

    def key_label(self, action: str) -> str:
        if action == "quit" and not self.app.run_id:
            return "quit"  # there is no run to detach from
        return keys.ACTIONS[action].label

    @property
    def selected_id(self) -> str | None:
        """Return the id of the session or run that the operator has selected, if any."""
        return None

    async def open_selected(self) -> None: ...

    async def leave(self) -> None:
        await self.app.pop_screen()

    # Reading

    def start_poll(self, read: Read, interval: float | None = None) -> Poll:
        """Start a poll that reads only while this screen is showing, and redraws after each read."""
        poll = Poll(read, interval)
        self.polls.append(poll)
        self.run_worker(poll.run(self.app.queries, lambda: self.app.page is self, self.app.redraw))
        return poll

    def wake_polls(self) -> None:
        for poll in self.polls:
            poll.wake()

    def on_screen_resume(self) -> None:
        self.wake_polls()
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_input_changed(self) -> None:
        self.wake_polls()

    async def on_table_opened(self) -> None:
        self.app.call_later(self.app.run_action, "open", self)

    @property
    def read_error(self) -> MigratorError | None:
        return ReadStatus(self.polls).error

    @property
    def placeholder(self) -> str:
        """Return what to show in place of data that is missing: still loading, failed, or really empty."""
        return ReadStatus(self.polls).placeholder

    # Drawing

    @property
    def wide(self) -> bool:
        return self.app.size.width >= self.WIDE

    @property
    def key_bar_actions(self) -> tuple[str, ...]:
        return (*self.KEY_BAR, "back", "help", "quit", "rollback")

    def redraw(self) -> None:
        if not (self.is_mounted and self._key_bar.is_mounted and self.is_running):
            return
        self.draw()
        for pane in self.query(ScrollPane):
            pane.set_placeholder(self.placeholder)
        message = self.error_banner() or self.banner_message()
        self._title_bar.show(self.title_rows())
        self._banner.show_message(message, self._key_hints(message.actions) if message else [])
        if self.typing:
            labels = {"open": "done", "back": "clear"}
        else:
            labels = {action: self.key_label(action) for action in self.key_bar_actions}
        self._key_bar.show(self._key_hints(labels))

    def error_banner(self) -> BannerMessage | None:
        """Return the message for a read that fails or hangs. It is shown in place of `banner_message`."""
        return ReadStatus(self.polls).banner()

    def target_label(self, target: str) -> Content:
        """Return the start of every title bar: the target, and whether it is production or read-only."""
        settings = self.app.migrator.config.targets.get(target)
        if settings and settings.production:
            first = badge("prod", BAD)
        elif self.app.caveat:
            first = line(self.app.caveat, f"bold {WARN}")
        else:
            first = line("migrator", f"bold {ACTIVE}")
        parts = [first, line(target, "bold")]
        if self.app.migrator.read_only:
            parts.append(badge("read-only", MUTED))
        return joined(*parts, by=" ")

    def freshness_label(self) -> Content:
        return ReadStatus(self.polls).label()

    def _key_hints(self, labels: Mapping[str, str]) -> list[KeyHint]:
        return [
            KeyHint(action, self.app.keymap.first(action), label)
            for action, label in labels.items()
            if self.is_available(action)
        ]

    # Keys

    @property
    def typing(self) -> bool:
        """Return whether a text field has the focus, so that letters are text and not commands."""
        return isinstance(self.focused, Input)

    def is_available(self, action: str) -> bool:
        """Return whether the action's key works now. It applies the rules common to all screens, then `allows`."""
        if not hasattr(self, f"action_{action}"):
            return False
        if keys.ACTIONS[action].writes and self.app.migrator.read_only:
            return False
        if self.typing:
            return action in ("open", "back")
        if action == "filter" and not self.FILTERS_BY:
            return False
        if action == "copy" and not self.selected_id:
            return False
        return self.allows(action)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in keys.ACTIONS or self.is_available(action)

    def on_key(self, event: events.Key) -> None:
        """Say why a key did nothing. Only the keys that no binding has taken arrive here."""
        action = self.app.keymap.action_of(event.key, event.character)
        if self.typing or action is None or action in keys.SCROLLING:
            return
        if keys.ACTIONS[action].writes and self.app.migrator.read_only:
            self.app.explain("This console is read-only.")
        else:
            self.app.explain(self.why_not(action))

    def action_filter(self) -> None:
        self.filter_bar.open()

    async def action_open(self) -> None:
        if self.typing:
            self.filter_bar.keep()
        else:
            await self.open_selected()

    async def action_back(self) -> None:
        if self.filter_bar.display:
            self.filter_bar.close()
        else:
            await self.leave()

    def action_next_pane(self) -> None:
        self.focus_next("Table, ScrollPane")

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.selected_id or "")
        self.app.report(f"Copied {self.selected_id}.")

    def action_theme(self) -> None:
        names = [theme.name for theme in THEMES]
        self.app.theme = names[(names.index(self.app.theme) + 1) % len(names)]

    async def action_help(self) -> None:
        await self.app.navigator.open_help(None)

    def action_quit(self) -> None:
        self.app.exit()
