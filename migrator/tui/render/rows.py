"""Builds the rows of cells that a `TextGrid` draws."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from textual.content import Content

from migrator.tui.render.text import FAINT, MUTED, as_content, line

REST = 0
"""A cell with this width shares whatever space the cells of fixed width leave."""


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """A row is a set of cells side by side, each with a width in characters or `REST`."""

    cells: tuple[Content, ...]
    widths: tuple[int, ...]
    wrap: bool = True
    gap: int = 1

    def same_as(self, other: "Row") -> bool:
        """Return whether both rows look the same. `Content`'s own `==` ignores styles."""
        if self is other:
            return True
        shaped_alike = (self.widths, self.wrap, self.gap) == (other.widths, other.wrap, other.gap)
        return shaped_alike and all(map(Content.is_same, self.cells, other.cells))


def row(*cells: Content | str, widths: tuple[int, ...] = (), wrap: bool = True, gap: int = 1) -> Row:
    """Return a row in which the first cells have the given `widths`, and the others share the rest."""
    contents = tuple(map(as_content, cells))
    return Row(contents, widths + (REST,) * (len(cells) - len(widths)), wrap, gap)


BLANK = row("")


def spread(left: Content | str, right: Content | str) -> Row:
    """Return one line with `right` against the right edge. If space is short, `left` is cut."""
    right = as_content(right)
    return row(left, right, widths=(REST, max(right.cell_length, 1)), wrap=False)


def fact(label: str | Content, value: Content | str, *, width: int = 11, wrap: bool = True) -> Row:
    """Return a row with a label and its value.

    Every line of `value` is indented, so conversation text cannot pass for a label of the console's.
    """
    return row(as_content(label, MUTED), value, widths=(width,), wrap=wrap)


def facts(label: str, values: Iterable[Content | str], otherwise: str = "") -> Iterator[Row]:
    """Yield a row for each value, with the label on the first. With no values, show `otherwise` if given."""
    listed = list(values)
    if not listed and otherwise:
        listed = [line(otherwise, MUTED)]
    for value in listed:
        yield fact(label, value)
        label = ""


def heading(title: str, colour: str = MUTED) -> Row:
    """Return a title followed by a horizontal line to the right edge."""
    text = line(title, f"bold {colour}")
    return row(text, Content.styled("─" * 400, FAINT), widths=(text.cell_length,), wrap=False)


def section(title: str, rows: Iterable[Row], colour: str = MUTED) -> list[Row]:
    """Return `rows` under a heading, or nothing at all if there are no rows."""
    listed = list(rows)
    if not listed:
        return []
    return [BLANK, heading(title, colour), *listed]


def note(text: str, style: str = MUTED) -> Row:
    """Return a row of text that takes the whole width."""
    return row(line(text, style))
