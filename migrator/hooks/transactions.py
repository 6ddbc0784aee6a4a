"""Defines the transactions in which the hook begins, renews and ends turns.

Each may be repeated without harm. Each handles many turns in a fixed number of round trips, so a distant store is
slow but never falls behind.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.sessions import Pin
from migrator.core.turn_reports import TurnNotes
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


def read_pins(tx: Tx, turns: Sequence[TurnRecord]) -> list[BegunTurn]:
    """Reads the pins for turns of one target, and writes nothing."""
    begun, _ = _find_pins(tx, turns)
    return begun


def begin_turns(tx: Tx, turns: Sequence[TurnRecord], *, record_hook_versions: bool) -> list[BegunTurn]:
    """Reads the pins for turns of one target and opens the turns, in one step so that no apply can come between."""
    now = tx.now
    begun, new_pins = _find_pins(tx, [replace(turn, started_at=now) for turn in turns])
    tx.pins.add_each(now, turns[0].target, sorted(new_pins.items()))
    opened = [one.turn for one in begun if one.pinned]
    tx.turns.open_or_renew(opened, now)
    if record_hook_versions:
        tx.turns.record_hook_versions(opened)
    store_attributes(tx, opened)
    _mark_active(tx, opened)
    return begun


def _find_pins(tx: Tx, turns: Sequence[TurnRecord]) -> tuple[list[BegunTurn], dict[str, Pin]]:
    """Returns each turn with its pin, and also the pins that new sessions are to get."""
    target = turns[0].target
    pins = tx.pins.many(target, [turn.session_id for turn in turns])
    unpinned = {turn.session_id for turn in turns} - pins.keys()
    new_pins: dict[str, Pin] = {}
    if unpinned and (default := tx.pins.default(target)):
        new_pins = dict.fromkeys(unpinned, default)
    pins |= new_pins
    instructions = cache(tx.instructions.get)
    pinned = {session_id: LoadedPin(pin, instructions(pin.digest)) for session_id, pin in pins.items()}
    return [with_pin(turn, pinned.get(turn.session_id)) for turn in turns], new_pins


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
        _pin_late(tx, target, by_target[target])
    tx.turns.open_or_renew(turns, tx.now)
    if any(turn.hook for turn in turns) and tx.sql.has_privilege("INSERT", "turn_hooks"):
        tx.turns.record_hook_versions(turns)
    store_attributes(tx, turns)


def _pin_late(tx: Tx, target: str, turns: Sequence[TurnRecord]) -> None:
    """Pins new sessions to what their first turn was served.

    Today's default would move them with no snapshot. If what they were served was the fallback, has been rolled
    back, or is missing from a store restored from a backup, they get the default as it was when that turn began.
    """
    pinned = tx.pins.many(target, [turn.session_id for turn in turns])
    newest_first = sorted(turns, key=lambda turn: turn.started_at, reverse=True)
    first_turns = {turn.session_id: turn for turn in newest_first if turn.session_id not in pinned}
    if not first_turns:
        return
    defaults = _default_history(tx, target)
    is_stored = cache(tx.instructions.has)
    is_usable_run = cache(tx.runs.is_not_rolled_back)

    def first_pin(turn: TurnRecord) -> Pin | None:
        if turn.digest and is_stored(turn.digest) and is_usable_run(turn.run_id):
            return Pin(turn.digest, turn.run_id)
        return next((pin for pin, since in defaults if since <= turn.started_at), None)

    pins = ((session_id, first_pin(turn)) for session_id, turn in sorted(first_turns.items()))
    tx.pins.add_each(tx.now, target, [(session_id, pin) for session_id, pin in pins if pin])


def _default_history(tx: Tx, target: str) -> list[tuple[Pin, float]]:
    """Returns the target's default and those that it replaced, newest first, each with when it began."""
    defaults = []
    default = tx.pins.default(target)
    while default:
        prior, since = tx.runs.replaced_default(default.run_id)
        defaults.append((default, since))
        default = prior
    return defaults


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
