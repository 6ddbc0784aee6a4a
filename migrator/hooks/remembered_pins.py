"""Remembers the pins that a hook has seen, to serve them when the store is unreachable."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from migrator.core.instructions import Instructions
from migrator.hooks.transactions import LoadedPin

_MOST_SESSIONS = 100_000


class RememberedPins:
    """The target's last known default, and the last known pins of the most recently active sessions."""

    def __init__(self) -> None:
        self.default: LoadedPin | None = None
        self._stored: tuple[Instructions, ...] = ()
        self._stored_digests: frozenset[str] = frozenset()
        self._lock = threading.Lock()
        self._by_session: OrderedDict[str, LoadedPin] = OrderedDict()
        self._instructions: dict[str, Instructions] = {}
        """One copy of each set of instructions, by digest, however many sessions have it."""

    def remember(self, session_id: str, pinned: LoadedPin) -> None:
        with self._lock:
            instructions = self._instructions.setdefault(pinned.pin.digest, pinned.instructions)
            self._by_session[session_id] = LoadedPin(pinned.pin, instructions)
            self._by_session.move_to_end(session_id)
            if len(self._by_session) > _MOST_SESSIONS:
                self._by_session.popitem(last=False)

    def remember_stored(self, instructions: Iterable[Instructions]) -> None:
        """Remembers what `known_to` returned, in place of what it returned before."""
        stored = tuple(instructions)
        with self._lock:
            self._stored = stored
            self._stored_digests = frozenset(self._instructions).union(one.digest for one in stored)

    @property
    def stored(self) -> tuple[Instructions, ...]:
        """Returns the store's instructions, as they were when they were last read."""
        return self._stored

    @property
    def has_seen_others(self) -> bool:
        """Whether a pin has named instructions that were not among those, so that they are out of date."""
        with self._lock:
            return not self._stored_digests.issuperset(self._instructions)

    def get(self, session_id: str) -> LoadedPin | None:
        return self._by_session.get(session_id)
