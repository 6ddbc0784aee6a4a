"""Keeps a replica's own copy of the sessions that it has served lately, to go on with when the store is down."""

from collections import OrderedDict

_MOST_BYTES = 8_000_000


class RememberedStates:
    """The encoded state of each session. Only the gateway's event loop changes it."""

    def __init__(self) -> None:
        self.unsaved: dict[str, str] = {}
        """The states that have changed since the store last took them."""
        self._saved: OrderedDict[str, str] = OrderedDict()
        self._size = 0

    def get(self, session_id: str) -> str:
        return self.unsaved.get(session_id) or self._saved.get(session_id, "")

    def get_unsaved(self, session_id: str) -> str:
        return self.unsaved.get(session_id, "")

    def remember_saved(self, session_id: str, state: str, *, includes: str = "") -> None:
        """Remembers a state that the store has. `includes` is the unsaved one that has been merged into it, if any."""
        if self.unsaved.get(session_id) == includes:
            del self.unsaved[session_id]
        self._size -= len(self._saved.pop(session_id, ""))
        if state:
            self._saved[session_id] = state
            self._size += len(state)
        while self._size > _MOST_BYTES:
            _, oldest = self._saved.popitem(last=False)
            self._size -= len(oldest)
