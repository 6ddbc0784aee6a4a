"""Describes one request to the model as a part of its session, and decides which turn it belongs to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from migrator.core.fingerprints import HASH_LENGTH
from migrator.core.messages import Message
from migrator.core.sessions import Pin
from migrator.core.turn_reports import TurnNotes
from migrator.core.values import sha256
from migrator.gateway.histories import (
    Anchor,
    ShownTurn,
    after_last_reply,
    find_anchor,
    hash_of_last,
    split_history,
    unseen_part,
)
from migrator.gateway.session_state import Caller, GatewayState, GatewayTurn
from migrator.store.tables.turns import TurnRecord

_MESSAGES_IN_FINGERPRINT = 4


@dataclass
class SessionCall:
    """One request of a session. The fields from `arrived_at` on are set once its pin has been chosen."""

    record: TurnRecord
    """The record of the turn that it would begin. Its id is the call's own too."""
    caller: Caller
    history: list[Message]
    is_marked_retry: bool = False
    previous_response: str = ""
    conversation: str = ""
    prompt: str = ""
    """The known prompt that it has, with its slots unfilled."""
    arrived_at: float = 0
    pin: Pin | None = None
    notes: TurnNotes | None = None
    turns_before: int = 0
    """How many user messages its session had had when it arrived."""
    unopened_pin: Pin | None = None
    """The pin of an earlier request that was then still under way, and whose turn was not open yet."""
    is_marked_busy: bool = False
    """Whether the store knows that it awaits the model."""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def session_id(self) -> str:
        return self.record.session_id

    @property
    def only_new_items(self) -> bool:
        """Whether the upstream keeps the history, so that `history` is only what is new."""
        return bool(self.previous_response or self.conversation)

    @cached_property
    def turns(self) -> list[ShownTurn]:
        return split_history(self.history)

    @cached_property
    def tail(self) -> list[Message]:
        """Returns the messages of its history that follow the last reply."""
        return after_last_reply(self.history)

    @property
    def brings_results(self) -> bool:
        return any(message.role == "tool" for message in self.tail)

    @property
    def has_earlier_turns(self) -> bool:
        """Whether its history shows an earlier turn of its session."""
        return bool(self.previous_response) or any(turn.opening and turn.rest for turn in self.turns[:-1])

    @cached_property
    def fingerprint(self) -> str:
        """Returns a hash that is the same for a request and its retry."""
        said = [message for message in self.history if message.role != "system"]
        hashes = [(hash_of_last([message]), message.call_id) for message in said[-_MESSAGES_IN_FINGERPRINT:]]
        return sha256(f"{self.previous_response} {self.conversation} {len(said)} {hashes}")[:HASH_LENGTH]

    def anchor_in(self, state: GatewayState) -> Anchor | None:
        """Finds the latest known turn in its history. A user's message that it ends with is taken to be new."""
        ends_in_results = self.brings_results and not any(message.role == "user" for message in self.tail)
        return find_anchor(state, self.turns if ends_in_results else self.turns[:-1])


@dataclass(frozen=True, slots=True)
class Placement:
    """What a call is to its session."""

    kind: Literal["begins", "continues", "retries", "side_call"]
    turn: GatewayTurn | None = None
    """The turn that it continues or retries, or the doubtful one that it takes the place of."""
    messages: tuple[Message, ...] = ()
    """What it adds to the turn that it continues."""


def place(state: GatewayState, call: SessionCall) -> Placement:
    """Decides what a call is to its session. It changes nothing."""
    for turn in reversed(state.turns):
        if placement := _place_in(state, turn, call):
            return placement
    if not _may_begin(state, call):
        return Placement("side_call")
    return Placement("begins")


def _place_in(state: GatewayState, turn: GatewayTurn, call: SessionCall) -> Placement | None:
    """Returns what the call is to one turn, or None if it has nothing to do with that turn."""
    if _displaces(state, turn, call):
        return Placement("begins", turn)
    if turn.hands_off and turn.stage == "waiting" and not call.brings_results and call.caller.kind != "main":
        # A framework may hide a handoff from the next agent, or retell it as the user's words.
        results = (Message.of("tool", "[handed off]", tool_call_id=call_id) for call_id in turn.awaited)
        return Placement("continues", turn, tuple(results))
    if call.fingerprint in (turn.first_request, turn.request):
        is_its_agent = call.caller.is_like(turn.caller) or call.caller.is_like(turn.first_caller)
        if not is_its_agent and call.caller.weight < turn.caller.weight and call.caller.kind != "main":
            return Placement("side_call")
        if not _says_it_again(state, turn, call):
            return Placement("retries", turn)
    if _goes_back_within(state, turn, call):
        return Placement("retries", turn)
    added = _added_to(state, turn, call)
    if added is None:
        return None
    return Placement("continues", turn, tuple(added))


