"""Finds a kind of wording in conversation text, quickly."""

import re
from collections.abc import Sequence


class Cue:
    """A pattern to look for. It never matches across lines.

    A search tries the pattern at every character, which costs more than the rest of a summary. So where `needs` is
    given, only a text with one of those lower-case strings is searched. Every match must contain one.
    """

    def __init__(self, pattern: str, *, needs: Sequence[str] = ()) -> None:
        self._pattern = re.compile(pattern)
        self._ascii_pattern = re.compile(pattern, re.ASCII)
        self._needs = needs

    def is_in(self, text: str) -> bool:
        return self._may_be_in(text) and self._matches(text)

    def among(self, texts: Sequence[str]) -> list[str]:
        """Return those of the texts that have the cue."""
        if not self._may_be_in("\n".join(texts)):
            return []
        return list(filter(self._matches, texts))

    def _matches(self, text: str) -> bool:
        # On ASCII text both find the same, and one is spared Unicode's tables.
        pattern = self._ascii_pattern if text.isascii() else self._pattern
        return bool(pattern.search(text))

    def _may_be_in(self, text: str) -> bool:
        return not self._needs or any(map(text.casefold().__contains__, self._needs))
