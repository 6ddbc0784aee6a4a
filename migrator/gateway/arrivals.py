"""Chooses the pin for a request that has just arrived.

The upstream has not yet accepted its key, so nothing is stored for it. A session that exists is only marked as busy,
so that no run moves it before the turn is opened.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from migrator.core.sessions import Pin
from migrator.core.turn_reports import TurnNotes
from migrator.gateway.calls import Placement, SessionCall, place, was_handed_to
from migrator.gateway.in_flight import pins_in_flight, set_in_flight
from migrator.gateway.known_prompts import KnownPrompts
from migrator.gateway.session_state import GatewayState, GatewayTurn
from migrator.gateway.transactions import merge_states
from migrator.hooks.client import HookClient
from migrator.store import Tx
from migrator.store.tables.gateway import GatewayRow, GatewayTable


@dataclass(frozen=True, slots=True)
class Arrival:
    """What a request is to be served."""

    at: float
    pin: Pin | None
    session_pin: Pin | None
    """The session's pin, which differs from `pin` if it has changed in the middle of the turn."""
    is_side_call: bool
    was_handed_to: bool
    earlier_notes: TurnNotes | None
    state: str
    turns_before: int
    unopened_pin: Pin | None
    is_marked_busy: bool


def arrive(
    call: SessionCall,
    row: GatewayRow,
    unsaved: str,
    session_pin: Pin | None,
    now: float,
    *,
    is_marked_busy: bool = False,
) -> Arrival:
    """Gives the call the pin of the turn that it belongs to, or else its session's."""
    state = GatewayState.decode(row.state)
    if unsaved:
        state = merge_states(state, GatewayState.decode(unsaved))
    placement = place(state, call)
    turn = _turn_under_way(state, call, placement, now)

    opened = {one.call_id for one in state.turns}
    unopened = (pin for call_id, pin in pins_in_flight(row, now).items() if call_id not in opened)
    unopened_pin = next(unopened, None)
    pin = session_pin
    if turn:
        pin = turn.pin
    elif unopened_pin and call.brings_results:
        # The app has run a tool before the reply that calls it has ended.
        pin = unopened_pin
    return Arrival(
        at=now,
        pin=pin,
        session_pin=session_pin,
        is_side_call=placement.kind == "side_call",
        was_handed_to=was_handed_to(state, call, placement),
        earlier_notes=turn.notes if turn else None,
        state=row.state,
        turns_before=state.count,
        unopened_pin=unopened_pin,
        is_marked_busy=is_marked_busy,
    )


def _turn_under_way(
    state: GatewayState, call: SessionCall, placement: Placement, now: float
) -> GatewayTurn | None:
    """Returns the turn whose pin the call must keep, or None if it is to get its session's."""
    turn = placement.turn
    if placement.kind == "side_call":  # such as an agent that is called as a tool
        turn = next(reversed(state.open_turns), None)
    if turn is None or placement.kind == "begins" or turn.until <= now:
        return None
    # A turn that has ended is still under way for an app that never got its last reply.
    return turn if turn.is_open or call.fingerprint != turn.first_request else None


class Arrivals:
    """The transactions that look up the sessions of requests."""

    def __init__(self, client: HookClient, known: KnownPrompts, unsaved: Callable[[str], str]) -> None:
        self._client = client
        self._known = known
        self._unsaved = unsaved

    def write(self, tx: Tx, calls: Sequence[SessionCall]) -> list[Arrival]:
        """Reads the pins and marks the sessions as busy, in one step so that no apply can come between."""
        return self._look_up(tx, calls, marks_busy=True)

    def read(self, tx: Tx, calls: Sequence[SessionCall]) -> list[Arrival]:
        return self._look_up(tx, calls, marks_busy=False)

    def _look_up(self, tx: Tx, calls: Sequence[SessionCall], *, marks_busy: bool) -> list[Arrival]:
        target = calls[0].record.target
        table = GatewayTable(tx.sql)
        session_ids = sorted({call.session_id for call in calls})
        pins = tx.pins.many(target, session_ids)
        busy = set(pins) if marks_busy else set()
        table.lock(target, busy)
        rows = table.many(target, session_ids)
        first_pins = self._first_pins(tx, [call for call in calls if call.session_id not in pins])

        arrivals = []
        marked = []
        for call in calls:
            session_id = call.session_id
            row = rows.get(session_id, GatewayRow())
            pin = pins.get(session_id) or first_pins.get(call.id)
            arrival = arrive(
                call, row, self._unsaved(session_id), pin, tx.now, is_marked_busy=session_id in busy
            )
            arrivals.append(arrival)
            if arrival.is_marked_busy:
                marked.append((call, arrival.pin, True))
        set_in_flight(tx, target, rows, marked)
        return arrivals

    def _first_pins(self, tx: Tx, calls: Sequence[SessionCall]) -> dict[str, Pin]:
        """Chooses the pins of sessions that have none, by the id of each call."""
        if not calls:
            return {}
        self._known.refresh(tx)
        pins = {}
        as_new_sessions = self._client.read_pins(tx, [call.record for call in calls])
        for call, begun in zip(calls, as_new_sessions, strict=True):
            # A conversation that is under way keeps the prompt that it has had. Only a run may move it.
            if call.has_earlier_turns and (had := self._known.latest_default_with(call.prompt)):
                pins[call.id] = Pin(had.digest, had.run_id)
            elif begun.pinned:
                pins[call.id] = Pin(begun.pinned.pin.digest, begun.pinned.pin.run_id)
        return pins
