"""Carries jobs out in the driver's own process."""

import asyncio
from dataclasses import dataclass

from migrator.core.runs import Job, JobRunner


@dataclass(frozen=True, slots=True)
class LocalExecutor:
    advance: JobRunner

    async def execute(self, job: Job) -> None:
        remaining = job.parts()

        async def work() -> None:
            for part in remaining:
                await self.advance(part)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(job.lanes):
                    workers.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
