"""Reads the request that begins a turn: what the user says in it, and which earlier turns the gateway has missed."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

from migrator.core.fingerprints import HASH_LENGTH, hash_each
from migrator.core.messages import Message
from migrator.core.sessions import Pin, hash_user_text
from migrator.core.values import digest_of, new_id, sha256
from migrator.gateway.calls import SessionCall
from migrator.gateway.histories import Anchor, ShownTurn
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
    anchor: Anchor | None = None
    found: list[FoundTurn] = field(default_factory=list)
    marks: list[TurnMark] = field(default_factory=list)
    """The marks of the turns that were found."""
    went_round: bool = False
    """Whether the turn has a reply already, which did not come through the gateway."""
    resumes: int | None = None
    """The number of the earlier turn that it goes on with, if it is not the latest."""


def hash_response_id(response_id: str) -> str:
    return sha256(response_id)[:HASH_LENGTH]


def read_new_turn(
    state: GatewayState, call: SessionCall, stored: GatewayRow | None, *, is_sure: bool
) -> NewTurn:
    """Returns the turn that a call begins, with any earlier turns in its history that the gateway has missed.

    `stored` is what the store has of the session, or None if the store is down.
    """
    turns = call.turns
    anchor = None if call.only_new_items else call.anchor_in(state)
    if anchor and anchor.index == len(turns) - 1:
        return _return_to_earlier_turn(state, call, anchor)
    is_first_sight = not state.count
    if is_first_sight and stored and (resumed := _resume_stored_turn(call, stored)):
        return resumed

    first = len(turns) - 1
    earliest = anchor.index + 1 if anchor else 0
    while first > earliest and turns[first - 1].opening and not turns[first - 1].mark.reply:
        first -= 1  # the user has said several things at once
    if is_first_sight and stored and _repeats(turns[first:], stored.unanswered):
        first += len(stored.unanswered)
    is_new_session = is_first_sight and stored is not None and not stored.stored_turns
    if is_new_session and first == 1 and not turns[0].opening:
        first = 0  # a greeting

    missed = [index for index in range(earliest, first) if _is_missed(state, turns[index], anchor)]
    marks = [turns[index].mark for index in missed if turns[index].opening]
    found = []
    is_imported = is_first_sight and stored is not None and stored.stored_turns >= max(1, len(marks))
    if not is_imported:
        found = _found_in_history(state, call, missed)
    if _follows_unseen_response(state, call):
        at = call.arrived_at - _GAP_SECONDS
        record = replace(call.record, id=new_id("t"), started_at=at, opening=_NEVER_SEEN)
        found.append(_found(state, call, record, [], call.unopened_pin))

    if first == len(turns):  # it asks for the reply that the stored transcript lacks
        return NewTurn(replace(call.record, resumed=True), turns[-1].rest, marks=marks)
    has_unseen_reply = call.brings_results and bool(turns[-1].mark.reply) and not call.unopened_pin
    return NewTurn(
        _record_of(call, range(first, len(turns)), [*state.marks, *marks]),
        [message for turn in turns[first:] for message in turn.messages],
        anchor,
        found,
        marks,
        went_round=has_unseen_reply and is_sure and not is_first_sight,
    )


def _resume_stored_turn(call: SessionCall, stored: GatewayRow) -> NewTurn | None:
    """Reads a call that goes on with a turn which was imported, or recorded by another hook. Returns None for others.

    The gateway's role cannot read a transcript, so this goes by its counts and the hashes of its end.
    """
    if not call.brings_results:
        return None
    marks = [turn.mark for turn in call.turns if turn.opening]
    record = replace(call.record, resumed=True)
    if stored.is_waiting:  # the transcript ends at the call that this answers
        return NewTurn(record, call.tail, marks=marks)
    shows_every_turn = bool(marks) and len(marks) == stored.stored_turns and not call.only_new_items
    ends_alike = len(marks) <= stored.stored_turns and hash_each(call.tail) == stored.unanswered
    if shows_every_turn or ends_alike:  # the transcript has the result too
        return NewTurn(record, [], marks=marks)
    return None


def _repeats(turns: list[ShownTurn], unanswered: tuple[str, ...]) -> bool:
    """Whether the turns begin with the user's messages that have these hashes, with nothing between them."""
    shown = [message for turn in turns for message in turn.messages][: len(unanswered)]
    if not shown or shown[0].role != "user":
        return False
    return hash_each(shown) == unanswered


