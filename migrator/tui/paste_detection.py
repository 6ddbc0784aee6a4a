"""Tells a key press from pasted text, on terminals that do not mark a paste.

Most terminals mark a paste, and then it never reaches a key binding. `tmux paste-buffer` without -p, and some
serial consoles, send it as key presses. Those arrive closer together than anyone can type.
"""

import asyncio
import time
from collections import deque
from collections.abc import Container

_BURST_SECONDS = 0.01
_MEMORY_SECONDS = 5
_MIN_NEIGHBOURS = 2
"""A key counts as pasted if this many other characters arrive with it. One may be fast typing on a slow link."""


class PasteDetector:
    """Remembers when recent characters arrived, to tell whether one of them was part of a paste."""

    def __init__(self) -> None:
        self._arrivals: deque[tuple[float, str]] = deque(maxlen=10_000)

    def add(self, at: float, character: str) -> None:
        self._arrivals.append((at, character))

    async def was_pasted(self, characters: Container[str]) -> bool:
        """Return whether the latest press of any of `characters` came in a burst of other text.

        It waits a moment first, because that press may be the first character of the paste.
        """
        await asyncio.sleep(2 * _BURST_SECONDS)
        pressed_at = next((at for at, seen in reversed(self._arrivals) if seen in characters), None)
        if pressed_at is None or time.monotonic() - pressed_at > _MEMORY_SECONDS:
            return False
        burst = (seen for at, seen in self._arrivals if abs(at - pressed_at) < _BURST_SECONDS)
        return sum(seen not in characters for seen in burst) >= _MIN_NEIGHBOURS