def _displaces(state: GatewayState, turn: GatewayTurn, call: SessionCall) -> bool:
    """Whether the call shows that a doubtful turn was a side call.

    It does if it looks more like the main agent's (see `Caller.weight`), and its history lacks that turn's reply.
    """
    if not (turn.is_doubtful and turn.is_open) or call.caller.is_like(turn.caller):
        return False
    if not turn.caller.is_like(turn.first_caller):  # only its last reply is in doubt
        return False
    has_its_reply = any(sent.mark.reply == state.mark_of(turn).reply for sent in call.turns)
    return call.caller.weight > turn.caller.weight and not has_its_reply


def _says_it_again(state: GatewayState, turn: GatewayTurn, call: SessionCall) -> bool:
    """Whether a request that is just like the last is a new turn, from an app that sends little or no history."""
    if turn.stage != "answered" or call.is_marked_retry or call.previous_response or call.brings_results:
        return False
    if len(call.turns) == 1:
        return bool(call.conversation) or state.count > 1
    # The turn before the user's message is the one that has just been answered.
    return call.turns[-2].mark == state.mark_of(turn)


def _goes_back_within(state: GatewayState, turn: GatewayTurn, call: SessionCall) -> bool:
    """Whether the call takes an answered turn up again, from a tool's result that the turn has already."""
    if turn.stage != "answered" or not call.brings_results or call.caller.kind == "unknown":
        return False
    if not _is_in_last_turn(call.anchor_in(state), turn, call):
        return False
    return not unseen_part(turn, state.mark_of(turn), call.turns[-1].rest)


def _added_to(state: GatewayState, turn: GatewayTurn, call: SessionCall) -> list[Message] | None:
    """Returns what the call adds to the turn, or None if it does not go on with that."""
    if turn.stage == "waiting" and not turn.awaited and not call.tail:  # the model had paused
        return []
    if not call.brings_results:
        return None
    if turn.stage == "waiting" and any(message.call_id in turn.awaited for message in call.tail):
        anchor = call.anchor_in(state)
        # Call ids may be used again, so the history must not show more replies than the turn has.
        if not _is_in_last_turn(anchor, turn, call):
            return call.tail
    if turn.stage == "answered" and call.caller.kind == "unknown":
        return None
    if _is_in_last_turn(call.anchor_in(state), turn, call):
        return unseen_part(turn, state.mark_of(turn), call.turns[-1].rest) or call.tail
    if turn.stage != "answered" and (call.only_new_items or not call.turns[-1].opening):
        return call.history if call.only_new_items else call.tail
    return None


def _is_in_last_turn(anchor: Anchor | None, turn: GatewayTurn, call: SessionCall) -> bool:
    """Whether the history's last user message is the turn's."""
    return anchor == Anchor(len(call.turns) - 1, turn.number) and bool(call.turns[-1].opening)


def _may_begin(state: GatewayState, call: SessionCall) -> bool:
    """Whether a call that is no part of a known turn is a turn of its own."""
    caller = call.caller
    if not call.turns:
        return False
    if caller.kind == "main":
        return True
    if not state.turns:
        return caller.kind != "unknown"
    latest = state.turns[-1]
    if caller.kind == "guessed":
        is_known = caller.is_like(latest.caller) or caller.is_like(latest.first_caller)
        return is_known or caller.weight >= latest.caller.weight
    # After a handoff, an app may send the next turn straight to the agent that answered.
    answered_last = latest.caller.kind != "main" and caller.is_like(latest.caller)
    if caller.kind == "unknown" and not answered_last:
        return False
    if call.only_new_items:
        return True
    anchor = call.anchor_in(state)
    return anchor is not None and anchor.number == state.count


def was_handed_to(state: GatewayState, call: SessionCall, placement: Placement) -> bool:
    """Whether the call is from an agent that another has handed the conversation to, in this turn or before."""
    turn = placement.turn or next(reversed(state.turns), None)
    if turn is None:
        return False
    if call.caller.is_like(turn.caller):
        return turn.caller.was_handed_to
    return placement.kind == "continues" and not call.caller.is_like(turn.first_caller)


def is_doubtful(state: GatewayState, call: SessionCall) -> bool:
    """Whether a call may yet prove to be a side call that came before the main agent's."""
    if call.caller.kind == "main" or call.caller.has_tools:
        return False
    if not state.turns:
        return True
    latest = state.turns[-1]
    if latest.is_open and latest.is_doubtful and call.fingerprint == latest.request:
        return True
    return not (latest.hands_off or call.caller.is_like(latest.caller))
