"""Defines the transaction in which the gateway changes sessions, many at once and in few round trips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from migrator.core.fingerprints import hash_unanswered
from migrator.core.messages import Message
from migrator.core.values import new_id
from migrator.gateway.calls import SessionCall
from migrator.gateway.in_flight import set_in_flight
from migrator.gateway.session_state import FoundTurn, GatewayState, GatewayTurn
from migrator.gateway.session_turns import SessionTurns
from migrator.hooks import transactions
from migrator.hooks.first_pins import pin_late
from migrator.hooks.transactions import EndedTurn
from migrator.store import Tx
from migrator.store.tables.gateway import GatewayRow, GatewayTable
from migrator.store.tables.turns import TurnRecord

SETTLING_SECONDS = 5.0
"""How long after an outage the other replicas may still be delivering their spools."""


@dataclass(frozen=True, slots=True)
class SessionChange:
    """One thing that has happened to a session."""

    session_id: str
    apply: Callable[[SessionTurns], None]
    call: SessionCall | None = None
    is_in_flight: bool = False
    """Whether `call` still awaits the model afterwards."""
    unsaved: str = ""
    """The state as this replica has changed it while the store was down, if it has."""


def change_sessions(
    tx: Tx, target: str, changes: Sequence[SessionChange], *, lease: float, is_sure: bool
) -> list[str]:
    """Applies the changes, and stores the turns that they begin and end. Returns the state after each."""
    table = GatewayTable(tx.sql)
    now = tx.now
    session_ids = sorted({change.session_id for change in changes})
    table.lock(target, session_ids)
    rows = table.many(target, session_ids)
    sessions = {}
    for session_id, row in rows.items():
        state = GatewayState.decode(row.state)
        if row.stored_turns and not state.count:
            row = row._replace(unanswered=_read_unanswered(tx, target, session_id))
        sessions[session_id] = SessionTurns(state, now, lease, is_sure, row)
    for change in changes:
        _apply(change, sessions[change.session_id], rows[change.session_id])
    calls = [(change.call, change.call.pin, change.is_in_flight) for change in changes if change.call]
    set_in_flight(tx, target, rows, calls)

    _store_turns(tx, target, list(sessions.values()), {change.call.id for change in changes if change.call})
    for session_id, session in sessions.items():
        if is_sure and session.state.found and not any(turn.is_doubtful for turn in session.state.open_turns):
            _store_found_turns(tx, target, session_id, session.state)
    states = {session_id: session.state.encode() for session_id, session in sessions.items()}
    table.set_states(target, ((one, states[one], _due_at(sessions[one])) for one in session_ids))
    return [states[change.session_id] for change in changes]


def _read_unanswered(tx: Tx, target: str, session_id: str) -> tuple[str, ...]:
    """Returns the hashes of the unanswered messages at a transcript's end, as far as this role can tell."""
    if tx.sql.has_privilege("SELECT", "chunks"):
        transcript = tx.transcripts.get(target, session_id)
        return hash_unanswered(transcript.history.messages if transcript else ())
    if tx.sql.has_privilege("SELECT", "transcript_ends"):  # the store may be older than the gateway
        return tx.transcript_ends.unanswered(target, session_id)
    return ()


def _apply(change: SessionChange, session: SessionTurns, stored: GatewayRow) -> None:
    if change.unsaved:
        session.state = merge_states(session.state, GatewayState.decode(change.unsaved))
    state = session.state
    from_elsewhere = max(0, stored.stored_turns - state.recorded)
    count = state.count
    change.apply(session)
    if state.count > count and not state.found:
        # The new turn's history lacks the turns that others have stored, so they explain nothing in a later one.
        state.recorded += from_elsewhere


def merge_states(stored: GatewayState, unsaved: GatewayState) -> GatewayState:
    """Merges a replica's own state with the store's after an outage.

    The newer one is kept, with the other's open turns. Anything else is recovered from the next request's history.
    """
    # Another replica may have given up on a turn that this one went on with, and stored only its beginning.
    given_up = any(
        turn.stage != "answered" and turn.record.id in unsaved.ended_ids
        for turn in stored.turns
        if not turn.is_open
    )
    newer, older = stored, unsaved
    if unsaved.changed_at > stored.changed_at and not given_up:
        newer, older = unsaved, stored
    known = {*newer.ended_ids, *(turn.record.id for turn in newer.turns)}
    newer.turns[:0] = [turn for turn in older.open_turns if turn.record.id not in known]
    return newer


