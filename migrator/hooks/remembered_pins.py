"""The pins that a hook has seen, to serve when the store is unreachable."""

import threading
from collections import OrderedDict

from migrator.core.instructions import Instructions
from migrator.hooks.transactions import Pinned

_MOST_SESSIONS = 100_000


class RememberedPins:
    def __init__(self) -> None:
        self.default: Pinned | None = None
        self._lock = threading.Lock()
        self._by_session: OrderedDict[str, Pinned] = OrderedDict()
        self._instructions: dict[str, Instructions] = {}
        """One copy of each, however many sessions have it."""

    def remember(self, session_id: str, pinned: Pinned) -> None:
        with self._lock:
            instructions = self._instructions.setdefault(pinned.pin.digest, pinned.instructions)
            self._by_session[session_id] = Pinned(pinned.pin, instructions)
            self._by_session.move_to_end(session_id)
            if len(self._by_session) > _MOST_SESSIONS:
                self._by_session.popitem(last=False)

    def of(self, session_id: str) -> Pinned | None:
        return self._by_session.get(session_id)
