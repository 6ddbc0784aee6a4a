"""Shows a foreground run's progress on stderr: bars in a terminal, and a line for each step elsewhere."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from migrator.cli.command import tell
from migrator.core.errors import StoreError
from migrator.text import printable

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
    told: set[object] = set()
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
            for subject, text in _news(view):
                if subject not in told:
                    told.add(subject)
                    _tell_above(progress, f"  {text}")

        yield show


def _news(view: "RunView") -> Iterator[tuple[object, str]]:
    """Yields what there is to say about live traffic, each line with a subject that is to be told only once.

    Counts change with every turn, so a subject changes only with a verdict, or when the sessions have doubled.
    """
    signals = view.signals
    if signals.watches and signals.watches[-1].sessions:
        latest = signals.watches[-1]
        outcomes = tuple((signal.outcome, signal.notably_higher) for signal in latest.signals)
        subject = (latest.step, latest.control, latest.sessions.bit_length(), outcomes)
        yield subject, "\n    ".join(latest.lines)
    if signals.waiting_for:
        yield view.run.step, f"waiting for {signals.waiting_for}"
    for metric in signals.metrics:
        if metric.latest:
            yield (metric.name, metric.latest.step, metric.latest.verdict), f"metric {metric.summary}"
    for hold in view.holds:
        if hold.session_id is None:
            yield ("hold", hold.id), f"hold {hold.id} ({hold.kind}): {hold.detail}"


def _tell_above(progress: Progress, text: str) -> None:
    if progress.disable:
        tell(text)
    else:
        progress.console.print(Text(printable(text)))
