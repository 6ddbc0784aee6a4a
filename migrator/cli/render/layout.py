"""Columns and labels."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from rich.cells import cell_len

from migrator.text import printable


def table(rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """Nothing is cut short, so that an id can always be copied."""
    cells = [[printable(str(cell)).replace("\n", "\\n").replace("\t", " ") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield (
            indent
            + "  ".join(
                cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
            )
        ).rstrip()


def labelled(label: str, text: str, width: int = 12) -> Iterator[str]:
    """Every line of `text` is indented, so that none can pass for a line of ours."""
    for number, line in enumerate(text.split("\n")):
        yield f"{'' if number else label:<{width - 1}} {line}".rstrip()


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")