def _due_at(session: SessionTurns) -> float | None:
    """Returns when the session next has a turn to be stored if no request comes, or None if it has none."""
    times = [turn.until for turn in session.state.open_turns]
    if session.state.found:
        times.append(session.now + SETTLING_SECONDS)
    return min(times, default=None)


def _store_turns(tx: Tx, target: str, sessions: list[SessionTurns], call_ids: set[str]) -> None:
    """Opens or renews the turns that these calls belong to, and stores those that have ended."""
    still_open = [turn for session in sessions for turn in session.state.open_turns]
    active = [turn for turn in still_open if turn.call_id in call_ids]
    ended = [pair for session in sessions for pair in session.ended]
    unstored = [turn for turn in still_open if not (turn.is_stored or turn.is_doubtful)]
    begun = (*unstored, *(turn for turn, _ in ended if not turn.is_stored))
    _avoid_taken_ids(tx, [turn for turn in begun if turn.call_id in call_ids])

    now = tx.now
    tx.turns.open_or_renew([_leased(turn, now) for turn in active if turn.is_stored], now)
    if unstored:
        transactions.renew_leases(tx, [_leased(turn, now) for turn in unstored])
    for turn in unstored:
        turn.is_stored = True
    # `observed` need not wait for these, since it tells the main agent from side calls itself.
    tx.turn_reports.add_observations(
        [(turn.record, turn.notes) for turn in active if turn.notes and turn.is_doubtful]
    )

    # A turn whose requests differed from its pin ends without one, but its session is still to get that pin.
    if unpinned := [turn.record for turn, end in ended if end.turn.digest != turn.record.digest]:
        pin_late(tx, target, unpinned)
    just_answered = {turn.record.id for turn, _ in ended if turn.is_stored and turn.call_id in call_ids}
    endings = [replace(end, turn=replace(end.turn, id=turn.record.id)) for turn, end in ended]
    if earlier := [end for end in endings if end.turn.id not in just_answered]:
        transactions.store_late_turns(tx, earlier)
    if just_answered:
        transactions.end_turns(tx, [end for end in endings if end.turn.id in just_answered])


def _avoid_taken_ids(tx: Tx, turns: Sequence[GatewayTurn]) -> None:
    """Gives a new id to each turn whose own is an ended turn's, as when a session starts again after an erasure."""
    if turns:
        ends = tx.turns.end_times([turn.record.id for turn in turns])
        for turn in turns:
            if ends.get(turn.record.id):
                turn.record = replace(turn.record, id=new_id("t"))


def _leased(turn: GatewayTurn, now: float) -> TurnRecord:
    return replace(turn.record, lease=max(0, turn.until - now))


def _store_found_turns(tx: Tx, target: str, session_id: str, state: GatewayState) -> None:
    """Stores the turns that histories have shown, apart from those that the store has from a spool or an import."""
    stored = GatewayTable(tx.sql).many(target, [session_id])[session_id].stored_turns
    from_elsewhere = max(0, stored - state.recorded)
    began_elsewhere = from_elsewhere > 0
    known = tx.turns.end_times([found.record.id for found in state.found])
    missed = [found for found in state.found if found.record.id not in known]
    from_elsewhere = max(0, from_elsewhere - len(known))
    if began_elsewhere:
        missed = [found for found in missed if not found.record.resumed][from_elsewhere:]
    if tx.hook_turns.emptied(target, [session_id]):  # what was erased must not come back
        missed = [found for found in missed if not found.came_before]

    endings: list[EndedTurn] = []
    for is_baseline, group in groupby(missed, lambda found: found.came_before and not began_elsewhere):
        turns = list(group)
        endings += [_as_baseline(turns)] if is_baseline else map(_as_ended, turns)
    if endings:
        transactions.store_late_turns(tx, endings)
    added = sum(message.role == "user" for ended in endings for message in ended.messages)
    state.recorded = max(state.recorded, stored) + added
    state.found = []


def _as_ended(found: FoundTurn) -> EndedTurn:
    messages = tuple(map(Message.parse, found.messages))
    return EndedTurn(found.record, found.record.started_at, messages, notes=found.notes)


def _as_baseline(turns: list[FoundTurn]) -> EndedTurn:
    """Joins the turns from before the gateway first saw a session into one. It does not count as unhooked."""
    first = turns[0]
    messages = tuple(Message.parse(raw) for found in turns for raw in found.messages)
    report = first.notes.report.model_copy(update={"agents": []})
    notes = first.notes.model_copy(update={"report": report, "unhooked": False})
    record = replace(first.record, resumed=True, opening="") if messages else first.record
    return EndedTurn(record, record.started_at, messages, notes=notes)
