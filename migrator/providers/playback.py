"""Answers requests from a recording, without calling any API. The config calls this the replay provider."""

import asyncio
from dataclasses import dataclass

from migrator.config.model_config import PlaybackConfig
from migrator.core.errors import RejectedError
from migrator.core.history import History, HistoryTurn
from migrator.core.models import Reply, Request
from migrator.core.recordings import Recording
from migrator.text import plural


@dataclass(frozen=True, slots=True)
class PlaybackModel:
    """A model that gives the replies in a recording.

    It keeps no position, so sessions can share it: a request's own messages say which reply comes next.
    """

    recording: Recording
    settings: PlaybackConfig

    async def complete(self, request: Request) -> Reply:
        asked = History.of(request.messages).turns
        if not asked:
            raise RejectedError("the request has no user message to find in the recording")
        turn = self._find_by_number(asked) if self.settings.match == "turn" else self._find_by_content(asked)
        messages = enumerate(turn.messages, turn.position)
        reply_positions = [position for position, message in messages if message.role == "assistant"]
        answered = len(asked[-1].replies)
        if answered >= len(reply_positions):
            raise RejectedError(f"turn {turn.number} of the recording has no reply {answered + 1}")
        position = reply_positions[answered]
        if self.settings.timing != "instant":
            seconds = self.recording.wait_for(position)
            if self.settings.timing == "accelerated":
                seconds /= self.settings.speed
            await asyncio.sleep(seconds)
        return Reply(self.recording.history.messages[position], model="recording")

    def _find_by_number(self, asked: tuple[HistoryTurn, ...]) -> HistoryTurn:
        turns = self.recording.history.turns
        if len(asked) > len(turns):
            raise RejectedError(f"the recording has {plural(len(turns), 'turn')}, and no turn {len(asked)}")
        return turns[len(asked) - 1]

    def _find_by_content(self, asked: tuple[HistoryTurn, ...]) -> HistoryTurn:
        """Find the recorded turn with the same user message as the request's last turn.

        A message that is said twice gets its second recorded answer, where there is one.
        """
        words = asked[-1].user_text.split()
        matches = [turn for turn in self.recording.history.turns if turn.user_text.split() == words]
        if not matches:
            raise RejectedError(f"no turn of the recording has the user message of turn {len(asked)}")
        times_said = sum(turn.user_text.split() == words for turn in asked)
        return matches[min(times_said, len(matches)) - 1]
