"""Defines the bottom line of the screen, which lists the keys that work now."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.widget import Widget

from migrator.tui.render.text import ACTIVE, BAD, MUTED

_GAP = 2
_NEVER_DROPPED = ("back", "help", "quit", "rollback")
"""These actions come last, in this order, and stay however narrow the bar is."""


@dataclass(frozen=True, slots=True)
class KeyHint:
    """A key hint is a key and its label as shown on screen, such as `p pause`."""

    action: str
    key: str
    label: str

    def draw(self, key_style: str = ACTIVE, label_style: str = MUTED) -> Content:
        if self.action == "rollback":
            return Content.styled(f" {self.key} {self.label} ", f"bold reverse {BAD}")
        return Content.assemble((self.key, f"bold {key_style}"), " ", (self.label, label_style))


class KeyBar(Widget):
    """The key bar is a line of clickable key hints. The rollback key is always in its right corner."""

    _hints: Sequence[KeyHint] = ()

    def show(self, hints: Sequence[KeyHint]) -> None:
        """Show `hints`. Put the most useful first, because the last are dropped when the line is too short."""
        if hints != self._hints:
            self._hints = hints
            self.refresh()

    def _hints_that_fit(self) -> list[KeyHint]:
        optional = [hint for hint in self._hints if hint.action not in _NEVER_DROPPED]
        kept = [hint for hint in self._hints if hint.action in _NEVER_DROPPED]
        kept.sort(key=lambda hint: _NEVER_DROPPED.index(hint.action))
        while optional and _total_width(optional + kept) > self.size.width:
            optional.pop()
        return optional + kept

    def _place_hints(self) -> list[tuple[int, KeyHint]]:
        """Return each hint that fits, with the column where it starts."""
        placed = []
        x = 0
        for hint in self._hints_that_fit():
            width = hint.draw().cell_length
            if hint.action == "rollback":
                x = max(x, self.size.width - width)
            placed.append((x, hint))
            x += width + _GAP
        return placed

    def render(self) -> Content:
        drawn = Content()
        for x, hint in self._place_hints():
            drawn = drawn.pad_right(x - drawn.cell_length) + hint.draw()
        return drawn

    async def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        for x, hint in self._place_hints():
            if at and x <= at.x < x + hint.draw().cell_length:
                self.app.call_later(self.app.run_action, hint.action, self.screen)


def _total_width(hints: Sequence[KeyHint]) -> int:
    return sum(hint.draw().cell_length + _GAP for hint in hints) - _GAP
