"""A framed Sheet that scrolls."""

from collections.abc import Iterable
from itertools import dropwhile

from textual.containers import VerticalScroll

from migrator.tui import keys
from migrator.tui.render.rows import BLANK, Row
from migrator.tui.widgets.text_grid import Sheet
from migrator.tui.widgets.titled import Framed


class Pane(VerticalScroll, Framed, inherit_bindings=False):
    BINDINGS = keys.bind(*keys.SCROLLING)

    def __init__(self, title: str = "", *, id: str) -> None:  # noqa: A002 - Textual's name
        self._sheet = Sheet()
        super().__init__(self._sheet, id=id, classes="framed")
        self.entitle(title)

    def show(self, rows: Iterable[Row]) -> None:
        self._sheet.show(dropwhile(lambda row: row is BLANK, rows))

    def scroll_to_heading(self, title: str) -> None:
        self.scroll_to(y=self._sheet.line_of(title), animate=False, immediate=True)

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
