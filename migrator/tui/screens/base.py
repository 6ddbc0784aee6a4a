"""What every screen has: a masthead, a banner and a key bar, and reads that say when they fail."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input

from migrator.core.errors import MigratorError, StoreError
from migrator.text import span
from migrator.tui import keys
from migrator.tui.polling import Poll, Read
from migrator.tui.render.banners import Advice, Mood
from migrator.tui.render.rows import Row
from migrator.tui.render.text import ACTIVE, BAD, MUTED, WARN, badge, joined, line
from migrator.tui.theme import THEMES
from migrator.tui.widgets.banner import Banner
from migrator.tui.widgets.filter_bar import FilterBar
from migrator.tui.widgets.key_bar import KeyBar, Offer
from migrator.tui.widgets.text_grid import Sheet

if TYPE_CHECKING:
    from migrator.tui.app import Console

_STALE_SECONDS = 10


class ConsoleScreen(Screen[None], inherit_bindings=False):
    WIDE: ClassVar = 110
    TALL: ClassVar = 34
    BINDINGS = keys.bind("open", "back", "filter", "next_pane", "copy", "theme", "help", "quit")
    OFFERS: ClassVar[tuple[str, ...]] = ()
    """Actions for the key bar, the most useful first."""
    FILTERS_BY: ClassVar = ""

    if TYPE_CHECKING:

        @property
        def app(self) -> Console: ...  # type: ignore[override]

    def __init__(self) -> None:
        super().__init__()
        self.polls: list[Poll] = []
        self.filter = FilterBar(f"filter by {self.FILTERS_BY}")
        self._masthead, self._banner, self._key_bar = Sheet(id="masthead"), Banner(), KeyBar()

    def compose(self) -> ComposeResult:
        yield from (self._masthead, self._banner, *self.body(), self.filter, self._key_bar)

    # For each screen to fill in

    def body(self) -> ComposeResult:
        return ()

    def masthead(self) -> Iterable[Row]:
        return ()

    def advice(self) -> Advice | None:
        return None

    def draw(self) -> None:
        """Hands the latest readings to the widgets. It is called often, and must not read."""

    def allows(self, action: str) -> bool:
        return action != "open"

    def label(self, action: str) -> str:
        return keys.ACTIONS[action].label

    @property
    def selected_id(self) -> str | None:
        return None

    async def open_selected(self) -> None: ...

    async def leave(self) -> None:
        await self.app.pop_screen()

    # Reading

    def poll(self, read: Read, every: float | None = None) -> Poll:
        """Reads while this screen is showing."""
        self.polls.append(poll := Poll(read, every))
        self.run_worker(poll.run(self.app.queries, lambda: self.app.page is self, self.app.redraw))
        return poll

    def wake(self) -> None:
        for poll in self.polls:
            poll.wake()

    def on_screen_resume(self) -> None:
        self.wake()
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_input_changed(self) -> None:
        self.wake()

    async def on_table_opened(self) -> None:
        self.app.call_later(self.app.run_action, "open", self)

    @property
    def fault(self) -> MigratorError | None:
        faults = [poll.fault for poll in self.polls if poll.fault]
        return next((fault for fault in faults if isinstance(fault, StoreError)), next(iter(faults), None))

    @property
    def age(self) -> float | None:
        """Of the oldest thing on screen that is meant to be live."""
        times = [poll.read_at for poll in self.polls if poll.every and poll.read_at]
        return time.time() - min(times) if times else None

    # Drawing

    @property
    def wide(self) -> bool:
        return self.app.size.width >= self.WIDE

    @property
    def offered(self) -> tuple[str, ...]:
        return (*self.OFFERS, "back", "help", "quit", "rollback")

    def redraw(self) -> None:
        if not self._key_bar.is_mounted or not self.is_running:
            return
        self.draw()
        advice = self.trouble() or self.advice()
        self._masthead.show(self.masthead())
        self._banner.advise(advice, list(self._offers(advice.next)) if advice else [])
        labels = (
            {"open": "keep", "back": "clear"}
            if self.typing
            else {name: self.label(name) for name in self.offered}
        )
        self._key_bar.show(list(self._offers(labels)))

    def trouble(self) -> Advice | None:
        if (fault := self.fault) is None:
            return None
        if not isinstance(fault, StoreError):
            return Advice(Mood.ALARM, f"{fault} {fault.hint}")
        shown = "" if self.age is None else f" What you see is {span(self.age)} old."
        return Advice(Mood.ALARM, f"The store is unreachable; reconnecting.{shown} {fault}")

    def system(self, target: str) -> Content:
        """Which system this is: the first thing on every screen."""
        settings = self.app.migrator.config.targets.get(target)
        name = line(self.app.caveat, f"bold {WARN}") or line("migrator", f"bold {ACTIVE}")
        return joined(
            badge("prod", BAD) if settings and settings.production else name,
            line(target, "bold"),
            badge("read-only", MUTED) if self.app.migrator.read_only else None,
            by=" ",
        )

    def freshness(self) -> Content | None:
        if (age := self.age) is None:
            return None
        tone = (
            f"bold {BAD}" if isinstance(self.fault, StoreError) else WARN if age > _STALE_SECONDS else MUTED
        )
        return line(f"updated {span(age)} ago" if age >= 3 or tone != MUTED else "live", tone)

    def _offers(self, labels: Mapping[str, str]) -> Iterator[Offer]:
        return (
            Offer(name, self.app.keymap.first(name), label)
            for name, label in labels.items()
            if self.can(name)
        )

    # Keys

    @property
    def typing(self) -> bool:
        return isinstance(self.focused, Input)

    def can(self, action: str) -> bool:
        if not hasattr(self, f"action_{action}") or (
            keys.ACTIONS[action].writes and self.app.migrator.read_only
        ):
            return False
        if self.typing:
            return action in ("open", "back")
        needs = {"filter": self.FILTERS_BY, "copy": self.selected_id}
        return bool(needs.get(action, True)) and self.allows(action)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in keys.ACTIONS or self.can(action)

    def action_filter(self) -> None:
        self.filter.open()

    async def action_open(self) -> None:
        if self.typing:
            self.filter.keep()
        else:
            await self.open_selected()

    async def action_back(self) -> None:
        if self.filter.display:
            self.filter.close()
        else:
            await self.leave()

    def action_next_pane(self) -> None:
        self.focus_next("Table, Pane")

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.selected_id or "")
        self.app.report(f"Copied {self.selected_id}.")

    def action_theme(self) -> None:
        names = [theme.name for theme in THEMES]
        self.app.theme = names[(names.index(self.app.theme) + 1) % len(names)]

    async def action_help(self) -> None:
        await self.app.routes.help(None)

    def action_quit(self) -> None:
        self.app.exit()
