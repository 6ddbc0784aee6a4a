"""The hook's transactions. Each may be repeated without harm.

Each takes many turns in a fixed number of round trips, so that a store far away is slow but never falls behind.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.sessions import Pin
from migrator.store import Tx
from migrator.store.tables.transcripts import Chunk
from migrator.store.tables.turns import TurnRecord


@dataclass(frozen=True, slots=True)
class Pinned:
    pin: Pin
    instructions: Instructions
    """Shared by the turns of one transaction."""


@dataclass(frozen=True, slots=True)
class BegunTurn:
    turn: TurnRecord
    pinned: Pinned | None
    """None if the session has no pin, and its target no default."""


@dataclass(frozen=True, slots=True)
class EndedTurn:
    turn: TurnRecord
    ended_at: float
    messages: tuple[Message, ...]
    by_app_clock: bool = False
    """Whether its times are the app's own, since the hook had not reached the store yet."""


def served(turn: TurnRecord, pinned: Pinned | None) -> BegunTurn:
    if pinned:
        turn = replace(turn, digest=pinned.pin.digest, run_id=pinned.pin.run_id)
    return BegunTurn(turn, pinned)


def look_up(tx: Tx, turns: Sequence[TurnRecord]) -> list[BegunTurn]:
    """Reads the pins for turns of one target, and writes nothing."""
    return _look_up(tx, turns)[0]


def begin(tx: Tx, turns: Sequence[TurnRecord], *, note_hooks: bool) -> list[BegunTurn]:
    """Reads the pins for turns of one target and opens the turns, in one step so that no apply can come between."""
    now = tx.now
    begun, new_pins = _look_up(tx, [replace(turn, started_at=now) for turn in turns])
    tx.pins.add_each(now, turns[0].target, sorted(new_pins.items()))
    opened = [one.turn for one in begun if one.pinned]
    tx.turns.keep_open(opened, now)
    if note_hooks:
        tx.turns.note_hooks(opened)
    _touch(tx, opened)
    return begun


def _look_up(tx: Tx, turns: Sequence[TurnRecord]) -> tuple[list[BegunTurn], dict[str, Pin]]:
    """Also returns the pins that new sessions are to get."""
    target = turns[0].target
    pins = tx.pins.many(target, [turn.session_id for turn in turns])
    unpinned = {turn.session_id for turn in turns} - pins.keys()
    default = tx.pins.default(target) if unpinned else None
    new_pins = dict.fromkeys(unpinned, default) if default else {}
    pins |= new_pins
    instructions = cache(tx.instructions.get)
    pinned = {session_id: Pinned(pin, instructions(pin.digest)) for session_id, pin in pins.items()}
    return [served(turn, pinned.get(turn.session_id)) for turn in turns], new_pins


def keep_open(tx: Tx, turns: Sequence[TurnRecord]) -> None:
    """Renews the turns' leases, and makes up for any beginning that did not reach the store."""
    _open_late(tx, turns)
    _touch(tx, turns)


def end(tx: Tx, batch: Sequence[EndedTurn]) -> list[None]:
    """Ends turns now, and adds their messages to the transcripts."""
    now = tx.now
    endings = [replace(ended, ended_at=now) for ended in _each_once(batch)]
    if tx.turns.end([(ended.turn, now) for ended in endings]) == len(endings):
        tx.transcripts.append_each(_chunks(endings))
    else:  # some had ended before, or their beginning never reached the store
        ends = tx.turns.ends_of([ended.turn.id for ended in endings])
        tx.transcripts.append_each(_chunks(ended for ended in endings if ends.get(ended.turn.id) == now))
        # One that is open now was put there by the renewal of its lease, just after the update above.
        deliver(tx, [ended for ended in endings if ends.get(ended.turn.id) is None])
    return [None] * len(batch)


def deliver(tx: Tx, batch: Sequence[EndedTurn]) -> None:
    """Stores turns that ended earlier, each in its place. Those that are stored already are passed over."""
    batch = _each_once(batch)
    # This also locks the turns' rows, so another process with the same spool waits, and then finds them ended.
    _open_late(tx, [ended.turn for ended in batch])
    ends = tx.turns.ends_of([ended.turn.id for ended in batch])
    endings = [ended for ended in batch if ends[ended.turn.id] is None]
    tx.turns.end([(ended.turn, ended.ended_at) for ended in endings])
    tx.transcripts.append_each(_chunks(endings), late=True)
    _touch(tx, [ended.turn for ended in endings if not ended.messages])


def _open_late(tx: Tx, turns: Sequence[TurnRecord]) -> None:
    by_target = defaultdict(list)
    for turn in turns:
        by_target[turn.target].append(turn)
    for target in sorted(by_target):
        _pin_late(tx, target, by_target[target])
    tx.turns.keep_open(turns, tx.now)
    if any(turn.hook for turn in turns) and tx.sql.may("INSERT", "turn_hooks"):
        tx.turns.note_hooks(turns)


def _pin_late(tx: Tx, target: str, turns: Sequence[TurnRecord]) -> None:
    """Pins new sessions to what their first turn was served: today's default would move them with no snapshot.

    If that was the fallback, was rolled back, or is newer than the store's backup, they get the default of their day.
    """
    pinned = tx.pins.many(target, [turn.session_id for turn in turns])
    newest_first = sorted(turns, key=lambda turn: turn.started_at, reverse=True)
    first_turns = {turn.session_id: turn for turn in newest_first if turn.session_id not in pinned}
    if not first_turns:
        return
    defaults = _defaults_by_age(tx, target)
    is_stored = cache(tx.instructions.has)
    stands = cache(tx.runs.stands)

    def first_pin(turn: TurnRecord) -> Pin | None:
        if turn.digest and is_stored(turn.digest) and stands(turn.run_id):
            return Pin(turn.digest, turn.run_id)
        return next((pin for pin, since in defaults if since <= turn.started_at), None)

    pins = ((session_id, first_pin(turn)) for session_id, turn in sorted(first_turns.items()))
    tx.pins.add_each(tx.now, target, [(session_id, pin) for session_id, pin in pins if pin])


def _defaults_by_age(tx: Tx, target: str) -> list[tuple[Pin, float]]:
    """Returns the target's default and those that it replaced, newest first, each with when it began."""
    defaults = []
    default = tx.pins.default(target)
    while default:
        prior, since = tx.runs.replaced_default(default.run_id)
        defaults.append((default, since))
        default = prior
    return defaults


def _touch(tx: Tx, turns: Iterable[TurnRecord]) -> None:
    tx.transcripts.touch((turn.target, turn.session_id, turn.started_at) for turn in turns)


def _each_once(batch: Iterable[EndedTurn]) -> list[EndedTurn]:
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
