"""Describes the summaries that a framework sent to the model in place of a session's older messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class Compaction:
    """A summary that the model saw in place of the messages from `start` up to `end`.

    The positions are indexes into the session's messages, which still include those that were summarized.
    `start` equals `end` if the source no longer has them.
    """

    summary: Message
    start: int
    end: int
    position: int
    """How many messages the session had when the summary was written. It applies to every later reply."""

    def to_data(self) -> JsonObject:
        return {"summary": self.summary.raw, "start": self.start, "end": self.end, "position": self.position}

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        return cls(Message.parse(data["summary"]), data["start"], data["end"], data["position"])


def apply_compactions(
    recorded: History, compactions: Sequence[Compaction], messages: Sequence[Message]
) -> tuple[Message, ...]:
    """Returns what the model is sent after `messages`, with the summaries that it had at that point of the recording.

    `messages` has the recording's turns from the first on, though their replies may be new ones.
    """
    if not compactions:
        return tuple(messages)
    played = History.of(messages)
    in_effect = [compaction for compaction in compactions if _is_in_effect(compaction, recorded, played)]
    if not in_effect:
        return tuple(messages)
    # A summary may end inside a turn. New replies cannot be cut at that place, so that turn is sent as recorded.
    end = max(compaction.end for compaction in in_effect)
    cut_turns = sum(turn.position < end for turn in recorded.turns)
    older = recorded.messages[: _start_of_turn(recorded, cut_turns + 1)]
    newer = played.messages[_start_of_turn(played, cut_turns + 1) :]
    return (*_summarized(older, in_effect), *newer)


def _is_in_effect(compaction: Compaction, recorded: History, played: History) -> bool:
    """Whether the summary had been written when the recording was as far on as `played` is."""
    number = len(played.turns)
    if number > len(recorded.turns):
        return True
    if number == 0:
        return False
    turn = recorded.turns[number - 1]
    if compaction.end > turn.position:
        return False  # it tells how this very turn went, which would give the recorded answer away
    if compaction.position >= turn.position + len(turn.messages) and turn.answered:
        return False
    replies_before = [
        m for m in recorded.messages[turn.position : compaction.position] if m.role == "assistant"
    ]
    return len(played.turns[-1].replies) >= len(replies_before)


def _start_of_turn(history: History, number: int) -> int:
    if number > len(history.turns):
        return len(history.messages)
    return history.turns[number - 1].position


def _summarized(messages: Sequence[Message], compactions: Sequence[Compaction]) -> Iterator[Message]:
    """Yields the messages, with each summary in place of those that it covers.

    A summary replaces an earlier one that it covers in full. Two that only overlap are both sent.
    """
    kept: list[Compaction] = []
    for compaction in compactions:
        kept = [old for old in kept if old.start < compaction.start or old.end > compaction.end]
        kept.append(compaction)
    position = 0
    for compaction in sorted(kept, key=lambda compaction: compaction.end):
        yield from messages[position : compaction.start]
        yield compaction.summary
        position = compaction.end
    yield from messages[position:]
