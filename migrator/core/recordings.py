"""A recording is a conversation with its timing, which can be played back in place of a model."""

from dataclasses import dataclass
from typing import Self

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.sessions import Transcript


@dataclass(frozen=True, slots=True)
class Recording:
    """One session's instructions and messages, with the time of each message."""

    session_id: str
    instructions: Instructions
    """The prompt is empty if the recording has none."""
    history: History
    offsets: tuple[float, ...]
    """For each message, the seconds since the recording began."""

    @classmethod
    def of(cls, transcript: Transcript, instructions: Instructions) -> Self:
        """Makes a recording of a transcript.

        The hook times turns, not messages. So a user's message gets the start of its turn, and the others get its end.
        """
        offsets = []
        offset = 0.0
        for position, message in enumerate(transcript.history.messages):
            if turn := transcript.served_turn_at(position):
                at = turn.started_at if message.role == "user" else turn.ended_at
                offset = max(offset, at - transcript.served_turns[0].started_at)
            offsets.append(offset)
        return cls(transcript.session_id, instructions, transcript.history, tuple(offsets))

    def wait_for(self, position: int) -> float:
        """Returns the seconds between the message at `position` and the one before it."""
        if position == 0:
            return 0.0
        return max(0.0, self.offsets[position] - self.offsets[position - 1])
