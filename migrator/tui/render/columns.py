"""Shares a table's width among its columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textual.content import Content

from migrator.tui.render.text import MUTED

ID_WIDTH = 17
"""Room for sixteen characters of an id and an ellipsis."""
_GAP = 2


@dataclass(frozen=True, slots=True)
class Column:
    """A column of a table has a title and limits on its width."""

    title: str
    max_width: int = 40
    """The column is as wide as its widest cell so far, up to this. The last column takes what is left."""
    min_width: int = 0
    align_right: bool = False
    hide_below: int = 0
    """The column is left out of a table that is narrower than this."""


class ColumnLayout:
    """Keeps the current width of each column of a table, and lays cells out to match."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._widths = [max(len(column.title), column.min_width) for column in columns]

    def widen_to_fit(self, rows: Iterable[Sequence[Content]]) -> bool:
        """Widen the columns to fit `rows`, and return whether any grew.

        Columns never shrink, so they stay still while the table scrolls.
        """
        before = self._widths
        for cells in rows:
            self._widths = [
                max(width, min(cell.cell_length, column.max_width))
                for column, width, cell in zip(self._columns, self._widths, cells, strict=True)
            ]
        return self._widths != before

    def titles(self, total: int) -> Content:
        return self.line([Content.styled(column.title, MUTED) for column in self._columns], total)

    def _widest_allowed(self, total: int) -> int:
        """Return the width at which cells are cut. If every column fits, none is cut."""
        pairs = zip(self._columns, self._widths, strict=True)
        shown = [width for column, width in pairs if total >= column.hide_below]
        if sum(shown) + _GAP * (len(shown) - 1) <= total:
            return total
        return max(ID_WIDTH, total * 3 // 10)

    def line(self, cells: Sequence[Content], total: int) -> Content:
        """Lay out one row's cells for a table that is `total` characters wide."""
        widest = self._widest_allowed(total)
        parts = []
        for column, width, cell in zip(self._columns, self._widths, cells, strict=True):
            takes_the_rest = column is self._columns[-1] and not column.align_right
            if total < column.hide_below:
                continue
            if takes_the_rest:
                parts.append(cell)
            elif column.align_right:
                parts.append(cell.right(min(width, widest)))
            else:
                parts.append(cell.truncate(min(width, widest), ellipsis=True, pad=True))
        return Content(" " * _GAP).join(parts)
