"""Carries jobs out in the driver's own process."""

import asyncio
from dataclasses import dataclass

from migrator.core.jobs import Job, JobRunner


@dataclass(frozen=True, slots=True)
class LocalExecutor:
    """Runs the parts of a job as concurrent tasks. The first failure cancels the others, and is raised."""

    run_job: JobRunner

    async def execute(self, job: Job) -> None:
        remaining = job.parts()

        async def run_lane() -> None:
            for part in remaining:
                await self.run_job(part)

        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(job.max_parallel_parts):
                    lanes.create_task(run_lane())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
