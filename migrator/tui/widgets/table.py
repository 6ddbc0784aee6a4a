"""Defines a table that stays fast with any number of rows, because it loads only those near the screen."""

from collections.abc import Callable, Mapping, Sequence
from textwrap import wrap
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
from migrator.tui.render.columns import Column, ColumnLayout
from migrator.tui.render.heading import TableHeading
from migrator.tui.render.text import ACTIVE, MUTED, line
from migrator.tui.widgets.titled import TitledWidget
from migrator.views.sorting import SortOrder

K = TypeVar("K")
R = TypeVar("R")

_MARGIN = 2
"""The width of the cursor's mark, before the first column."""


def _in_earlier_order(listed: Sequence[K], earlier: Sequence[K]) -> list[K]:
    """Return `listed` with each new key in its place, and the others in the order that they had before."""
    staying = set(listed).intersection(earlier)
    in_order = (key for key in earlier if key in staying)
    return [next(in_order) if key in staying else key for key in listed]


class Table(ScrollView, TitledWidget, Generic[K, R], can_focus=True, inherit_bindings=False):
    """A table has the keys of all its rows, but the data of only those on or near the screen.

    Its screen calls `set_keys`, and then `set_rows` with the rows for `wanted_keys`. The cursor follows
    a key rather than a line, so a refresh cannot slide another row under it.
    """

    BINDINGS = keys.bind(*keys.SCROLLING)
    COMPONENT_CLASSES = {"table--cursor"}

    class Moved(Message):
        """Posted when a different row comes under the cursor."""

    class Scrolled(Message):
        """Posted when the table lacks rows that are on or near the screen. `wanted_keys` says which to read."""

    class Opened(Message):
        """Posted when a row is double-clicked."""

    class Sorted(Message):
        """Posted when `order` changes. The screen then reads the keys from the store in that order."""

    def __init__(
        self,
        title: str,
        columns: Sequence[Column],
        cells: Callable[[R], Sequence[Content]],
        *,
        id: str,  # noqa: A002 - Textual's name
        sortable: bool = False,
        order: SortOrder | None = None,
    ) -> None:
        super().__init__(id=id, classes="framed")
        self.set_titles(title)
        self.keys: Sequence[K] = ()
        self.cursor = 0
        self._sortable = sortable
        self._empty_text = ""
        self._columns = ColumnLayout(columns)
        self._heading = TableHeading(columns, self._columns, order)
        if sortable:
            self._heading.make_room_for_marks()
        self._cells_of = cells
        self._rows: Mapping[K, R] = {}
        self._cells: dict[K, Sequence[Content]] = {}
        self._strips: dict[K, Strip] = {}

    @property
    def selected_key(self) -> K | None:
        if not self.keys:
            return None
        return self.keys[self.cursor]

    @property
    def selected(self) -> R | None:
        """Return the row under the cursor, or None if there is none or it has not been read yet."""
        if not self.keys:
            return None
        return self._rows.get(self.keys[self.cursor])

    @property
    def wanted_keys(self) -> Sequence[K]:
        """Return the keys whose rows the table needs: those on screen, and a page above and below.

        The cursor's key is always among them, since the mouse wheel can scroll it out of sight.
        """
        return [*self._keys_near_screen(self._page_size), *self.keys[self.cursor : self.cursor + 1]]

    @property
    def _page_size(self) -> int:
        return max(1, self.size.height - 1)

    def _keys_near_screen(self, margin: int) -> Sequence[K]:
        top = self.scroll_offset.y
        return self.keys[max(0, top - margin) : top + self._page_size + margin]

    def set_keys(self, listed: Sequence[K], empty_text: str = "", *, keep_order: bool = False) -> None:
        """Set which rows the table has, in order. `empty_text` is shown if there are none.

        With `keep_order`, the rows that it has already stay in their order, so a refresh does not sort under the cursor.
        """
        if keep_order and listed != self.keys:
            listed = _in_earlier_order(listed, self.keys)
        if listed == self.keys and empty_text == self._empty_text:
            return
        earlier_key = self.selected_key
        cursor_line = self.cursor - self.scroll_offset.y
        self.keys = listed
        self._empty_text = empty_text
        if earlier_key in listed:
            self.cursor = listed.index(earlier_key)
        else:
            self.cursor = self._clamp_index(self.cursor)
        self.virtual_size = Size(0, len(listed) + 1)
        self.scroll_to(y=self.cursor - cursor_line, animate=False, force=True)
        self.refresh()
        self._ask_for_rows()
        if self.selected_key != earlier_key:
            self.post_message(self.Moved())

    def set_rows(self, rows: Mapping[K, R]) -> None:
        """Replace the rows' data, and repaint only if something on screen has changed."""
        earlier_row = self.selected
        earlier_cells = self._cells
        self._rows = rows
        self._cells = {key: self._cells_of(row) for key, row in rows.items()}
        if self._columns.widen_to_fit(self._cells.values()):
            self._repaint()
        for key in list(self._strips):
            if key not in rows or not all(map(Content.is_same, earlier_cells[key], self._cells[key])):
                del self._strips[key]
        if any(key not in self._strips for key in self._keys_near_screen(0)) or earlier_row != self.selected:
            self.refresh()
        if earlier_row is None and self.selected is not None:
            self.post_message(self.Moved())

    def show(self, rows: Mapping[K, R], empty_text: str = "") -> None:
        """Set the keys and the rows at once, for a list that is short enough to be given whole."""
        self.set_keys(list(rows), empty_text)
        self.set_rows(rows)

    def move_to(self, index: int) -> None:
        """Move the cursor, and scroll as little as is needed to keep it in sight."""
        earlier = self.cursor
        self.cursor = self._clamp_index(index)
        top = min(self.cursor, max(self.scroll_offset.y, self.cursor - self._page_size + 1))
        self.scroll_to(y=top, animate=False, force=True)
        if self.cursor != earlier:
            self.refresh(*(Region(0, y - top + 1, self.size.width, 1) for y in (earlier, self.cursor)))
            self.post_message(self.Moved())

    @property
    def order(self) -> SortOrder | None:
        """Return the column that the rows are sorted by, or None for the order in which they come."""
        return self._heading.order

    def sort_by_next_column(self) -> None:
        self._sort(self._heading.next_order(self._line_width))

    def reverse_order(self) -> None:
        self._sort(self._heading.reversed_order())

    def _sort(self, order: SortOrder | None) -> None:
        self._heading.order = order
        self.refresh()
        self.post_message(self.Sorted())

    @property
    def _line_width(self) -> int:
        return self.scrollable_content_region.width - _MARGIN

    def _clamp_index(self, index: int) -> int:
        return max(0, min(index, len(self.keys) - 1))

    def _ask_for_rows(self) -> None:
        if any(key not in self._rows for key in self._keys_near_screen(self._page_size // 2)):
            self.post_message(self.Scrolled())

    def _repaint(self) -> None:
        self._strips.clear()
        self.refresh()

    def render_line(self, y: int) -> Strip:
        """Draw one line of the widget. Line 0 has the column titles."""
        width = self.scrollable_content_region.width
        if not self.keys:  # placed as the text of any other pane is
            lines = wrap(self._empty_text, max(1, width - _MARGIN))
            return self._to_strip(Content(" ") + line(lines[y] if y < len(lines) else "", MUTED))
        if y == 0:
            return self._to_strip(Content("  ") + self._heading.line(self._line_width))
        index = self.scroll_offset.y + y - 1
        if index >= len(self.keys):
            return self._to_strip(Content())
        key = self.keys[index]
        cells = self._cells.get(key)
        if cells is None:
            return self._to_strip(Content.styled("  …", MUTED))
        if index == self.cursor:
            marked = Content.styled("› ", f"bold {ACTIVE}") + self._columns.line(cells, width - 2)
            return self._to_strip(marked, self.get_visual_style("table--cursor"))
        if key not in self._strips or self._strips[key].cell_length != width:
            self._strips[key] = self._to_strip(Content("  ") + self._columns.line(cells, width - 2))
        return self._strips[key]

    def _to_strip(self, content: Content, style: Style | None = None) -> Strip:
        width = self.scrollable_content_region.width
        padded = content.truncate(width, ellipsis=True, pad=True)
        strips = Visual.to_strips(self, padded, width, 1, style or self.visual_style, apply_selection=False)
        return strips[0] if strips else Strip.blank(width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.vertical_scrollbar.position = new_value  # Textual skips this while the bar has yet to appear
        self._ask_for_rows()

    def on_resize(self) -> None:
        self.move_to(self.cursor)
        self._ask_for_rows()

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at and at.y == 0 and self._sortable:
            if order := self._heading.order_at(at.x - _MARGIN, self._line_width):
                self._sort(order)
        elif at and 0 < at.y <= len(self.keys) - self.scroll_offset.y:
            self.move_to(self.scroll_offset.y + at.y - 1)
            if event.chain == 2:
                self.post_message(self.Opened())

    def action_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - self._page_size)

    def action_page_down(self) -> None:
        self.move_to(self.cursor + self._page_size)

    def action_top(self) -> None:
        self.move_to(0)

    def action_bottom(self) -> None:
        self.move_to(len(self.keys))
