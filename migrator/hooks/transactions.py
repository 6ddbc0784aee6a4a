"""Defines the transactions in which the hook begins, renews and ends turns.

Each may be repeated without harm. Each handles many turns in a fixed number of round trips, so a distant store is
slow but never falls behind.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.sessions import Pin
from migrator.core.turn_reports import TurnNotes
from migrator.hooks.first_pins import FirstPin, RampKnowledge, choose_first_pins, pin_late, store_first_pins
from migrator.hooks.metadata import SessionMetadata, store_attributes, store_signals
from migrator.hooks.signals import SignalValue
from migrator.store import Tx
from migrator.store.tables.transcripts import Chunk
from migrator.store.tables.turns import TurnRecord


@dataclass(frozen=True, slots=True)
class LoadedPin:
    """A pin, together with the instructions that it points to."""

    pin: Pin
    instructions: Instructions
    """The turns of one transaction share this object, so it must not be edited."""


@dataclass(frozen=True, slots=True)
class BegunTurn:
    """A turn that has begun, with the pin that serves it."""

    turn: TurnRecord
    pinned: LoadedPin | None
    """None if the session has no pin and its target has no default."""


@dataclass(frozen=True, slots=True)
class TurnOutcome:
    """What a turn leaves when it ends."""

    messages: tuple[Message, ...] = ()
    failed: bool = False
    """Whether it ended in an exception, or was cancelled."""
    notes: TurnNotes | None = None
    signals: tuple[SignalValue, ...] = ()


@dataclass(frozen=True, slots=True)
class EndedTurn:
    """A turn that has ended, with the messages that the app recorded."""

    turn: TurnRecord
    ended_at: float
    messages: tuple[Message, ...]
    by_app_clock: bool = False
    """Whether its times are by the app's clock, because the hook had not yet reached the store."""
    failed: bool = False
    notes: TurnNotes | None = None
    signals: tuple[SignalValue, ...] = ()

    @property
    def metadata(self) -> SessionMetadata:
        """Returns the turn's attributes and signals."""
        turn = self.turn
        return SessionMetadata(
            id=turn.id,
            target=turn.target,
            session_id=turn.session_id,
            turn_id=turn.id,
            at=turn.started_at,
            signals=self.signals,
            attributes=turn.attributes,
            failed=self.failed,
            by_app_clock=self.by_app_clock,
        )


def with_pin(turn: TurnRecord, pinned: LoadedPin | None) -> BegunTurn:
    """Records in the turn which pin serves it."""
    if pinned:
        turn = replace(turn, digest=pinned.pin.digest, run_id=pinned.pin.run_id)
    return BegunTurn(turn, pinned)


def read_pins(tx: Tx, turns: Sequence[TurnRecord], ramps: RampKnowledge) -> list[BegunTurn]:
    """Reads the pins for turns of one target, and writes nothing."""
    pins, first_pins = _find_pins(tx, turns, ramps)
    pins |= {session_id: first.pin for session_id, first in first_pins.items()}
    return _with_pins(tx, turns, pins)


def begin_turns(
    tx: Tx, turns: Sequence[TurnRecord], ramps: RampKnowledge, *, record_hook_versions: bool
) -> list[BegunTurn]:
    """Reads the pins for turns of one target and opens the turns, in one step so that no apply can come between."""
    now = tx.now
    turns = [replace(turn, started_at=now) for turn in turns]
    pins, first_pins = _find_pins(tx, turns, ramps)
    pins |= store_first_pins(tx, turns[0].target, first_pins)
    begun = _with_pins(tx, turns, pins)
    opened = [one.turn for one in begun if one.pinned]
    tx.turns.open_or_renew(opened, now)
    if record_hook_versions:
        tx.turns.record_hook_versions(opened)
    store_attributes(tx, opened)
    _mark_active(tx, opened)
    return begun


def _find_pins(
    tx: Tx, turns: Sequence[TurnRecord], ramps: RampKnowledge
) -> tuple[dict[str, Pin], dict[str, FirstPin]]:
    """Returns the pins of the turns' sessions, and apart from them, the pins that new sessions are to get."""
    pins = tx.pins.many(turns[0].target, [turn.session_id for turn in turns])
    unpinned = [turn for turn in turns if turn.session_id not in pins]
    if not unpinned:
        return pins, {}
    return pins, choose_first_pins(tx, unpinned, ramps)


