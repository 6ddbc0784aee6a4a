"""Holds calls to a model's quota, and slows them all after a 429."""

import asyncio
import time
from collections.abc import Callable

from migrator.providers.pace import Pace, PaceKeeper, Quota


class LocalPace:
    """For the calls of one process."""

    def __init__(self) -> None:
        self._pace = Pace()

    async def change(self, how: Callable[[Pace, float], Pace]) -> tuple[Pace, float]:
        before, now = self._pace, time.time()
        self._pace = how(before, now)
        return before, now


class Throttle:
    def __init__(self, quota: Quota, keeper: PaceKeeper) -> None:
        self._quota = quota
        self._keeper = keeper
        self._queue = asyncio.Lock()

    async def start(self, tokens: int) -> float:
        """Waits for this call's turn, and returns the time."""

        def take(pace: Pace, now: float) -> Pace:
            return pace if pace.wait(now) else pace.after_start(now, self._quota, tokens)

        async with self._queue:
            while True:
                pace, now = await self._keeper.change(take)
                if not pace.wait(now):
                    return now
                await asyncio.sleep(pace.wait(now))

    async def settle(self, more_tokens: int) -> None:
        if self._quota.tokens:
            await self._keeper.change(lambda pace, _: pace.after_reply(self._quota, more_tokens))

    async def slow_down(self, sent_at: float, retry_after: float) -> None:
        await self._keeper.change(lambda pace, now: pace.after_429(now, sent_at, retry_after))
