"""Limits how many calls to models are under way at once."""

import asyncio
from dataclasses import dataclass

from migrator.core.models import Model, Reply, Request


@dataclass(frozen=True, slots=True)
class ConcurrencyLimitedModel:
    """A model whose calls each wait for one of `slots`. Models that share the slots share the limit."""

    model: Model
    slots: asyncio.Semaphore

    async def complete(self, request: Request) -> Reply:
        async with self.slots:
            return await self.model.complete(request)
