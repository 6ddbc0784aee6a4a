"""Chooses and stores the pin of a session that has none: the target's default, or what a ramp gives it."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from migrator.core.ramps import Draw, Ramp, draw, drawn_pin
from migrator.core.sessions import Pin
from migrator.store import Tx
from migrator.store.tables.ramps import FirstPinFacts
from migrator.store.tables.turns import TurnRecord


@dataclass(frozen=True, slots=True)
class FirstPin:
    """The pin that a session is to start on, with the ramps' decisions that led to it."""

    pin: Pin
    draws: Sequence[Draw] = ()


@dataclass(frozen=True, slots=True)
class RampKnowledge:
    """What a hook knows beforehand that bears on ramps."""

    store_has_ramps: bool = False
    """If not, the store is asked, since it may have been upgraded."""
    served_blind: Container[str] = ()
    """The sessions that it has served without reading the store. One may have no pin yet, but it is not new."""


def has_ramps(tx: Tx) -> bool:
    """Whether the store has ramps, and this role may use them."""
    return tx.sql.has_privilege("SELECT", "ramps")


def choose_first_pins(tx: Tx, turns: Sequence[TurnRecord], known: RampKnowledge) -> dict[str, FirstPin]:
    """Chooses a pin for each session of these turns, which have none. A target with no default gives none."""
    first_turns = _first_turns(turns)
    target = turns[0].target
    if known.store_has_ramps or has_ramps(tx):
        facts = tx.ramps.first_pin_facts(target, list(first_turns))
    else:
        facts = FirstPinFacts(tx.pins.default(target), [], set())
    if facts.default is None:
        return {}

    chosen = {}
    for session_id, turn in first_turns.items():
        ramps = facts.ramps
        if session_id in facts.not_new:
            ramps = []
        elif session_id in known.served_blind:
            ramps = [ramp for ramp in ramps if ramp.lasting]
        draws = draw(ramps, session_id, turn.attributes)
        chosen[session_id] = FirstPin(drawn_pin(draws) or facts.default, draws)
    return chosen


def store_first_pins(tx: Tx, target: str, chosen: Mapping[str, FirstPin]) -> dict[str, Pin]:
    """Stores the pins and their draws. Returns the pin that each session has now.

    That is another one if a second hook has just pinned the session, for a turn with other attributes.
    """
    pins = {session_id: chosen[session_id].pin for session_id in sorted(chosen)}
    if tx.pins.add_each(tx.now, target, pins.items()) < len(pins):
        pins |= tx.pins.many(target, list(pins))
    draws = [
        one
        for session_id, pin in pins.items()
        for one in chosen[session_id].draws
        if pin == chosen[session_id].pin
    ]
    if draws:
        tx.ramps.add_draws(tx.now, draws)
    return pins


def pin_late(tx: Tx, target: str, turns: Sequence[TurnRecord]) -> None:
    """Pins new sessions to what their first turn was served.

    Today's default or ramp would move them with no snapshot. If what they were served was the fallback, has been
    rolled back, or is missing from a store restored from a backup, they get what the default and the lasting ramps
    gave when that turn began.
    """
    pinned = tx.pins.many(target, [turn.session_id for turn in turns])
    first_turns = _first_turns(turn for turn in turns if turn.session_id not in pinned)
    if not first_turns:
        return
    defaults = default_history(tx, target)
    ramp_history = tx.ramps.not_rolled_back(target) if has_ramps(tx) else []
    is_stored = cache(tx.instructions.has)
    is_usable_run = cache(tx.runs.is_not_rolled_back)

    def first_pin(turn: TurnRecord) -> FirstPin | None:
        ramps = {ramp.run_id: ramp for ramp in ramp_history if ramp.since <= turn.started_at}.values()
        if turn.digest and is_stored(turn.digest) and is_usable_run(turn.run_id):
            served = Pin(turn.digest, turn.run_id)
            return FirstPin(served, _draws_leading_to(served, ramps, turn))
        draws = draw((ramp for ramp in ramps if ramp.lasting), turn.session_id, turn.attributes)
        if pin := drawn_pin(draws):
            return FirstPin(pin, draws)
        return next((FirstPin(pin) for pin, since in defaults if since <= turn.started_at), None)

    chosen = {session_id: first for session_id, turn in first_turns.items() if (first := first_pin(turn))}
    store_first_pins(tx, target, chosen)


def _draws_leading_to(served: Pin, ramps: Iterable[Ramp], turn: TurnRecord) -> list[Draw]:
    """Returns the draws by which a session came to the pin that it was served, if a ramp gave it that."""
    # A ramp of another run that is not lasting had no part in it: it was paused or over, or it would have come last.
    involved = (ramp for ramp in ramps if ramp.lasting or ramp.run_id == served.run_id)
    draws = draw(involved, turn.session_id, turn.attributes)
    while draws and draws[-1].pin != served:
        draws.pop()
    return draws


def _first_turns(turns: Iterable[TurnRecord]) -> dict[str, TurnRecord]:
    """Returns the earliest of each session's turns."""
    first: dict[str, TurnRecord] = {}
    for turn in sorted(turns, key=lambda turn: turn.started_at):
        first.setdefault(turn.session_id, turn)
    return first


def default_history(tx: Tx, target: str) -> list[tuple[Pin, float]]:
    """Returns the target's default and those that it replaced, newest first, each with when it began."""
    defaults = []
    default = tx.pins.default(target)
    while default:
        prior, since = tx.runs.replaced_default(default.run_id)
        defaults.append((default, since))
        default = prior
    return defaults
