"""Carries jobs out in the driver's own process."""

import asyncio
from dataclasses import dataclass, replace

from migrator.core.runs import Advance, Job


@dataclass(frozen=True, slots=True)
class LocalExecutor:
    advance: Advance
    concurrency: int

    async def execute(self, job: Job) -> None:
        remaining = iter(job.session_ids)

        async def work() -> None:
            for session_id in remaining:
                await self.advance(replace(job, session_ids=(session_id,)))

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self.concurrency, len(job.session_ids))):
                    workers.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
