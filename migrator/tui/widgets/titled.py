"""Defines the base of the widgets that have a title on their border."""

from textual.content import Content
from textual.widget import Widget


class TitledWidget(Widget):
    """A titled widget can be given the same border titles again and again at no cost."""

    _titles = (Content(), Content())

    def set_titles(self, title: Content | str, subtitle: Content | None = None) -> None:
        """Set the border's title and subtitle if they have changed, since setting one repaints the widget."""
        if isinstance(title, str):
            title = Content(title)
        titles = (title, subtitle or Content())
        if not all(map(Content.is_same, titles, self._titles)):
            self._titles = titles
            self.border_title, self.border_subtitle = titles
