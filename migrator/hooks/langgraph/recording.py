"""Picks a turn's own messages out of a graph's input and of what its nodes return."""

import threading
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langgraph.types import Command, Overwrite

from migrator.hooks.open_turn import OpenTurn


def messages_in(value: Any) -> list[BaseMessage]:
    """Returns the messages in a state, an update or a command, or in a list of them."""
    return convert_to_messages(_raw_messages(value))


def _raw_messages(value: Any) -> Iterator[Any]:
    if isinstance(value, Command):
        yield from _raw_messages(value.update)
    elif isinstance(value, list | tuple):
        for one in value:
            yield from _raw_messages(one)
    elif isinstance(value, BaseMessage):
        yield value
    elif isinstance(value, Mapping):
        yield from _as_list(value.get("messages"))
    else:
        yield from _as_list(getattr(value, "messages", None))


def _as_list(messages: Any) -> list[Any]:
    if isinstance(messages, Overwrite):
        messages = messages.value
    if isinstance(messages, list):
        return messages
    if messages is None:
        return []
    return [messages]


class Recorder:
    """Records each message once. A node may return the whole history, so what it was given is not new."""

    def __init__(self, turn: OpenTurn) -> None:
        self._turn = turn
        self._lock = threading.Lock()
        self._ids: set[str] = set()
        self._without_id: list[tuple[str, str, str]] = []
        """The messages that were recorded before the graph gave them an id."""

    def run_started(self, inputs: Any) -> None:
        """Records what the user has just said. An app with no checkpointer passes the history before it."""
        said = takewhile(lambda one: not _is_from_agent(one), reversed(messages_in(inputs)))
        self._turn.record(reversed([one for one in said if one.type != "remove"]))

    def node_started(self, inputs: Any) -> None:
        with self._lock:
            for message in messages_in(inputs):
                self._note(message)

    def node_ended(self, outputs: Any, agent_name: str, runs_tools: bool) -> None:
        messages = messages_in(outputs)
        if runs_tools:  # a handoff returns the history too, which the tool node was not given
            results = takewhile(lambda one: isinstance(one, ToolMessage), reversed(messages))
            messages = list(results)[::-1]
        with self._lock:
            new: list[BaseMessage] = []
            for message in messages:
                if not self._note(message):
                    new.clear()  # what comes before an old message, such as a summary, is not this turn's
                elif _is_from_agent(message):
                    new.append(message)
            self._without_id += [_likeness(message) for message in new if message.id is None]
            self._turn.record(new, agent_name)

    def _note(self, message: BaseMessage) -> bool:
        """Remembers a message, and returns whether it is new."""
        if message.id in self._ids:
            return False
        if message.id:
            self._ids.add(message.id)
        if _likeness(message) not in self._without_id:
            return True
        if message.id:
            self._without_id.remove(_likeness(message))
        return False


def _is_from_agent(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage | ToolMessage)


def _likeness(message: BaseMessage) -> tuple[str, str, str]:
    calls = getattr(message, "tool_call_id", None) or getattr(message, "tool_calls", None)
    return message.type, message.text, str(calls)
