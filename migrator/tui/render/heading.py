"""Draws a table's column titles, and says which order a key or a click on them asks for."""

import re
from collections.abc import Sequence

from textual.content import Content

from migrator.tui.render.columns import Column, ColumnLayout
from migrator.tui.render.text import ACTIVE, MUTED
from migrator.views.sorting import SortOrder


class TableHeading:
    """The line of titles, with a mark on the column that the table is sorted by."""

    def __init__(self, columns: Sequence[Column], layout: ColumnLayout, order: SortOrder | None) -> None:
        self.order = order
        self._first_order = order
        self._titles = [column.title for column in columns]
        self._layout = layout

    def make_room_for_marks(self) -> None:
        """Widen the columns, so that sorting moves none of them."""
        self._layout.widen_to_fit([[Content(f"{title}▲") for title in self._titles]])

    def line(self, width: int) -> Content:
        return self._layout.line(list(map(self._cell, self._titles)), width)

    def _cell(self, title: str) -> Content:
        if self.order is None or self.order.by != title.lower():
            return Content.styled(title, MUTED)
        mark = "▼" if self.order.descending else "▲"
        return Content.styled(title + mark, f"bold {ACTIVE}")

    def next_order(self, width: int) -> SortOrder | None:
        """Return the order of the next column in sight or, after the last, the order that the table began with."""
        names = list(self._in_sight(width))
        if self.order and self.order.by in names:
            names = names[names.index(self.order.by) + 1 :]
        return SortOrder(names[0]) if names else self._first_order

    def reversed_order(self) -> SortOrder:
        order = self.order or SortOrder(self._titles[0].lower())
        return SortOrder(order.by, not order.descending)

    def order_at(self, x: int, width: int) -> SortOrder | None:
        """Return the order that a click asks for, or None if it missed the titles. A second click reverses it."""
        for name, cells in self._in_sight(width).items():
            if x in cells:
                return SortOrder(name, descending=self.order == SortOrder(name))
        return None

    def _in_sight(self, width: int) -> dict[str, range]:
        """Return the name of each column whose title shows, with the cells on and beside that title."""
        text = self.line(width).plain[:width]
        found = (re.search(rf"\b{re.escape(title)}\b", text) for title in self._titles)
        return {title[0].lower(): range(title.start() - 1, title.end() + 1) for title in found if title}
