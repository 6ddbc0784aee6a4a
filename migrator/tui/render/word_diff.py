"""The words that differ between two texts."""

from textual.content import Content

from migrator.text import word_changes
from migrator.tui.render.text import BAD, GOOD, shortened


def word_diff(old: str, new: str) -> tuple[Content, Content]:
    """Changes are underlined as well as coloured."""
    (old, old_rest), (new, new_rest) = shortened(old), shortened(new)
    left, right = word_changes(old, new)
    return _marked(left, BAD) + old_rest, _marked(right, GOOD) + new_rest


def _marked(runs: list[tuple[str, bool]], tone: str) -> Content:
    return Content().join(
        Content(text).stylize(f"underline {tone}", 0, len(text.rstrip())) if changed else Content(text)
        for text, changed in runs
    )
