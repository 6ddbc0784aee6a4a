"""The words that differ between two texts."""

import re
from difflib import SequenceMatcher

from textual.content import Content

from migrator.tui.render.text import BAD, GOOD, shortened

_TOKEN = re.compile(r"\w+\s*|\W\s*")
_LEAST_ALIKE = 0.35
"""Below this the texts have only stray words in common, and marking the rest would be noise."""


def word_diff(old: str, new: str) -> tuple[Content, Content]:
    """Changes are underlined as well as coloured."""
    (old, old_rest), (new, new_rest) = shortened(old), shortened(new)
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    matcher = SequenceMatcher(None, [t.strip() for t in before], [t.strip() for t in after])
    if matcher.ratio() < _LEAST_ALIKE:
        return Content(old) + old_rest, Content(new) + new_rest
    left, right = [], []
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        left.append(_run(before[old_start:old_end], None if kind == "equal" else BAD))
        right.append(_run(after[new_start:new_end], None if kind == "equal" else GOOD))
    return Content().join(left) + old_rest, Content().join(right) + new_rest


def _run(tokens: list[str], tone: str | None) -> Content:
    text = "".join(tokens)
    return Content(text).stylize(f"underline {tone}", 0, len(text.rstrip())) if tone else Content(text)
