"""Holds calls to a model's quota, and slows them all after a 429."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

_LEAST_GAP, _MOST_GAP = 0.05, 2.0
_RECOVERY = 0.9


@dataclass(frozen=True, slots=True)
class Quota:
    requests: int | None = None
    tokens: int | None = None
    """Both are per minute."""

    def seconds_for(self, tokens: int) -> float:
        return 60 * tokens / self.tokens if self.tokens else 0


@dataclass(frozen=True, slots=True)
class Pace:
    """Calls are spread evenly, with no burst, since APIs enforce a minute's quota over shorter spans."""

    next_call: float = 0
    tokens_paid: float = 0
    """When the tokens used so far will have been earned back."""
    gap: float = 0
    """Between calls, after a 429. It doubles with each, and shrinks with every call."""
    slowed_at: float = 0

    def wait(self, now: float) -> float:
        return max(0, self.next_call - now, self.tokens_paid - now)

    def after_start(self, now: float, quota: Quota, tokens: int) -> "Pace":
        gap = self.gap * _RECOVERY if self.gap > _LEAST_GAP / 10 else 0
        spacing = max(gap, 60 / quota.requests if quota.requests else 0)
        return replace(self, next_call=now + spacing, tokens_paid=now + quota.seconds_for(tokens), gap=gap)

    def after_reply(self, quota: Quota, more_tokens: int) -> "Pace":
        return replace(self, tokens_paid=self.tokens_paid + quota.seconds_for(more_tokens))

    def after_429(self, now: float, sent_at: float, retry_after: float) -> "Pace":
        """Calls that were under way together are refused together, and count as one."""
        fresh = sent_at >= self.slowed_at
        gap = min(max(2 * self.gap, _LEAST_GAP), _MOST_GAP) if fresh else self.gap
        return Pace(
            max(self.next_call, now + max(retry_after, gap)),
            self.tokens_paid,
            gap,
            now if fresh else self.slowed_at,
        )


class PaceKeeper(Protocol):
    async def change(self, how: Callable[[Pace, float], Pace]) -> tuple[Pace, float]:
        """Applies `how` to the pace and the time, atomically. Returns both as they were."""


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
