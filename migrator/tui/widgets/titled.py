"""Titles on a border."""

from textual.content import Content
from textual.widget import Widget


class Framed(Widget):
    _titles = (Content(), Content())

    def entitle(self, title: Content | str, subtitle: Content | None = None) -> None:
        """Setting a title repaints the whole widget, so this does it only for a new one."""
        titles = Content(title) if isinstance(title, str) else title, subtitle or Content()
        if not all(map(Content.is_same, titles, self._titles)):
            self.border_title, self.border_subtitle = self._titles = titles
