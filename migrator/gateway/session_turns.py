"""Moves a session's turns on as its requests are accepted and answered. It does no I/O.

The same code runs in a transaction and, while the store is down, on a replica's own copy of the state.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from migrator.core.messages import Message
from migrator.core.signals import TOKENS
from migrator.core.values import new_id
from migrator.gateway.calls import Placement, SessionCall, is_doubtful, place
from migrator.gateway.histories import count_replies, hash_of_last, unseen_part
from migrator.gateway.new_turns import NewTurn, hash_response_id, read_new_turn
from migrator.gateway.notes import merge_notes, with_missed_request
from migrator.gateway.session_state import GatewayState, GatewayTurn, Stage
from migrator.gateway.turn_messages import (
    MOST_MARKS,
    add_mark,
    add_messages,
    count_as_shown,
    count_user_messages,
    go_back,
    withdraw,
)
from migrator.gateway.wire import FollowedReply
from migrator.hooks.open_turn import as_served
from migrator.hooks.transactions import EndedTurn
from migrator.store.tables.gateway import GatewayRow

REQUEST_LEASE = 15.0
"""How long a request keeps its session busy, unless the replica that has it renews that."""
_RETRY_LEASE = 10.0
"""How long a turn waits for a retry. The official SDKs wait at most eight seconds."""
_DOUBT_LEASE = 2.5
"""How long a doubtful turn waits for the main agent's request."""
_MOST_ENDED_IDS = 20


@dataclass(frozen=True, slots=True)
class CallFailure:
    """A call that got no whole reply."""

    may_be_retried: bool = True
    was_cut: bool = False


