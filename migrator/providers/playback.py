"""The replay provider: it answers from a recording, and calls no API."""

import asyncio
from dataclasses import dataclass

from migrator.config.settings import Playback
from migrator.core.errors import RejectedError
from migrator.core.history import History, HistoryTurn
from migrator.core.models import Reply, Request
from migrator.core.recordings import Recording
from migrator.text import plural


@dataclass(frozen=True, slots=True)
class PlaybackModel:
    """It keeps no cursor: a request's own messages say where it is, so sessions can share it."""

    recording: Recording
    settings: Playback

    async def complete(self, request: Request) -> Reply:
        asked = History.of(request.messages).turns
        if not asked:
            raise RejectedError("the request has no user message to find in the recording")
        turn = self._by_turn(asked) if self.settings.match == "turn" else self._by_content(asked)
        replies = [n for n, message in enumerate(turn.messages, turn.position) if message.role == "assistant"]
        if (answered := len(asked[-1].replies)) >= len(replies):
            raise RejectedError(f"turn {turn.number} of the recording has no reply {answered + 1}")
        position = replies[answered]
        if self.settings.timing != "instant":
            speed = self.settings.speed if self.settings.timing == "accelerated" else 1
            await asyncio.sleep(self.recording.wait_for(position) / speed)
        return Reply(self.recording.history.messages[position], model="recording")

    def _by_turn(self, asked: tuple[HistoryTurn, ...]) -> HistoryTurn:
        turns = self.recording.history.turns
        if len(asked) > len(turns):
            raise RejectedError(f"the recording has {plural(len(turns), 'turn')}, and no turn {len(asked)}")
        return turns[len(asked) - 1]

    def _by_content(self, asked: tuple[HistoryTurn, ...]) -> HistoryTurn:
        """Something said twice gets its second recorded answer, where there is one."""
        words = asked[-1].user_text.split()
        alike = [turn for turn in self.recording.history.turns if turn.user_text.split() == words]
        if not alike:
            raise RejectedError(f"no turn of the recording has the user message of turn {len(asked)}")
        times = sum(turn.user_text.split() == words for turn in asked)
        return alike[min(times, len(alike)) - 1]
