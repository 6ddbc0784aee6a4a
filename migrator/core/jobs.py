"""A job is a piece of a run's work, which the driver hands to an executor."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Protocol


@dataclass(frozen=True, slots=True)
class Job:
    """Some sessions for an executor to move or check. It contains only ids, and is safe to run twice."""

    run_id: str
    step: int
    task: Literal["move", "check"]
    session_ids: tuple[str, ...]
    concurrency: int = 1
    """The most sessions to work on at once."""
    together: int = 1
    """The most sessions to put in one part, whose sessions share their reads and commits."""

    @property
    def max_parallel_parts(self) -> int:
        """Returns how many parts may run at the same time."""
        return min(self.concurrency // self.together, len(self.session_ids))

    def parts(self) -> Iterator["Job"]:
        """Splits the job into jobs of at most `together` sessions."""
        for start in range(0, len(self.session_ids), self.together):
            yield replace(self, session_ids=self.session_ids[start : start + self.together])


class JobRunner(Protocol):
    """The function that an executor calls to do the work of one part of a job."""

    async def __call__(self, job: Job, /) -> None: ...


class Executor(Protocol):
    """Runs a driver's jobs, in the same process or on Temporal workers."""

    async def execute(self, job: Job) -> None:
        """Runs the job, and returns once every session in it has been dealt with."""
