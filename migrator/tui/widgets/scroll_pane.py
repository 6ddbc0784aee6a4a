"""Defines the framed, scrolling pane that shows longer text."""

from collections.abc import Iterable
from itertools import dropwhile

from textual.containers import VerticalScroll

from migrator.tui import keys
from migrator.tui.render.rows import BLANK, Row, note
from migrator.tui.widgets.text_grid import TextGrid
from migrator.tui.widgets.titled import TitledWidget


class ScrollPane(VerticalScroll, TitledWidget, inherit_bindings=False):
    """A scroll pane is a `TextGrid` in a titled frame, which the scrolling keys move."""

    BINDINGS = keys.bind(*keys.SCROLLING)

    def __init__(self, title: str = "", *, id: str) -> None:  # noqa: A002 - Textual's name
        self._grid = TextGrid()
        super().__init__(self._grid, id=id, classes="framed")
        self.set_titles(title)
        self.shows_placeholder = True
        self._placeholder = ""

    def show(self, rows: Iterable[Row]) -> None:
        """Show `rows`, without any blank rows at the start."""
        listed = list(dropwhile(lambda row: row is BLANK, rows))
        self.shows_placeholder = not listed
        self._grid.show(listed or [note(self._placeholder)])

    def set_placeholder(self, text: str) -> None:
        """Set what the pane says while it has no rows."""
        self._placeholder = text
        if self.shows_placeholder:
            self.show(())

    def scroll_to_heading(self, title: str) -> None:
        self.scroll_to(y=self._grid.line_of(title), animate=False, immediate=True)

    def action_up(self) -> None:
        self.scroll_relative(y=-1, animate=False, immediate=True)

    def action_down(self) -> None:
        self.scroll_relative(y=1, animate=False, immediate=True)

    def action_page_up(self) -> None:
        self.scroll_relative(y=-self.size.height, animate=False, immediate=True)

    def action_page_down(self) -> None:
        self.scroll_relative(y=self.size.height, animate=False, immediate=True)

    def action_top(self) -> None:
        self.scroll_home(animate=False, immediate=True)

    def action_bottom(self) -> None:
        self.scroll_end(animate=False, immediate=True)
