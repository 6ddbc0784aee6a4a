"""The hook's transactions. Each may be repeated without harm."""

from dataclasses import dataclass, replace

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.sessions import Pin
from migrator.store import Tx
from migrator.store.turns import TurnRecord


@dataclass(frozen=True, slots=True)
class Pinned:
    pin: Pin
    instructions: Instructions


@dataclass(frozen=True, slots=True)
class EndedTurn:
    turn: TurnRecord
    ended_at: float
    messages: tuple[Message, ...]


def look_up(tx: Tx, target: str, session_id: str) -> Pinned | None:
    pin = tx.pins.get(target, session_id) or tx.pins.default(target)
    return Pinned(pin, tx.instructions.get(pin.digest)) if pin else None


def served(turn: TurnRecord, pinned: Pinned | None) -> TurnRecord:
    return replace(turn, digest=pinned.pin.digest, run_id=pinned.pin.run_id) if pinned else turn


def begin(tx: Tx, turn: TurnRecord) -> Pinned | None:
    """Reads the pin and opens the turn in one step, so that no apply can come between the two."""
    if (pin := tx.pins.get(turn.target, turn.session_id)) is None and (pin := tx.pins.default(turn.target)):
        tx.pins.add(tx.now, turn.target, [turn.session_id], pin)
    if pin is None:
        return None
    pinned = Pinned(pin, tx.instructions.get(pin.digest))
    _open(tx, served(turn, pinned))
    return pinned


def keep_open(tx: Tx, turn: TurnRecord) -> bool:
    """False if the turn has already ended."""
    if tx.pins.get(turn.target, turn.session_id) is None and (pin := _first_pin(tx, turn)):
        tx.pins.add(tx.now, turn.target, [turn.session_id], pin)
    return _open(tx, turn)


def _open(tx: Tx, turn: TurnRecord) -> bool:
    tx.transcripts.touch(turn.started_at, turn.target, turn.session_id)
    return tx.turns.keep_open(turn, tx.now)


def _first_pin(tx: Tx, turn: TurnRecord) -> Pin | None:
    """A first turn that reaches the store late keeps what it was served: today's default would move it with no snapshot.

    If that was the fallback, or has been rolled back, or is newer than the store's backup, it gets the default of its day.
    """
    if turn.digest and tx.instructions.has(turn.digest) and tx.runs.stands(turn.run_id):
        return Pin(turn.digest, turn.run_id)
    default = tx.pins.default(turn.target)
    while default and (prior := tx.runs.default_before(default.run_id, turn.started_at)):
        default = prior
    return default


def end(tx: Tx, ended: EndedTurn, *, late: bool = False) -> None:
    turn = ended.turn
    # If its beginning never reached the store, that is made up for first.
    if not (
        tx.turns.end(turn, ended.ended_at) or (keep_open(tx, turn) and tx.turns.end(turn, ended.ended_at))
    ):
        return
    if ended.messages:
        tx.transcripts.append(
            ended.ended_at, turn.target, turn.session_id, ended.messages, turn_id=turn.id, late=late
        )


def deliver(tx: Tx, batch: list[EndedTurn]) -> None:
    for ended in batch:
        end(tx, ended, late=True)
