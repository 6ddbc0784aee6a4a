"""Tells a key from pasted text where the terminal does not.

Most terminals mark a paste, and then it never reaches a binding. `tmux paste-buffer` without -p, and some
serial consoles, send it as keys. Those arrive closer together than anyone can type.
"""

import asyncio
import time
from collections import deque
from collections.abc import Container

_TOGETHER_SECONDS = 0.01
_MEMORY_SECONDS = 5
_COMPANY = 2
"""So many other characters make a paste. One may be a fast hand on a slow link."""


class RecentCharacters:
    def __init__(self) -> None:
        self._seen: deque[tuple[float, str]] = deque(maxlen=10_000)

    def add(self, at: float, character: str) -> None:
        self._seen.append((at, character))

    async def pasted(self, characters: Container[str]) -> bool:
        """Whether the latest of `characters` came amid text. It waits a moment, as the text may begin with it."""
        await asyncio.sleep(2 * _TOGETHER_SECONDS)
        when = next((at for at, seen in reversed(self._seen) if seen in characters), None)
        if when is None or time.monotonic() - when > _MEMORY_SECONDS:
            return False
        near = (seen for at, seen in self._seen if abs(at - when) < _TOGETHER_SECONDS)
        return sum(seen not in characters for seen in near) >= _COMPANY
