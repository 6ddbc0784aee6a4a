"""Reads the request that begins a turn: what the user says in it, and which earlier turns the gateway has missed."""

from dataclasses import dataclass, replace

from migrator.core.messages import Message
from migrator.core.sessions import hash_user_text
from migrator.core.values import sha256
from migrator.gateway.calls import ModelCall
from migrator.gateway.histories import HASH_LENGTH, Anchor, SentTurn, count_replies
from migrator.gateway.notes import merge_notes, with_missed_request
from migrator.gateway.session_state import FoundTurn, GatewayState, TurnMark
from migrator.store.tables.gateway import GatewayRow
from migrator.store.tables.turns import TurnRecord

_GAP_SECONDS = 1e-5
"""The time between the turns that were found, which puts them in order just before the new one."""
_NEVER_SEEN = "unknown"
"""The `opening` of a turn that only the upstream has. Such a turn makes its transcript count as incomplete."""


@dataclass(frozen=True, slots=True)
class NewTurn:
    """What a call that begins a turn brings."""

    record: TurnRecord
    messages: list[Message]
    anchor: Anchor | None
    found: list[FoundTurn]
    marks: list[TurnMark]
    """The marks of the turns that were found."""
    went_round: bool = False
    """Whether the turn has a reply already, which did not come through the gateway."""


def hash_response_id(response_id: str) -> str:
    return sha256(response_id)[:HASH_LENGTH]


def read_new_turn(
    state: GatewayState, call: ModelCall, stored: GatewayRow | None, *, is_sure: bool
) -> NewTurn:
    """`stored` is what the store has of the session, unless it is down."""
    turns = call.turns
    anchor = None if call.only_new_items else call.anchor_in(state)
    if anchor and anchor.index == len(turns) - 1:  # its last turn is a known one that has been answered anew
        anchor = None
    is_first_sight = not state.count
    if is_first_sight and stored and stored.is_waiting and call.brings_results:
        # The transcript was imported, or recorded by another hook, up to the call that this answers.
        marks = [turn.mark for turn in turns if turn.opening]
        return NewTurn(replace(call.record, resumed=True), call.tail, None, [], marks)

    first = len(turns) - 1
    earliest = anchor.index + 1 if anchor else 0
    while first > earliest and turns[first - 1].opening and not turns[first - 1].mark.reply:
        first -= 1  # the user has said several things at once
    messages = [message for turn in turns[first:] for message in turn.messages]
    missed = [index for index in range(earliest, first) if _is_missed(state, turns[index], anchor)]
    if is_first_sight and not turns[0].opening and first == 1 and stored and not stored.stored_turns:
        messages = [*turns[0].rest, *messages]  # a greeting
        missed = []

    found = []
    number = state.count
    for place, index in enumerate(missed):
        number += bool(turns[index].opening)
        record = _record_of(call, index, number if turns[index].opening else 0, turns[index].messages)
        at = call.arrived_at - (len(missed) - place) * _GAP_SECONDS
        found.append(
            _found(state, call, replace(record, started_at=at), turns[index].messages, is_sure=is_sure)
        )
    if _follows_unseen_response(state, call):
        record = replace(call.record, id=f"{call.id}-before", opening=_NEVER_SEEN)
        found.append(
            _found(
                state, call, replace(record, started_at=call.arrived_at - _GAP_SECONDS), [], is_sure=is_sure
            )
        )

    record = _record_of(call, first, number + 1, messages)
    if state.count and len(turns) == 1 and not call.previous_response:
        record = replace(record, id=call.id)  # no other replica could work out this turn's number
    marks = [turns[index].mark for index in missed if turns[index].opening]
    went_round = is_sure and not is_first_sight and call.brings_results and count_replies(turns[-1].rest) > 0
    return NewTurn(record, messages, anchor, found, marks, went_round)


def _is_missed(state: GatewayState, turn: SentTurn, anchor: Anchor | None) -> bool:
    """Whether the gateway has not seen a turn that comes after the anchor."""
    if not turn.opening:  # what trimming has left of a turn, or else a greeting
        return not state.count
    # A user may go back to a branch that they had left, whose turns are stored already.
    is_latest_shown = anchor is not None and anchor.number == state.count
    return is_latest_shown or turn.mark not in state.marks


def _follows_unseen_response(state: GatewayState, call: ModelCall) -> bool:
    """Whether the upstream keeps earlier turns for this request that the gateway has not seen."""
    if not call.previous_response or hash_response_id(call.previous_response) in state.response_ids:
        return False
    return not state.turns or state.turns[-1].stage in ("answered", "waiting")


def _record_of(call: ModelCall, index: int, number: int, messages: list[Message]) -> TurnRecord:
    """Returns the record of the turn at `index` in the call's history, which is the session's turn `number`.

    Replicas that cannot reach the store work out the same id, so a turn that one has spooled and another has found
    is stored once. The id outlasts an erasure, so it depends on too little of the text to give that away.
    """
    record = call.record
    before = call.turns[index - 1].mark.reply if index else call.previous_response
    hint = sha256(f"{before} {call.turns[index].mark.user}")[:4]
    turn_id = "t-" + sha256(f"{record.target}\0{record.session_id}\0{number}\0{hint}")[:24]
    said = [message.text for message in messages if message.role == "user"]
    if not said:
        return replace(record, id=turn_id if index < len(call.turns) - 1 else call.id, resumed=True)
    return replace(record, id=turn_id, opening=hash_user_text(said[-1]))


def _found(
    state: GatewayState, call: ModelCall, record: TurnRecord, messages: list[Message], *, is_sure: bool
) -> FoundTurn:
    notes = merge_notes(record, call.notes)
    # It is replayed with the slots of the turn that showed it. Nothing else is known of its requests.
    report = notes.report.model_copy(update={"agents": []})
    notes = notes.model_copy(update={"report": report, "observations": [], "unhooked": False})
    if is_sure:
        notes = with_missed_request(record, notes)
    return FoundTurn(
        record=replace(record, digest=None, run_id=None, attributes={}),
        messages=[message.raw for message in messages],
        notes=notes,
        came_before=not state.count,
    )