@dataclass
class SessionTurns:
    """Applies requests and replies to one session. Its methods change `state`, and add finished turns to `ended`."""

    state: GatewayState
    now: float
    lease: float
    """How long a turn waits for a tool's result."""
    is_sure: bool
    """Whether the state is known to be whole. Around an outage, other replicas may have turns that it lacks."""
    stored: GatewayRow | None = None
    """What the store has of the session, unless it is down."""
    ended: list[tuple[GatewayTurn, EndedTurn]] = field(default_factory=list)

    def accept(self, call: SessionCall) -> None:
        """Opens or continues the turn of a call whose reply has begun."""
        placement = place(self.state, call)
        if not self._may_leave_nothing(call, placement):
            self._take_in(call, placement)

    def renew(self, call: SessionCall) -> None:
        """Extends the lease of the turn that awaits the call's reply."""
        if turn := self._turn_awaiting(call):
            turn.until = self.now + REQUEST_LEASE

    def fail(self, call: SessionCall, failure: CallFailure) -> None:
        """Marks the call's turn as failed, and ends it unless a retry may follow."""
        if not self._turn_awaiting(call):
            self.accept(call)
        if turn := self._turn_awaiting(call):
            turn.was_cut = failure.was_cut
            self._go_on(turn, "failed", min(_RETRY_LEASE, self.lease))
            if not failure.may_be_retried:
                self._end(turn)

    def answer(self, call: SessionCall, reply: FollowedReply, *, hands_off: bool) -> None:
        """Adds a whole reply to the call's turn, and ends the turn if nothing more is expected."""
        messages = list(reply.messages)
        if not self._turn_awaiting(call):
            placement = place(self.state, call)
            if stored_reply := self._stored_reply_to(placement):
                if hash_of_last(messages) == stored_reply:
                    self._keep_response_id(reply)
                    return
                messages[:1] = [Message.parse(first.raw | {"regenerated": True}) for first in messages[:1]]
            self._take_in(call, placement)
        turn = self._turn_awaiting(call)
        if turn is None:  # a later request has gone on with it
            return
        add_messages(self.state, turn, messages)
        self._keep_response_id(reply)
        turn.tokens += reply.tokens
        turn.awaited = [awaited.id for awaited in reply.open_calls]
        turn.hands_off = hands_off
        if reply.ending == "unread":
            self._go_on(turn, "unread", self.lease)
        elif reply.open_calls or reply.paused:
            self._go_on(turn, "waiting", self.lease)
        elif turn.is_doubtful:
            self._go_on(turn, "answered", min(_DOUBT_LEASE, self.lease))
        else:
            self._go_on(turn, "answered", self.lease)
            self._end(turn)

    def end_expired(self) -> None:
        """Ends the turns that no request has gone on with."""
        for turn in self.state.open_turns:
            if turn.until <= self.now:
                self._end(turn)

    def end_all(self) -> None:
        for turn in self.state.open_turns:
            self._end(turn)

    # Taking in a call

    def _may_leave_nothing(self, call: SessionCall, placement: Placement) -> bool:
        """Whether the call is recorded only if it gets a whole reply.

        That is so for a retry of a turn that has ended, and for what may be a side call.
        """
        if placement.kind == "retries" and placement.turn:
            return not placement.turn.is_open
        return is_doubtful(self.state, call)

    def _stored_reply_to(self, placement: Placement) -> str:
        """Returns the hash of the reply that a retry has had already, or "" if none is stored."""
        turn = placement.turn
        if placement.kind != "retries" or turn is None or turn.is_open or turn.stage != "answered":
            return ""
        return self.state.mark_of(turn).reply

    def _take_in(self, call: SessionCall, placement: Placement) -> None:
        """Begins or continues the turn that a call belongs to, which then awaits the model."""
        if placement.kind == "side_call" or self._is_overtaken(call, placement):
            return
        doubtful = is_doubtful(self.state, call)
        if placement.kind == "begins" or placement.turn is None:
            turn = self._begin(call, placement.turn)
        else:
            turn = self._reopen(placement.turn, call)
            turn.notes = merge_notes(turn.record, turn.notes, call.notes)
            if placement.kind == "retries":
                go_back(turn, call)
            else:
                self._add_from_history(turn, placement.messages, call)
        if _is_edited_main_prompt(turn, call):
            turn.notes = with_missed_request(turn.record, turn.notes)
        turn.caller = call.caller
        turn.request = call.fingerprint
        turn.call_id = call.id
        turn.arrived_at = call.arrived_at
        turn.is_doubtful = doubtful
        turn.was_cut = False
        self._go_on(turn, "asking", REQUEST_LEASE)

    def _is_overtaken(self, call: SessionCall, placement: Placement) -> bool:
        """Whether a later request, whose history includes this one's, has been recorded first."""
        if placement.kind != "begins" and placement.turn:
            turn = placement.turn
            outweighs = call.caller.weight > turn.caller.weight and not call.caller.is_like(turn.caller)
            return turn.arrived_at > call.arrived_at and not (turn.is_doubtful and outweighs)
        added_since = self.state.count - call.turns_before
        if (
            placement.turn
            or added_since <= 0
            or all(turn.arrived_at <= call.arrived_at for turn in self.state.turns)
        ):
            return False
        said = call.turns[-1].mark.user
        # The turn that a tool's result belongs to was counted before the call arrived.
        since = added_since + call.brings_results
        return any(mark.user == said for mark in self.state.marks[-since:])

    def _begin(self, call: SessionCall, displaced: GatewayTurn | None) -> GatewayTurn:
        state = self.state
        if displaced:
            withdraw(state, displaced)
        new = read_new_turn(state, call, self.stored, is_sure=self.is_sure)
        self._finish_earlier_turns(call, new)
        state.found += new.found
        for mark in new.marks:
            add_mark(state, mark)
        turn = GatewayTurn(
            record=new.record,
            pin=call.pin,
            number=new.resumes or state.count,
            first_caller=call.caller,
            first_request=call.fingerprint,
            caller=call.caller,
            request=call.fingerprint,
            notes=merge_notes(new.record, call.notes),
        )
        add_messages(self.state, turn, new.messages)
        if new.record.resumed:  # its beginning is stored already
            count_as_shown(turn, call)
        if new.went_round:
            turn.notes = with_missed_request(turn.record, turn.notes)
        state.turns = [*state.open_turns, turn]
        return turn

    def _finish_earlier_turns(self, call: SessionCall, new: NewTurn) -> None:
        """Ends the turns that came before a new one, with whatever its history adds to them."""
        for turn in list(self.state.turns):
            is_shown = new.anchor is not None and new.anchor.number == turn.number
            unseen = []
            if new.anchor and is_shown and turn.stage != "answered":
                unseen = unseen_part(turn, self.state.mark_of(turn), call.turns[new.anchor.index].rest)
            if unseen:
                self._complete(turn, unseen, call)
            elif turn.is_open and not self._may_go_on_elsewhere(turn, is_shown=is_shown):
                self._end(turn)

    def _may_go_on_elsewhere(self, turn: GatewayTurn, *, is_shown: bool) -> bool:
        """Whether a turn still awaits the model or, around an outage, may be whole in another replica's spool."""
        if turn.stage == "asking" and turn.until > self.now:
            return True
        return not (self.is_sure or is_shown)

    def _complete(self, turn: GatewayTurn, unseen: list[Message], call: SessionCall) -> None:
        """Gives a turn the end that a later history shows, as after the death of the replica that had it."""
        if not turn.is_open:
            turn = self._resume(turn, new_id("t"), turn.active_at)
            turn.active_at += 1e-5  # it goes just after the part that is stored
        if turn.was_cut and unseen[-1].role == "assistant":  # the app has kept half a reply
            unseen[-1] = Message.parse(unseen[-1].raw | {"finish_reason": "length"})
        self._add_from_history(turn, unseen, call)
        if turn.stage != "failed" and count_replies(unseen):
            turn.stage = "answered"
        self._end(turn)

    def _reopen(self, turn: GatewayTurn, call: SessionCall) -> GatewayTurn:
        """Returns the turn that a call goes on with. No stored turn has two pins, or is opened twice."""
        if turn.is_open and turn.pin == call.pin:
            return turn
        if turn.is_open:
            self._end(turn)
        resumed = self._resume(turn, call.id, call.arrived_at)
        resumed.record = replace(call.record, resumed=True)
        resumed.pin = call.pin
        return resumed

    def _resume(self, ended: GatewayTurn, turn_id: str, at: float) -> GatewayTurn:
        record = replace(ended.record, id=turn_id, started_at=at, resumed=True, opening="")
        fresh = {"record": record, "is_open": True, "is_stored": False, "messages": []}
        resumed = ended.model_copy(update=fresh)
        self.state.turns = [resumed if turn is ended else turn for turn in self.state.turns]
        return resumed

    def _add_from_history(self, turn: GatewayTurn, messages: Sequence[Message], call: SessionCall) -> None:
        """Adds messages from a request's history. If one is a reply that bypassed the gateway, the turn is unhooked."""
        asked_for = int(turn.stage in ("asking", "failed", "unread") or call.unopened_pin is not None)
        if count_replies(messages) > asked_for and self.is_sure:
            turn.notes = with_missed_request(turn.record, turn.notes)
        add_messages(self.state, turn, messages)

    def _keep_response_id(self, reply: FollowedReply) -> None:
        if reply.response_id:
            state = self.state
            state.response_ids = [*state.response_ids[1 - MOST_MARKS :], hash_response_id(reply.response_id)]

    def _turn_awaiting(self, call: SessionCall) -> GatewayTurn | None:
        awaiting = (turn for turn in self.state.open_turns if turn.stage == "asking")
        return next((turn for turn in awaiting if turn.call_id == call.id), None)

    def _go_on(self, turn: GatewayTurn, stage: Stage, lease: float) -> None:
        """Puts a turn at a stage, where it may wait for `lease` seconds."""
        turn.stage = stage
        turn.active_at = self.now
        turn.until = self.now + lease
        self.state.changed_at = self.now

    def _end(self, turn: GatewayTurn) -> None:
        """Adds a turn to `ended`, and removes its content from the state."""
        state = self.state
        ended = EndedTurn(
            as_served(turn.record, turn.notes) if turn.notes else turn.record,
            turn.active_at,
            tuple(map(Message.parse, turn.messages)),
            failed=turn.stage in ("asking", "failed"),
            notes=turn.notes,
            signals=((TOKENS, turn.tokens),) if turn.tokens else (),
        )
        self.ended.append((turn.model_copy(), ended))
        state.recorded += count_user_messages(turn)
        state.ended_ids = [*state.ended_ids[1 - _MOST_ENDED_IDS :], turn.record.id]
        turn.is_open = False
        turn.record = replace(turn.record, context={}, attributes={}, opening="")
        turn.messages = []
        turn.notes = None
        turn.tokens = 0


def _is_edited_main_prompt(turn: GatewayTurn, call: SessionCall) -> bool:
    """Whether an unknown prompt is the main agent's with other words in the middle, and not another agent's."""
    first = turn.first_caller
    return call.caller.kind == "unknown" and first.kind == "main" and call.caller.ends == first.ends
