"""Defines the banner under the title bar."""

from collections.abc import Sequence

from textual.content import Content

from migrator.tui.render.banners import BannerLevel, BannerMessage
from migrator.tui.render.rows import REST, row
from migrator.tui.render.text import line
from migrator.tui.widgets.key_bar import KeyHint
from migrator.tui.widgets.text_grid import TextGrid


class Banner(TextGrid):
    """The banner says what is happening, whether it needs a person, and which key to press next."""

    def show_message(self, message: BannerMessage | None, hints: Sequence[KeyHint]) -> None:
        """Show a message with its keys, or hide the banner if there is no message."""
        self.display = message is not None
        if message is None:
            return
        for level in BannerLevel:
            self.set_class(level is message.level, f"-{level.name.lower()}")
        symbol, colour = message.level.value
        keys = Content("  ").join(_draw_as_button(hint, colour) for hint in hints)
        cells = (Content.styled(symbol, f"bold {colour}"), line(message.text), keys)
        self.show([row(*cells, widths=(1, REST, max(1, keys.cell_length)))])


def _draw_as_button(hint: KeyHint, colour: str) -> Content:
    return KeyHint("", f" {hint.key} ", hint.label).draw(f"reverse {colour}", "bold")
