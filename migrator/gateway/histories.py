"""Compares the history in a request with the turns that the gateway has seen.

Apps trim a history, drop its tool calls, and add retrieved text to a user's message for one request only. So it is
compared turn by turn, and a turn is recognised by either its user's message or its last reply.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, groupby, takewhile

from migrator.core.fingerprints import HASH_LENGTH, fingerprint
from migrator.core.messages import Message
from migrator.gateway.session_state import GatewayState, GatewayTurn, TurnMark

_TURNS_COMPARED = 4


@dataclass(frozen=True)
class ShownTurn:
    """One user message of a request's history, and what follows it. The first may have no user message."""

    opening: list[Message]
    """The user's message, after any system messages that came just before it."""
    rest: list[Message]

    @property
    def messages(self) -> list[Message]:
        return [*self.opening, *self.rest]

    @property
    def ends_in_words(self) -> bool:
        """Whether its last reply has no call."""
        replies = list(filter(_is_reply, self.rest))
        return bool(replies) and not replies[-1].calls

    @cached_property
    def mark(self) -> TurnMark:
        replies = [message for message in self.rest if message.role == "assistant"]
        return TurnMark(user=hash_of_last(self.opening), reply=hash_of_last(replies))


@dataclass(frozen=True, slots=True)
class Anchor:
    """The latest known turn that a history shows."""

    index: int
    """Its place among the history's turns."""
    number: int
    """Its number in the session."""


def hash_of_last(messages: Sequence[Message]) -> str:
    if not messages:
        return ""
    return fingerprint(messages[-1])[:HASH_LENGTH]


def split_history(history: Sequence[Message]) -> list[ShownTurn]:
    turns = [ShownTurn([], [])]
    for message in history:
        rest = turns[-1].rest
        if message.role != "user":
            rest.append(message)
            continue
        opening = [message]
        while rest and rest[-1].role == "system":
            opening.insert(0, rest.pop())
        turns.append(ShownTurn(opening, []))
    return [turn for turn in turns if turn.opening or turn.rest]


def find_anchor(state: GatewayState, turns: Sequence[ShownTurn]) -> Anchor | None:
    """Finds the latest of the session's turns among `turns`. Returns None if they show none of them."""
    if not turns or not state.marks:
        return None
    unnumbered = int(not turns[0].opening)
    if len(turns) - unnumbered <= state.count and turns[-1].mark == state.marks[-1]:  # as nearly always
        return Anchor(len(turns) - 1, state.count)
    for newest in reversed(range(len(state.marks))):
        marks = state.marks[max(0, newest + 1 - _TURNS_COMPARED) : newest + 1]
        number = state.count - (len(state.marks) - 1 - newest)
        fits = [(_fit(marks, turns[: index + 1]), index) for index in _showing(marks[-1], turns)]
        if not fits:
            continue
        # Where a user repeats themselves, a history that is whole has the turn at its own number.
        _, index = max(fits, key=lambda fit: (fit[0], fit[1] + 1 - unnumbered == number, fit[1]))
        if not _shows_an_older_turn(state.marks[:newest], marks[-1], turns[index].mark):
            return Anchor(index, number)
    return None


def _showing(mark: TurnMark, turns: Sequence[ShownTurn]) -> list[int]:
    """Returns the indexes of the turns that match the mark.

    A match on a reply that calls a tool is not enough, since many turns make the same call.
    """
    alike = (index for index, turn in enumerate(turns) if _likeness(mark, turn.mark))
    return [index for index in alike if mark.user == turns[index].mark.user or turns[index].ends_in_words]


def _shows_an_older_turn(older: Sequence[TurnMark], mark: TurnMark, shown: TurnMark) -> bool:
    """Whether `shown` is only partly like `mark`, and is just like an older mark, as after an edit."""
    return bool(mark.reply) and shown != mark and shown in older


def _likeness(one: TurnMark, other: TurnMark) -> int:
    """Scores two marks. A user's message counts for more, since a model often gives the same short reply."""
    same_user = bool(one.user) and one.user == other.user
    same_reply = bool(one.reply) and one.reply == other.reply
    return 2 * same_user + same_reply


def _fit(marks: Sequence[TurnMark], turns: Sequence[ShownTurn]) -> int:
    """Scores how well the marks and the turns agree, from their ends backwards."""
    pairs = zip(reversed(marks), reversed(turns), strict=False)
    return sum(takewhile(bool, (_likeness(mark, turn.mark) for mark, turn in pairs)))


def count_replies(messages: Sequence[Message]) -> int:
    """Counts replies. An app may send one back as several messages in a row."""
    return sum(is_reply for is_reply, _ in groupby(messages, _is_reply))


def unseen_part(turn: GatewayTurn, mark: TurnMark, shown: Sequence[Message]) -> list[Message]:
    """Returns what a turn lacks of `shown`, which is what a history has after the turn's user message."""
    if turn.replies and not any(message.calls for message in shown):  # the app keeps only a turn's last reply
        replies = list(filter(_is_reply, shown))
        return [] if hash_of_last(replies) == mark.reply else replies[-1:]
    rest = list(shown)
    for _ in range(turn.replies):
        rest = list(dropwhile(_is_reply, dropwhile(_is_no_reply, rest)))
    results = len(list(takewhile(_is_no_reply, rest)))
    return rest[min(results, turn.results) :]


def after_last_reply(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(_is_no_reply, reversed(messages)))[::-1]


def _is_reply(message: Message) -> bool:
    return message.role == "assistant"


def _is_no_reply(message: Message) -> bool:
    return message.role != "assistant"
