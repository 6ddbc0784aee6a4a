"""How the columns of a table share its width."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textual.content import Content

from migrator.tui.render.text import MUTED

ID_WIDTH = 17
"""Sixteen characters of an id, and the ellipsis."""
_GAP = 2


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    most: int = 40
    """It is as wide as the widest cell seen so far, up to this. The last column takes what is left."""
    least: int = 0
    right: bool = False
    needs: int = 0
    """In a narrower table it is left out."""


class Columns:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._widths = [max(len(column.title), column.least) for column in columns]

    def fit(self, rows: Iterable[Sequence[Content]]) -> bool:
        """Columns only ever widen, so they stay still while one scrolls. True if any did."""
        before = self._widths
        for cells in rows:
            self._widths = [
                max(width, min(cell.cell_length, column.most))
                for column, width, cell in zip(self._columns, self._widths, cells, strict=True)
            ]
        return self._widths != before

    def titles(self, total: int) -> Content:
        return self.line([Content.styled(column.title, MUTED) for column in self._columns], total)

    def line(self, cells: Sequence[Content], total: int) -> Content:
        parts = []
        for column, width, cell in zip(self._columns, self._widths, cells, strict=True):
            if column is self._columns[-1] and not column.right:
                parts.append(cell if total >= column.needs else Content())
            elif total >= column.needs:
                width = min(width, max(ID_WIDTH, total * 3 // 10))
                parts.append(
                    cell.right(width) if column.right else cell.truncate(width, ellipsis=True, pad=True)
                )
        return Content(" " * _GAP).join(parts)
