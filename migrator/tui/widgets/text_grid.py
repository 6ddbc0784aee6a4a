"""Defines the widget that draws rows of text in columns, which is most of what the console shows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Self

from textual.content import Content
from textual.css.styles import RulesMap
from textual.strip import Strip
from textual.style import Style
from textual.visual import RenderOptions, Visual

from migrator.tui.render.rows import REST, Row
from migrator.tui.widgets.titled import TitledWidget


def _column_widths(row: Row, total: int) -> list[int]:
    """Return the width of each cell, with the `REST` cells sharing what the others leave of `total`."""
    spare = total - sum(row.widths) - row.gap * (len(row.widths) - 1)
    share = max(1, spare // max(1, row.widths.count(REST)))
    return [width or share for width in row.widths]


def _truncate(cell: Content, width: int) -> Content:
    """Cut a cell to `width`, with an ellipsis unless it ends in a horizontal line."""
    return cell.truncate(width, ellipsis=not cell.plain.endswith("─"))


def _row_height(row: Row, rules: RulesMap, total: int) -> int:
    if not row.wrap:
        return 1
    cells = zip(row.cells, _column_widths(row, total), strict=True)
    return max(1, *(cell.get_height(rules, width) for cell, width in cells))


def _render_row(row: Row, total: int, style: Style, options: RenderOptions) -> Iterator[Strip]:
    """Render each cell at its own width, and yield the lines of the cells side by side."""
    widths = _column_widths(row, total)
    background = style.rich_style
    columns = []
    for cell, width in zip(row.cells, widths, strict=True):
        fitted = cell if row.wrap else _truncate(cell, width)
        columns.append(fitted.render_strips(width, None, style, options))
    for y in range(max(1, *map(len, columns))):
        parts = []
        for column, width in zip(columns, widths, strict=True):
            strip = column[y] if y < len(column) else Strip([], 0)
            parts.append(strip.adjust_cell_length(width + row.gap, background))
        yield Strip.join(parts).adjust_cell_length(total, background)


class _RowsVisual(Visual):
    """Draws a list of rows for Textual, and remembers their height at each width."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self._heights: dict[int, int] = {}

    def render_strips(
        self, width: int, height: int | None, style: Style, options: RenderOptions
    ) -> list[Strip]:
        options = replace(options, selection=None)
        strips: list[Strip] = []
        for row in self.rows:
            strips += _render_row(row, width, style, options)
        return strips[:height]

    def get_optimal_width(self, rules: RulesMap, container_width: int) -> int:
        return container_width

    def get_height(self, rules: RulesMap, width: int) -> int:
        if width not in self._heights:
            self._heights[width] = sum(_row_height(row, rules, width) for row in self.rows)
        return self._heights[width]


class TextGrid(TitledWidget):
    """A text grid shows rows of cells, and wraps each cell within its column. It does not scroll."""

    _drawn = _RowsVisual([])

    @classmethod
    def framed(cls, title: str) -> Self:
        """Return a grid with a titled border. Its id is the title in lower case."""
        grid = cls(id=title.lower(), classes="framed")
        grid.set_titles(title)
        return grid

    def show(self, rows: Iterable[Row]) -> None:
        """Show `rows`. Screens call this after every read, so it repaints only if they have changed."""
        before = self._drawn
        after = _RowsVisual(list(rows))
        if len(before.rows) == len(after.rows) and all(map(Row.same_as, before.rows, after.rows)):
            return
        self._drawn = after
        self.refresh(layout=self._needs_layout(before, after))

    def _needs_layout(self, before: _RowsVisual, after: _RowsVisual) -> bool:
        """Return whether the change of rows may change the widget's height."""
        if self.styles.height is not None and not self.styles.height.is_auto:
            return False
        width = self.size.width
        return not width or before.get_height({}, width) != after.get_height({}, width)

    def line_of(self, text: str) -> int:
        """Return the line number of the first row whose first cell is `text`."""
        above = takewhile(lambda row: row.cells[0].plain != text, self._drawn.rows)
        return _RowsVisual(list(above)).get_height({}, self.size.width)

    def render(self) -> Visual:
        return self._drawn
