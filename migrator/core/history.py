"""The structure of a list of messages: its turns, and which result answers which call."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from migrator.core.messages import Message, ToolCall


@dataclass(frozen=True, slots=True)
class ToolUse:
    """A call and, once there is one, its result. Positions index the session's messages."""

    call: ToolCall
    position: int
    result: Message | None = None
    result_position: int | None = None


@dataclass(frozen=True, slots=True)
class HistoryTurn:
    """One user message and all that follows, up to the next."""

    number: int
    position: int
    messages: tuple[Message, ...]
    uses: tuple[ToolUse, ...]

    @property
    def user_text(self) -> str:
        return self.messages[0].text

    @property
    def replies(self) -> list[Message]:
        return [message for message in self.messages if message.role == "assistant"]

    @property
    def reply_text(self) -> str:
        """All that the agent said in this turn, with the API's refusal field if it used that."""
        said = (message.text if message.text.strip() else message.refusal for message in self.replies)
        return "\n\n".join(text for text in said if text)

    @property
    def calls(self) -> list[ToolCall]:
        return [use.call for use in self.uses]

    @property
    def answered(self) -> bool:
        return any(message.role == "assistant" for message in self.messages)

    @property
    def finished(self) -> bool:
        """Whether the agent had its last word, rather than stopping at a call or its result."""
        return self.answered and not self.replies[-1].calls


@dataclass(frozen=True, slots=True)
class History:
    messages: tuple[Message, ...]
    turns: tuple[HistoryTurn, ...]
    uses: tuple[ToolUse, ...]
    orphans: tuple[int, ...]
    """Positions of results whose call is gone."""
    guessed: tuple[int, ...]
    """Positions of results that have no id and were paired by order."""

    @classmethod
    def of(cls, messages: Iterable[Message]) -> Self:
        held = tuple(messages)
        uses, orphans, guessed = _pair(held)
        return cls(held, tuple(_turns(held, uses)), uses, orphans, guessed)

    @property
    def preamble(self) -> tuple[Message, ...]:
        """What comes before the first turn, such as a greeting or injected context."""
        return self.messages[: self.turns[0].position] if self.turns else self.messages

    @property
    def unanswered_calls(self) -> list[ToolUse]:
        return [use for use in self.uses if use.result is None]

    @property
    def awaited_calls(self) -> list[ToolUse]:
        """Unanswered calls that the user has not yet talked past."""
        since = self.turns[-1].position if self.turns else 0
        return [use for use in self.unanswered_calls if use.position >= since]

    @property
    def asks(self) -> int:
        return sum(turn.number == 1 or self.messages[turn.position - 1].role != "user" for turn in self.turns)

    @property
    def answered_turns(self) -> list[HistoryTurn]:
        return [turn for turn in self.turns if turn.answered]


def _pair(messages: tuple[Message, ...]) -> tuple[tuple[ToolUse, ...], tuple[int, ...], tuple[int, ...]]:
    """Ids get reused and lost, so a result answers the nearest earlier open call that fits."""
    uses: list[ToolUse] = []
    still_open: list[int] = []
    orphans, guessed = [], []
    for position, message in enumerate(messages):
        for call in message.calls:
            still_open.append(len(uses))
            uses.append(ToolUse(call, position))
        if message.role != "tool":
            continue
        fitting = [i for i in still_open if uses[i].call.id == message.call_id]
        if not fitting:
            fitting = [i for i in still_open if not (message.call_id and uses[i].call.id)]
        if not fitting:
            orphans.append(position)
            continue
        nearest = [i for i in fitting if uses[i].position == uses[fitting[-1]].position]
        if not message.call_id and (len(nearest) > 1 or uses[nearest[0]].call.id):
            guessed.append(position)
        still_open.remove(chosen := nearest[0])
        uses[chosen] = ToolUse(uses[chosen].call, uses[chosen].position, message, position)
    return tuple(uses), tuple(orphans), tuple(guessed)


def _turns(messages: tuple[Message, ...], uses: tuple[ToolUse, ...]) -> Iterator[HistoryTurn]:
    starts = [position for position, message in enumerate(messages) if message.role == "user"]
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(messages)], strict=False), 1):
        yield HistoryTurn(
            number, start, messages[start:end], tuple(u for u in uses if start <= u.position < end)
        )
