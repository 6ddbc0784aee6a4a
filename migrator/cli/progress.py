"""Shows a foreground run's progress on stderr: bars in a terminal, and a line for each step elsewhere."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from migrator.cli.command import tell
from migrator.core.errors import StoreError

if TYPE_CHECKING:
    from migrator.api.runs import Runs
    from migrator.views.runs import RunView


_REFRESH_SECONDS = 0.5


def progress_bars() -> Progress:
    """Returns a display of progress bars on stderr. It draws nothing unless that is a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )


async def drive_with_progress(runs: "Runs", run_id: str) -> "RunView":
    """Drives a run in this process, and shows its progress until the driver returns."""
    driving = asyncio.create_task(runs.drive(run_id))
    try:
        with _step_display() as show:
            while True:
                await asyncio.wait([driving], timeout=_REFRESH_SECONDS)
                if driving.done():
                    return driving.result()
                with suppress(StoreError):  # the driver meets the same error, and reports it
                    show(await runs.view(run_id))
    finally:
        driving.cancel()
        await asyncio.wait([driving])


@contextmanager
def _step_display() -> Iterator[Callable[["RunView"], None]]:
    """Yields a function that brings the display up to date with a view of the run."""
    tasks: dict[int, TaskID] = {}
    with progress_bars() as progress:

        def show(view: "RunView") -> None:
            for index, step in enumerate(view.steps):
                if step.record is None:
                    break
                if index not in tasks:
                    tasks[index] = progress.add_task(str(step.step))
                    if progress.disable and step.record.ended_at is None:
                        tell(f"step {index + 1} of {len(view.steps)}: {step.step}")
                done, total = step.progress(view.read_at)
                progress.update(tasks[index], completed=done, total=total or None)

        yield show
