"""Lays text out in columns and under labels."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from rich.cells import cell_len

from migrator.text import printable

Advice = tuple[str, str]
"""A purpose, such as "To roll back", and what to type or do for it."""


def table(rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """Lays rows out in aligned columns. No cell is cut short, so that an id can always be copied."""
    cells = [[_one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        yield (indent + "  ".join(padded)).rstrip()


def _one_line(cell: object) -> str:
    return printable(str(cell)).replace("\n", "\\n").replace("\t", " ")


def advice_table(advice: Iterable[Advice]) -> Iterator[str]:
    """Lays out each purpose beside what to type for it."""
    return table((f"{purpose}:", action) for purpose, action in advice)


def labelled(label: str, text: str, width: int = 12) -> Iterator[str]:
    """Puts `label` in a margin of `width` columns, with `text` beside it.

    Every line of `text` is indented, so that no line of a conversation can pass for one of migrator's own.
    """
    for line in text.split("\n"):
        yield f"{label:<{width - 1}} {line}".rstrip()
        label = ""


def local_time(seconds: float) -> str:
    """Formats a Unix time in this machine's time zone."""
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")
