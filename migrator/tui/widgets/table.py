"""A table that holds the keys of all its rows, and the rows of only those near the screen."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual

from migrator.tui import keys
from migrator.tui.render.columns import Column, Columns
from migrator.tui.render.text import ACTIVE, MUTED, line
from migrator.tui.widgets.titled import Framed

K = TypeVar("K")
R = TypeVar("R")


class Table(ScrollView, Framed, Generic[K, R], can_focus=True, inherit_bindings=False):
    """The cursor belongs to a key and not to a line, so no refresh can slide another row under it."""

    BINDINGS = keys.bind(*keys.SCROLLING)
    COMPONENT_CLASSES = {"table--cursor"}

    class Moved(Message):
        """Another row is under the cursor."""

    class Scrolled(Message):
        """Rows are on screen, or nearly, that the table does not have. See `wanted`."""

    class Opened(Message):
        """A row was double-clicked."""

    def __init__(
        self,
        title: str,
        columns: Sequence[Column],
        cells: Callable[[R], Sequence[Content]],
        *,
        id: str,  # noqa: A002 - Textual's name
    ) -> None:
        super().__init__(id=id, classes="framed")
        self.entitle(title)
        self.keys: Sequence[K] = ()
        self.cursor = 0
        self._empty = ""
        self._columns = Columns(columns)
        self._cells_of = cells
        self._rows: Mapping[K, R] = {}
        self._cells: dict[K, Sequence[Content]] = {}
        self._strips: dict[K, Strip] = {}

    @property
    def key(self) -> K | None:
        return self.keys[self.cursor] if self.keys else None

    @property
    def selected(self) -> R | None:
        return self._rows.get(self.keys[self.cursor]) if self.keys else None

    @property
    def wanted(self) -> Sequence[K]:
        """The keys on screen and a page to either side, and the cursor's wherever the wheel has left it."""
        return [*self._near(self._page), *self.keys[self.cursor : self.cursor + 1]]

    @property
    def _page(self) -> int:
        return max(1, self.size.height - 1)

    def _near(self, margin: int) -> Sequence[K]:
        top = self.scroll_offset.y
        return self.keys[max(0, top - margin) : top + self._page + margin]

    def list_keys(self, listed: Sequence[K], empty: str = "") -> None:
        """`empty` is what to say if there are none."""
        if listed == self.keys and empty == self._empty:
            return
        was, height = self.key, self.cursor - self.scroll_offset.y
        self.keys, self._empty = listed, empty
        self.cursor = listed.index(was) if was in listed else max(0, min(self.cursor, len(listed) - 1))
        self.virtual_size = Size(0, len(listed) + 1)
        self.scroll_to(y=self.cursor - height, animate=False, force=True)
        self.refresh()
        self._ask_for_rows()
        if self.key != was:
            self.post_message(self.Moved())

    def fill(self, rows: Mapping[K, R]) -> None:
        was, self._rows = self.selected, rows
        drawn, self._cells = self._cells, {key: self._cells_of(row) for key, row in rows.items()}
        if self._columns.fit(self._cells.values()):
            self._repaint()
        for key in [*self._strips]:
            if key not in rows or not all(map(Content.is_same, drawn[key], self._cells[key])):
                del self._strips[key]
        if any(key not in self._strips for key in self._near(0)) or was != self.selected:
            self.refresh()
        if was is None and self.selected is not None:
            self.post_message(self.Moved())

    def show(self, rows: Mapping[K, R], empty: str = "") -> None:
        """For a list that is short enough to be given whole."""
        self.list_keys(list(rows), empty)
        self.fill(rows)

    def move_to(self, index: int) -> None:
        was, self.cursor = self.cursor, max(0, min(index, len(self.keys) - 1))
        top = min(self.cursor, max(self.scroll_offset.y, self.cursor - self._page + 1))
        self.scroll_to(y=top, animate=False, force=True)
        if self.cursor != was:
            self.refresh(*(Region(0, y - top + 1, self.size.width, 1) for y in (was, self.cursor)))
            self.post_message(self.Moved())

    def _ask_for_rows(self) -> None:
        if any(key not in self._rows for key in self._near(self._page // 2)):
            self.post_message(self.Scrolled())

    def _repaint(self) -> None:
        self._strips.clear()
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, self.scroll_offset.y + y - 1
        if y == 0:
            return self._strip(Content("  ") + self._columns.titles(width - 2) if self.keys else Content())
        if index >= len(self.keys):
            return self._strip(Content("  ") + line(self._empty if y == 1 else "", MUTED))
        if (cells := self._cells.get(key := self.keys[index])) is None:
            return self._strip(Content.styled("  …", MUTED))
        if index == self.cursor:
            marked = Content.styled("› ", f"bold {ACTIVE}") + self._columns.line(cells, width - 2)
            return self._strip(marked, self.get_visual_style("table--cursor"))
        if key not in self._strips or self._strips[key].cell_length != width:
            self._strips[key] = self._strip(Content("  ") + self._columns.line(cells, width - 2))
        return self._strips[key]

    def _strip(self, content: Content, style: Style | None = None) -> Strip:
        width = self.scrollable_content_region.width
        padded = content.truncate(width, ellipsis=True, pad=True)
        strips = Visual.to_strips(self, padded, width, 1, style or self.visual_style, apply_selection=False)
        return strips[0] if strips else Strip.blank(width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._ask_for_rows()

    def on_resize(self) -> None:
        self.move_to(self.cursor)
        self._ask_for_rows()

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and 0 < at.y <= len(self.keys) - self.scroll_offset.y:
            self.move_to(self.scroll_offset.y + at.y - 1)
            if event.chain == 2:
                self.post_message(self.Opened())

    def action_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - self._page)

    def action_page_down(self) -> None:
        self.move_to(self.cursor + self._page)

    def action_top(self) -> None:
        self.move_to(0)

    def action_bottom(self) -> None:
        self.move_to(len(self.keys))
