"""Adds messages to an open turn or takes them back, and keeps its session's marks in step."""

from collections.abc import Sequence

from migrator.core.messages import Message
from migrator.gateway.calls import SessionCall
from migrator.gateway.histories import after_last_reply, count_replies, hash_of_last
from migrator.gateway.session_state import GatewayState, GatewayTurn, TurnMark

MOST_MARKS = 200


def add_messages(state: GatewayState, turn: GatewayTurn, messages: Sequence[Message]) -> None:
    was_reply = False
    for message in messages:
        turn.messages.append(message.raw)
        if message.role == "user":
            add_mark(state, TurnMark(user=hash_of_last([message])))
            turn.number = state.count
            turn.replies = 0
            turn.results = 0
        elif message.role == "assistant":
            state.mark_of(turn).reply = hash_of_last([message])
            turn.replies += not was_reply
            turn.results = 0
        else:
            turn.results += 1
        was_reply = message.role == "assistant"


def add_mark(state: GatewayState, mark: TurnMark) -> None:
    state.marks = [*state.marks[1 - MOST_MARKS :], mark]
    state.count += 1


def go_back(turn: GatewayTurn, retry: SessionCall) -> None:
    """Takes a turn back to where a retry has it. Calls that were made and answered stay in the transcript."""
    while turn.messages and turn.messages[-1]["role"] == "assistant":
        turn.messages.pop()
    if retry.fingerprint == turn.first_request:
        turn.first_caller = retry.caller
    count_as_shown(turn, retry)


def count_as_shown(turn: GatewayTurn, call: SessionCall) -> None:
    """Sets how many replies and results a turn has to what the call's history shows of it."""
    rest = call.turns[-1].rest
    turn.replies = count_replies(rest)
    turn.results = len(after_last_reply(rest))


def withdraw(state: GatewayState, turn: GatewayTurn) -> None:
    """Forgets a doubtful turn that has proved to be a side call."""
    state.turns.remove(turn)
    if turn.number == state.count:
        said = count_user_messages(turn)
        del state.marks[len(state.marks) - said :]
        state.count -= said


def count_user_messages(turn: GatewayTurn) -> int:
    return sum(Message.parse(raw).role == "user" for raw in turn.messages)
