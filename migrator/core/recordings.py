"""A conversation with its timing, to be played back in place of a model."""

from dataclasses import dataclass
from typing import Self

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.sessions import Transcript


@dataclass(frozen=True, slots=True)
class Recording:
    session_id: str
    instructions: Instructions
    """The prompt is empty where the recording holds none."""
    history: History
    offsets: tuple[float, ...]
    """For each message, the seconds since the recording began."""

    @classmethod
    def of(cls, transcript: Transcript, instructions: Instructions) -> Self:
        """The hook times turns, not messages: a user's message gets its turn's start, and the rest its end."""
        servings, offsets, latest = transcript.servings, [], 0.0
        for position, message in enumerate(transcript.history.messages):
            if serving := transcript.serving_at(position):
                at = serving.started_at if message.role == "user" else serving.ended_at
                latest = max(latest, at - servings[0].started_at)
            offsets.append(latest)
        return cls(transcript.session_id, instructions, transcript.history, tuple(offsets))

    def wait_for(self, position: int) -> float:
        """How long the message at `position` took to come."""
        return max(0.0, self.offsets[position] - self.offsets[position - 1]) if position else 0.0
