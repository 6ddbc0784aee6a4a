"""Rows of cells, which a Sheet wraps to its width."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from textual.content import Content

from migrator.tui.render.text import FAINT, MUTED, line

REST = 0
"""The width of a cell that shares whatever the others leave."""


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    cells: tuple[Content, ...]
    widths: tuple[int, ...]
    wrap: bool = True
    gap: int = 1

    def same_as(self, other: "Row") -> bool:
        """Content's own `==` does not see styles."""
        if self is other:
            return True
        shaped_alike = (self.widths, self.wrap, self.gap) == (other.widths, other.wrap, other.gap)
        return shaped_alike and all(map(Content.is_same, self.cells, other.cells))


def row(*cells: Content | str, widths: tuple[int, ...] = (), wrap: bool = True, gap: int = 1) -> Row:
    """`widths` are those of the first cells. The others share the rest."""
    contents = tuple(line(cell) if isinstance(cell, str) else cell for cell in cells)
    return Row(contents, widths + (REST,) * (len(cells) - len(widths)), wrap, gap)


BLANK = row("")


def spread(left: Content | str, right: Content | str) -> Row:
    """One line, with `right` against the far edge. It is `left` that gives way."""
    right = line(right) if isinstance(right, str) else right
    return row(left, right, widths=(REST, max(right.cell_length, 1)), wrap=False)


def fact(label: str | Content, value: Content | str, *, width: int = 11, wrap: bool = True) -> Row:
    """Every line of `value` is indented, so that none can pass for a line of ours."""
    return row(line(label, MUTED) if isinstance(label, str) else label, value, widths=(width,), wrap=wrap)


def facts(label: str, values: Iterable[Content | str], otherwise: str = "") -> Iterator[Row]:
    """Several values under one label. With none, there is a row only if there is something to say `otherwise`."""
    listed = list(values) or ([line(otherwise, MUTED)] if otherwise else [])
    return (fact("" if number else label, value) for number, value in enumerate(listed))


def heading(title: str, tone: str = MUTED) -> Row:
    text = line(title, f"bold {tone}")
    return row(text, Content.styled("─" * 400, FAINT), widths=(text.cell_length,), wrap=False)


def section(title: str, rows: Iterable[Row], tone: str = MUTED) -> list[Row]:
    """Nothing at all if it has no rows."""
    return [BLANK, heading(title, tone), *listed] if (listed := list(rows)) else []


def note(text: str, tone: str = MUTED) -> Row:
    return row(line(text, tone))
