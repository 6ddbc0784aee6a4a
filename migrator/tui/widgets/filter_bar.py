"""Defines the field that `/` opens to filter a list."""

from textual.widget import Widget
from textual.widgets import Input


class FilterBar(Input):
    """The filter bar is a one-line text field that stays hidden until it is opened."""

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False, max_length=200)
        self._set_shown(False)
        self._focused_before: Widget | None = None

    def open(self) -> None:
        self._set_shown(True)
        self._focused_before = self.screen.focused
        self.screen.set_focus(self)  # `focus()` acts later, and the next key could miss the field

    def keep(self) -> None:
        """Give the focus back to the list, and keep filtering by the text."""
        if self.screen.focused is self:
            self.screen.set_focus(self._focused_before)

    def close(self) -> None:
        self.keep()
        self._set_shown(False)
        self.call_later(self.clear)  # after any keys that are still queued for the field

    def _set_shown(self, shown: bool) -> None:
        self.can_focus = shown
        self.display = shown
