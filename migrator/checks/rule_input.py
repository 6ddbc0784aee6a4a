"""The input of the rules: a recorded conversation beside the one that is compared with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from migrator.checks.handoffs import Handoffs
from migrator.core.history import History, HistoryTurn
from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall

STUB = "[migrator stub: this call is not in the recording, so the tool was not run and there is no result]"
"""The text that a replayed call gets when the recording has no result for it."""


@dataclass(frozen=True, slots=True)
class HistoryPair:
    """A recorded history and a candidate history with the same user messages.

    The candidate is a replay or a second recording, and may stop early. Throughout the checks, `was` is a turn or a
    text of the original, and `now` is the candidate's.
    """

    original: History
    candidate: History
    old: Instructions
    new: Instructions
    """Both `old` and `new` have their slots unfilled, so they contain nothing about any one user.

    Their `prompt` joins those of all the agents that speak. Tools and calls go by their new names throughout.
    """
    read_only: frozenset[str]
    context: str = ""
    """The values of the slots and the rest of the user's context, as JSON."""
    only: frozenset[int] | None = None
    """The numbers of the turns to compare, if not all."""
    handoffs: Handoffs = field(default_factory=Handoffs)
    summaries: tuple[Message, ...] = ()
    """What the model was told in place of older messages."""

    def turns(self) -> Iterator[tuple[HistoryTurn, HistoryTurn]]:
        """Yield each turn that has a recorded reply, beside the candidate's."""
        both = zip(self.original.turns, self.candidate.turns, strict=False)
        return ((was, now) for was, now in both if was.answered)

    def includes(self, turn_number: int) -> bool:
        """Return whether this turn is one of those to compare."""
        return self.only is None or turn_number in self.only

    def writes(self, turn: HistoryTurn) -> list[ToolCall]:
        """Return the turn's calls to tools that change state."""
        return [call for call in turn.calls if call.name not in self.read_only]
