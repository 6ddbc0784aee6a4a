"""Rows of text in columns that wrap: most of what the console shows."""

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
from migrator.tui.widgets.titled import Framed


def _widths(row: Row, total: int) -> list[int]:
    spare = total - sum(row.widths) - row.gap * (len(row.widths) - 1)
    share = max(1, spare // max(1, row.widths.count(REST)))
    return [width or share for width in row.widths]


def _cut(cell: Content, width: int) -> Content:
    """A rule that runs off the edge has lost nothing, so it gets no ellipsis."""
    return cell.truncate(width, ellipsis=not cell.plain.endswith("─"))


class _Rows(Visual):
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self._heights: dict[int, int] = {}

    def render_strips(
        self, width: int, height: int | None, style: Style, options: RenderOptions
    ) -> list[Strip]:
        options = replace(options, selection=None)
        return [strip for row in self.rows for strip in self._strips(row, width, style, options)][:height]

    def _strips(self, row: Row, total: int, style: Style, options: RenderOptions) -> Iterator[Strip]:
        widths, ground = _widths(row, total), style.rich_style
        columns = [
            (cell if row.wrap else _cut(cell, width)).render_strips(width, None, style, options)
            for cell, width in zip(row.cells, widths, strict=True)
        ]
        for y in range(max(1, *map(len, columns))):
            parts = (
                (column[y] if y < len(column) else Strip([], 0)).adjust_cell_length(width + row.gap, ground)
                for column, width in zip(columns, widths, strict=True)
            )
            yield Strip.join(parts).adjust_cell_length(total, ground)

    def get_optimal_width(self, rules: RulesMap, container_width: int) -> int:
        return container_width

    def get_height(self, rules: RulesMap, width: int) -> int:
        def height(row: Row) -> int:
            cells = zip(row.cells, _widths(row, width), strict=True)
            return max(1, *(cell.get_height(rules, share) for cell, share in cells)) if row.wrap else 1

        if width not in self._heights:
            self._heights[width] = sum(map(height, self.rows))
        return self._heights[width]


class Sheet(Framed):
    _drawn = _Rows([])

    @classmethod
    def framed(cls, title: str) -> Self:
        sheet = cls(id=title.lower(), classes="framed")
        sheet.entitle(title)
        return sheet

    def show(self, rows: Iterable[Row]) -> None:
        """Screens redraw on every reading, so this does nothing unless something has changed."""
        before, after = self._drawn, _Rows(list(rows))
        if len(before.rows) == len(after.rows) and all(map(Row.same_as, before.rows, after.rows)):
            return
        self._drawn, width = after, self.size.width
        fitted = self.styles.height is None or self.styles.height.is_auto
        self.refresh(
            layout=fitted and (not width or before.get_height({}, width) != after.get_height({}, width))
        )

    def line_of(self, text: str) -> int:
        """Where the first row that begins with `text` is drawn."""
        above = takewhile(lambda row: row.cells[0].plain != text, self._drawn.rows)
        return _Rows(list(above)).get_height({}, self.size.width)

    def render(self) -> Visual:
        return self._drawn