def _return_to_earlier_turn(state: GatewayState, call: SessionCall, anchor: Anchor) -> NewTurn:
    """Reads a call that brings a tool's result for a turn that later ones have followed."""
    shown = call.turns[anchor.index]
    known = state.marks[anchor.number - state.count - 1]
    if shown.opening and shown.mark.reply != known.reply:
        # The turn had this result and went on, so its reply is being regenerated. That is a new turn, as an edit is.
        record = _record_of(call, range(anchor.index, anchor.index + 1), state.marks)
        return NewTurn(record, shown.messages)
    return NewTurn(replace(call.record, resumed=True), call.tail, resumes=anchor.number)


def _found_in_history(state: GatewayState, call: SessionCall, missed: list[int]) -> list[FoundTurn]:
    """Returns the turns at these places in the call's history, dated just before the call."""
    found = []
    earlier = list(state.marks)
    for place, index in enumerate(missed):
        turn = call.turns[index]
        record = _record_of(call, range(index, index + 1), earlier)
        record = replace(record, started_at=call.arrived_at - (len(missed) - place) * _GAP_SECONDS)
        served = call.unopened_pin if index == missed[-1] and not call.brings_results else None
        found.append(_found(state, call, record, turn.messages, served))
        if turn.opening:
            earlier.append(turn.mark)
    return found


def _is_missed(state: GatewayState, turn: ShownTurn, anchor: Anchor | None) -> bool:
    """Whether the gateway has not seen a turn that comes after the anchor."""
    if not turn.opening:  # what trimming has left of a turn, or else a greeting
        return not state.count
    # A user may go back to a branch that they had left, whose turns are stored already.
    is_latest_shown = anchor is not None and anchor.number == state.count
    return is_latest_shown or turn.mark not in state.marks


def _follows_unseen_response(state: GatewayState, call: SessionCall) -> bool:
    """Whether the upstream keeps earlier turns for this request that the gateway has not seen."""
    if not call.previous_response or hash_response_id(call.previous_response) in state.response_ids:
        return False
    return not state.turns or state.turns[-1].stage in ("answered", "waiting")


def _record_of(call: SessionCall, indexes: range, earlier: list[TurnMark]) -> TurnRecord:
    """Returns the record of the turn that these turns of the call's history make up. `earlier` came before it."""
    turns = [call.turns[index] for index in indexes if call.turns[index].opening]
    if not turns:
        return replace(call.record, id=new_id("t"), resumed=True)
    record = replace(call.record, opening=hash_user_text(turns[-1].opening[-1].text))
    before = call.turns[indexes[0] - 1].mark.reply if indexes[0] else call.previous_response
    if earlier and not before:  # no other replica could tell it from a turn that says the same
        return replace(record, id=new_id("t"))
    return replace(record, id=_shared_id(record, before, turns[0].mark.user, earlier))


def _shared_id(record: TurnRecord, before: str, user: str, earlier: list[TurnMark]) -> str:
    """Returns the id of the turn in which the user answers the reply `before`, as every replica works it out.

    So a turn that one replica has spooled and another has found is stored once. The id outlasts an erasure, so it
    depends on too little of the user's words to give them away.
    """
    repeats = sum((one.reply, following.user) == (before, user) for one, following in pairwise(earlier))
    return "t-" + digest_of([record.target, record.session_id, before, user[:4], repeats])[:24]


def _found(
    state: GatewayState,
    call: SessionCall,
    record: TurnRecord,
    messages: list[Message],
    served: Pin | None,
) -> FoundTurn:
    """Builds a turn that is known only from a call's history.

    It counts as unhooked unless `served` is given, which is the pin that it got from a replica that has not recorded it.
    """
    notes = merge_notes(record, call.notes)
    # It is replayed with the slots of the turn that showed it. Nothing else is known of its requests.
    report = notes.report.model_copy(update={"agents": []})
    notes = notes.model_copy(update={"report": report, "observations": [], "unhooked": False})
    if not served:  # if another replica delivers the turn from its spool in time, this copy is dropped
        notes = with_missed_request(record, notes)
    return FoundTurn(
        record=replace(
            record,
            digest=served.digest if served else None,
            run_id=served.run_id if served else None,
            attributes={},
        ),
        messages=[message.raw for message in messages],
        notes=notes,
        came_before=not state.count and not served,
    )