def _with_pins(tx: Tx, turns: Sequence[TurnRecord], pins: Mapping[str, Pin]) -> list[BegunTurn]:
    instructions = cache(tx.instructions.get)
    pinned = {session_id: LoadedPin(pin, instructions(pin.digest)) for session_id, pin in pins.items()}
    return [with_pin(turn, pinned.get(turn.session_id)) for turn in turns]


def renew_leases(tx: Tx, turns: Sequence[TurnRecord]) -> None:
    """Renews the turns' leases, and opens any turn whose beginning did not reach the store."""
    _open_late(tx, turns)
    _mark_active(tx, turns)


def end_turns(tx: Tx, batch: Sequence[EndedTurn]) -> list[None]:
    """Ends turns now, and adds their messages to the transcripts."""
    now = tx.now
    endings = [replace(ended, ended_at=now) for ended in _without_duplicates(batch)]
    if tx.turns.end([(ended.turn, now) for ended in endings]) == len(endings):
        _store_content(tx, endings)
    else:  # some had ended before, or their beginning never reached the store
        ends = tx.turns.end_times([ended.turn.id for ended in endings])
        _store_content(tx, [ended for ended in endings if ends.get(ended.turn.id) == now])
        # A turn that is open now was inserted by the renewal of its lease, just after the update above.
        store_late_turns(tx, [ended for ended in endings if ends.get(ended.turn.id) is None])
    return [None] * len(batch)


def store_late_turns(tx: Tx, batch: Sequence[EndedTurn]) -> None:
    """Stores turns that ended earlier, each at its place in the transcript. It skips any that is stored already."""
    batch = _without_duplicates(batch)
    # This also locks the turns' rows, so another process with the same spool waits, and then finds them ended.
    _open_late(tx, [ended.turn for ended in batch])
    ends = tx.turns.end_times([ended.turn.id for ended in batch])
    endings = [ended for ended in batch if ends[ended.turn.id] is None]
    tx.turns.end([(ended.turn, ended.ended_at) for ended in endings])
    _store_content(tx, endings, late=True)
    _mark_active(tx, [ended.turn for ended in endings if not ended.messages])


def _store_content(tx: Tx, endings: Sequence[EndedTurn], *, late: bool = False) -> None:
    """Stores what turns that have just been ended leave. An older store has a place only for their messages."""
    tx.transcripts.append_each(_chunks(endings), late=late)
    store_signals(tx, [ended.metadata for ended in endings if ended.failed or ended.signals])
    noted = [(ended.turn, ended.notes) for ended in endings if ended.notes]
    if noted and tx.sql.has_privilege("INSERT", "turn_reports"):
        tx.turn_reports.add(noted)


def _open_late(tx: Tx, turns: Sequence[TurnRecord]) -> None:
    """Opens or renews turns that began earlier, and pins those of their sessions that have no pin yet."""
    by_target = defaultdict(list)
    for turn in turns:
        by_target[turn.target].append(turn)
    for target in sorted(by_target):
        pin_late(tx, target, by_target[target])
    tx.turns.open_or_renew(turns, tx.now)
    if any(turn.hook for turn in turns) and tx.sql.has_privilege("INSERT", "turn_hooks"):
        tx.turns.record_hook_versions(turns)
    store_attributes(tx, turns)


def _mark_active(tx: Tx, turns: Iterable[TurnRecord]) -> None:
    """Records that the turns' sessions were active when the turns began."""
    tx.transcripts.touch((turn.target, turn.session_id, turn.started_at) for turn in turns)


def _without_duplicates(batch: Iterable[EndedTurn]) -> list[EndedTurn]:
    first: dict[str, EndedTurn] = {}
    for ended in batch:
        first.setdefault(ended.turn.id, ended)
    return list(first.values())


def _chunks(endings: Iterable[EndedTurn]) -> list[Chunk]:
    return [
        Chunk(ended.ended_at, ended.turn.target, ended.turn.session_id, ended.messages, ended.turn.id)
        for ended in endings
        if ended.messages
    ]
