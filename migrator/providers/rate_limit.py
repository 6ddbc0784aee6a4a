"""Limits calls to a model's quota, and slows them all down after a 429 reply."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

_MIN_GAP = 0.05
_MAX_GAP = 2.0
_GAP_DECAY = 0.9


@dataclass(frozen=True, slots=True)
class Quota:
    """A quota is how many requests and tokens a model allows in a minute. None means no limit."""

    requests: int | None = None
    tokens: int | None = None

    def seconds_for(self, tokens: int) -> float:
        """Return how long the quota takes to allow this many tokens."""
        if not self.tokens:
            return 0
        return 60 * tokens / self.tokens

    @property
    def seconds_per_request(self) -> float:
        if not self.requests:
            return 0
        return 60 / self.requests


@dataclass(frozen=True, slots=True)
class Pace:
    """A pace says when the next call to a model may start. Its times are seconds since the epoch.

    Calls are spread evenly, with no burst, since APIs enforce a minute's quota over shorter spans.
    """

    next_call: float = 0
    tokens_paid: float = 0
    """At this time, the quota will have covered the tokens used so far."""
    gap: float = 0
    """Calls are kept this many seconds apart after a 429. It doubles with each 429, and shrinks with every call."""
    slowed_at: float = 0
    """The gap was last doubled at this time."""

    def wait(self, now: float) -> float:
        """Return how many seconds remain until a call may start."""
        return max(0, self.next_call - now, self.tokens_paid - now)

    def after_start(self, now: float, quota: Quota, tokens: int) -> "Pace":
        """Return the pace after a call starts that is expected to use `tokens`."""
        gap = 0.0
        if self.gap > _MIN_GAP / 10:
            gap = self.gap * _GAP_DECAY
        spacing = max(gap, quota.seconds_per_request)
        return replace(self, next_call=now + spacing, tokens_paid=now + quota.seconds_for(tokens), gap=gap)

    def after_reply(self, quota: Quota, extra_tokens: int) -> "Pace":
        """Return the pace after a call turns out to have used `extra_tokens` more than expected."""
        return replace(self, tokens_paid=self.tokens_paid + quota.seconds_for(extra_tokens))

    def after_429(self, now: float, sent_at: float, retry_after: float) -> "Pace":
        """Return the slower pace after a 429. Calls that were under way together count as one refusal."""
        pace = self
        if sent_at >= self.slowed_at:
            doubled = max(2 * self.gap, _MIN_GAP)
            pace = replace(self, gap=min(doubled, _MAX_GAP), slowed_at=now)
        return replace(pace, next_call=max(pace.next_call, now + max(retry_after, pace.gap)))


class PaceKeeper(Protocol):
    """Keeps a model's pace, in memory or in the store."""

    async def change(self, update: Callable[[Pace, float], Pace]) -> tuple[Pace, float]:
        """Replace the pace with `update(pace, now)`, atomically. Returns the old pace and `now`."""


class LocalPace:
    """Keeps the pace in memory, for the calls of one process."""

    def __init__(self) -> None:
        self._pace = Pace()

    async def change(self, update: Callable[[Pace, float], Pace]) -> tuple[Pace, float]:
        before = self._pace
        now = time.time()
        self._pace = update(before, now)
        return before, now


class RateLimiter:
    """Makes each call to a model wait until its quota allows it."""

    def __init__(self, quota: Quota, keeper: PaceKeeper) -> None:
        self._quota = quota
        self._keeper = keeper
        self._queue = asyncio.Lock()

    async def wait_to_start(self, tokens: int) -> float:
        """Wait until a call of about `tokens` may start, and return the time at which it does."""

        def start_if_due(pace: Pace, now: float) -> Pace:
            if pace.wait(now):
                return pace
            return pace.after_start(now, self._quota, tokens)

        async with self._queue:
            while True:
                pace, now = await self._keeper.change(start_if_due)
                if not pace.wait(now):
                    return now
                await asyncio.sleep(pace.wait(now))

    async def correct_estimate(self, extra_tokens: int) -> None:
        """Count the tokens that a call used beyond its estimate. The number is negative if it used fewer."""
        if self._quota.tokens:
            await self._keeper.change(lambda pace, _: pace.after_reply(self._quota, extra_tokens))

    async def slow_down(self, sent_at: float, retry_after: float) -> None:
        """Delay every call, after one that started at `sent_at` got a 429."""
        await self._keeper.change(lambda pace, now: pace.after_429(now, sent_at, retry_after))
