"""The two sides of a comparison."""

from collections.abc import Iterator
from dataclasses import dataclass

from migrator.core.history import History, HistoryTurn
from migrator.core.instructions import Instructions
from migrator.core.messages import ToolCall

STUB = "[migrator stub: this call is not in the recording, so the tool was not run and there is no result]"
"""What a replayed call gets in place of a result."""


@dataclass(frozen=True, slots=True)
class Pair:
    """A recording and a candidate with the same user messages. The candidate may stop early."""

    original: History
    candidate: History
    old: Instructions
    new: Instructions
    """Both have their slots unfilled, so they hold nothing of any one user."""
    read_only: frozenset[str]
    context: str = ""
    """The values of the slots and the rest of the user's context, as JSON."""
    only: frozenset[int] | None = None
    """The numbers of the turns to compare, if not all."""

    def turns(self) -> Iterator[tuple[HistoryTurn, HistoryTurn]]:
        """Each turn that has a recorded reply, beside the candidate's."""
        both = zip(self.original.turns, self.candidate.turns, strict=False)
        return ((was, now) for was, now in both if was.answered)

    def writes(self, turn: HistoryTurn) -> list[ToolCall]:
        return [call for call in turn.calls if call.name not in self.read_only]
