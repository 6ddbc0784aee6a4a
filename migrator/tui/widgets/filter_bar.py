"""The field that `/` opens."""

from textual.widget import Widget
from textual.widgets import Input


class FilterBar(Input):
    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False, max_length=200)
        self.display = self.can_focus = False
        self._came_from: Widget | None = None

    def open(self) -> None:
        self.display = self.can_focus = True
        self._came_from = self.screen.focused
        self.screen.set_focus(self)  # at once, where `focus()` would let the next key slip past

    def keep(self) -> None:
        """The text stays in force, and keys go to the list again."""
        if self.screen.focused is self:
            self.screen.set_focus(self._came_from)

    def close(self) -> None:
        self.keep()
        self.display = self.can_focus = False
        self.call_later(self.clear)  # behind any keys that are still on their way to it
