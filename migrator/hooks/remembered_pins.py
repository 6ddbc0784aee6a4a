"""Remembers the pins that a hook has seen, to serve them when the store is unreachable."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable

from migrator.core.instructions import Instructions
from migrator.core.ramps import Ramp, draw, drawn_pin
from migrator.hooks.transactions import LoadedPin
from migrator.store.tables.turns import TurnRecord

_MOST_SESSIONS = 100_000


class RememberedPins:
    """The target's last known default and lasting ramps, and the last known pins of the most recently active sessions."""

    def __init__(self) -> None:
        self.default: LoadedPin | None = None
        self.served_blind: OrderedDict[str, None] = OrderedDict()
        """The latest sessions that had a turn while neither the store nor this memory could say what their pin is."""
        self._lasting: tuple[list[Ramp], dict[str, Instructions]] = [], {}
        """The lasting ramps and their instructions. They are one value, since other threads read them."""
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

    def remember_ramps(self, in_force: Iterable[Ramp], load: Callable[[str], Instructions]) -> None:
        """Remembers the lasting ramps. Any other must take only new sessions, and memory cannot tell which those are."""
        ramps = [ramp for ramp in in_force if ramp.lasting]
        known, _ = self._lasting
        if ramps != known:
            self._lasting = ramps, {pin.digest: load(pin.digest) for ramp in ramps for pin in ramp.pins}

    def remember_served_blind(self, session_id: str) -> None:
        with self._lock:
            self.served_blind[session_id] = None
            if len(self.served_blind) > _MOST_SESSIONS:
                self.served_blind.popitem(last=False)

    def default_for(self, turn: TurnRecord) -> LoadedPin | None:
        """Returns what a lasting ramp gives a session with this turn's id and attributes, or else the default."""
        ramps, instructions = self._lasting
        if pin := drawn_pin(draw(ramps, turn.session_id, turn.attributes)):
            return LoadedPin(pin, instructions[pin.digest])
        return self.default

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
