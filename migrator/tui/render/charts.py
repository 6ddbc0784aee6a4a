"""Draws charts that fit on one line."""

from collections.abc import Sequence

from textual.content import Content

from migrator.tui.render.text import FAINT

_BLOCKS = "▁▂▃▄▅▆▇█"


def sparkline(values: Sequence[float | None], highest: float, colour: str, bar_width: int = 1) -> Content:
    """Return a bar for each value, and a dot where there is none. Any value above zero is taller than zero."""
    bars = []
    for value in values:
        if value is None:
            bars.append(("·".ljust(bar_width), FAINT))
        else:
            level = max(1, round(value / highest * (len(_BLOCKS) - 1))) if value else 0
            bars.append((_BLOCKS[level] * bar_width, colour))
    return Content.assemble(*bars)
