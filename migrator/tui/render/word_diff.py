"""Highlights the words that differ between two texts."""

from textual.content import Content

from migrator.text import word_changes
from migrator.tui.render.text import BAD, GOOD, shorten


def word_diff(old: str, new: str) -> tuple[Content, Content]:
    """Return both texts with their differing words coloured, and underlined for terminals without colour."""
    old, old_rest = shorten(old)
    new, new_rest = shorten(new)
    left, right = word_changes(old, new)
    return _mark_changes(left, BAD) + old_rest, _mark_changes(right, GOOD) + new_rest


def _mark_changes(pieces: list[tuple[str, bool]], colour: str) -> Content:
    marked = []
    for text, changed in pieces:
        content = Content(text)
        if changed:
            content = content.stylize(f"underline {colour}", 0, len(text.rstrip()))
        marked.append(content)
    return Content().join(marked)
