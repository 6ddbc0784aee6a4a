"""Divides a recorded turn into the parts that each agent had of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from migrator.checks.agents import is_automatic_return
from migrator.core.history import HistoryTurn
from migrator.core.messages import Message


@dataclass(frozen=True, slots=True)
class TurnPart:
    """The replies that one agent gave in a row, with their results and any injected context."""

    agent: str
    messages: list[Message] = field(default_factory=list)
    """There are none if the agent had no part in the recorded turn."""

    @property
    def injected_context(self) -> list[list[Message]]:
        """The system messages, grouped by how many replies came before them."""
        groups: list[list[Message]] = [[]]
        for message in self.messages:
            if message.role == "assistant":
                groups.append([])
            elif message.role == "system":
                groups[-1].append(message)
        return groups

    @property
    def automatic_return(self) -> list[Message]:
        """The handoff that the framework added after the agent's answer, with its result."""
        for index, (previous, message) in enumerate(pairwise(self.messages), 1):
            if is_automatic_return(previous, message):
                return [each for each in self.messages[index:] if each.role != "system"]
        return []

    @property
    def ends_with_answer(self) -> bool:
        """Whether the agent finished by answering, so that it was the app which chose any next agent."""
        replies = [message for message in self.messages if message.role == "assistant"]
        return bool(self.automatic_return or (replies and not replies[-1].calls))

    def ended_by(self, reply: Message) -> bool:
        """Return whether a new reply calls a tool that the agent called only in its last recorded one."""
        called = [{call.name for call in each.calls} for each in self.messages if each.role == "assistant"]
        if not called:
            return False
        closing = called[-1].difference(*called[:-1])
        return any(call.name in closing for call in reply.calls)


def split_turn(turn: HistoryTurn) -> list[TurnPart]:
    """Return the parts of a turn that has a reply. Its replies must be marked with their agents."""
    parts = [TurnPart(turn.replies[0].agent)]
    for message in turn.messages[1:]:
        if message.role == "assistant" and message.agent != parts[-1].agent:
            parts.append(TurnPart(message.agent))
        parts[-1].messages.append(message)
    return parts


def injected_context(parts: Sequence[TurnPart]) -> list[Message]:
    return [message for part in parts for message in part.messages if message.role == "system"]
