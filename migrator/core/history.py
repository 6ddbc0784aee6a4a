"""Divides a session's messages into turns, and pairs each tool call with its result."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from migrator.core.messages import Message, ToolCall


@dataclass(frozen=True, slots=True)
class ToolUse:
    """A tool call, with its result if it has one. The positions are indexes into the session's messages."""

    call: ToolCall
    position: int
    result: Message | None = None
    result_position: int | None = None


@dataclass(frozen=True, slots=True)
class HistoryTurn:
    """One user message and everything that follows it, up to the next user message."""

    number: int
    """Turns count from 1."""
    position: int
    """The index of its user message in the session's messages."""
    messages: tuple[Message, ...]
    uses: tuple[ToolUse, ...]

    @property
    def user_text(self) -> str:
        return self.messages[0].text

    @property
    def replies(self) -> list[Message]:
        return [message for message in without_replaced_replies(self.messages) if message.role == "assistant"]

    @property
    def reply_text(self) -> str:
        """Joins all that the agent said in this turn. A message with no text gives its `refusal` instead."""
        texts = [message.text if message.text.strip() else message.refusal for message in self.replies]
        return "\n\n".join(filter(None, texts))

    @property
    def calls(self) -> list[ToolCall]:
        return [use.call for use in self.uses]

    @property
    def answered(self) -> bool:
        return bool(self.replies)

    @property
    def finished(self) -> bool:
        """Whether the agent gave a final reply, and did not stop at a tool call or its result."""
        replies = self.replies
        return bool(replies) and not replies[-1].calls


@dataclass(frozen=True, slots=True)
class History:
    """A session's messages, with the turns and tool uses that they make up. Build one with `History.of`."""

    messages: tuple[Message, ...]
    turns: tuple[HistoryTurn, ...]
    uses: tuple[ToolUse, ...]
    orphan_results: tuple[int, ...]
    """The positions of tool results whose call is not among the messages."""
    paired_by_order: tuple[int, ...]
    """The positions of tool results that have no call id, and so were paired with a call by their order."""

    @classmethod
    def of(cls, messages: Iterable[Message]) -> Self:
        in_order = tuple(messages)
        uses, orphan_results, paired_by_order = _pair_calls_with_results(in_order)
        turns = tuple(_split_into_turns(in_order, uses))
        return cls(in_order, turns, uses, orphan_results, paired_by_order)

    @property
    def preamble(self) -> tuple[Message, ...]:
        """Returns the messages before the first turn, such as a greeting or injected context."""
        if not self.turns:
            return self.messages
        return self.messages[: self.turns[0].position]

    @property
    def unanswered_calls(self) -> list[ToolUse]:
        return [use for use in self.uses if use.result is None]

    @property
    def awaited_calls(self) -> list[ToolUse]:
        """Returns the calls of the latest turn that have no result yet. Those of earlier turns were abandoned."""
        since = self.turns[-1].position if self.turns else 0
        return [use for use in self.unanswered_calls if use.position >= since]

    @property
    def min_app_turns(self) -> int:
        """Returns the fewest turns that the app can have taken.

        It may send several user messages in a row in one turn.
        """
        return sum(turn.number == 1 or self.messages[turn.position - 1].role != "user" for turn in self.turns)

    @property
    def answered_turns(self) -> list[HistoryTurn]:
        return [turn for turn in self.turns if turn.answered]


def without_replaced_replies(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Leaves out each reply that a regenerated one has replaced. Calls stay, since they may have been run."""
    in_order = tuple(messages)
    replaced = replaced_replies(in_order)
    return tuple(message for position, message in enumerate(in_order) if position not in replaced)


def replaced_replies(messages: Sequence[Message]) -> set[int]:
    """Returns the positions of the replies that a regenerated one has replaced."""
    replaced = set()
    replies: list[int] = []  # those since the last message of any other kind
    for position, message in enumerate(messages):
        if message.regenerated:
            replaced.update(replies)
            replies.clear()
        if message.role == "assistant" and not message.calls:
            replies.append(position)
        else:
            replies.clear()
    return replaced


def _pair_calls_with_results(
    messages: tuple[Message, ...],
) -> tuple[tuple[ToolUse, ...], tuple[int, ...], tuple[int, ...]]:
    """Returns the tool uses, the positions of results with no call, and the positions of those paired by order.

    Apps reuse and lose call ids, so a result answers the nearest earlier call that fits and has no result yet.
    """
    uses: list[ToolUse] = []
    unanswered: list[int] = []  # indexes into `uses`
    orphan_results = []
    paired_by_order = []
    for position, message in enumerate(messages):
        for call in message.calls:
            unanswered.append(len(uses))
            uses.append(ToolUse(call, position))
        if message.role != "tool":
            continue
        candidates = [i for i in unanswered if uses[i].call.id == message.call_id]
        if not candidates:  # a result with no id fits any call, and a call with no id fits any result
            candidates = [i for i in unanswered if not (message.call_id and uses[i].call.id)]
        if not candidates:
            orphan_results.append(position)
            continue
        latest_position = uses[candidates[-1]].position
        nearest = [i for i in candidates if uses[i].position == latest_position]
        chosen = nearest[0]
        call = uses[chosen].call
        if not message.call_id and (len(nearest) > 1 or call.id):
            paired_by_order.append(position)
        unanswered.remove(chosen)
        uses[chosen] = ToolUse(call, latest_position, message, position)
    return tuple(uses), tuple(orphan_results), tuple(paired_by_order)


def _split_into_turns(messages: tuple[Message, ...], uses: tuple[ToolUse, ...]) -> Iterator[HistoryTurn]:
    starts = [position for position, message in enumerate(messages) if message.role == "user"]
    positions = [use.position for use in uses]
    for number, (start, end) in enumerate(pairwise([*starts, len(messages)]), 1):
        uses_in_turn = uses[bisect_left(positions, start) : bisect_left(positions, end)]
        yield HistoryTurn(number, start, messages[start:end], uses_in_turn)
