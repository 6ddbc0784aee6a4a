"""Reads trace files as the operator asked, and remembers what was skipped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from migrator.core.errors import InputError
from migrator.core.instructions import PartialInstructions
from migrator.core.sessions import Trace
from migrator.formats.traces import read_traces

MOST_WARNINGS = 100


@dataclass(frozen=True, slots=True)
class TraceReader:
    format: str | None = None
    skip_invalid: bool = False
    skipped: list[InputError] = field(default_factory=list)

    def refuse(self, error: InputError) -> None:
        if not self.skip_invalid:
            raise error from None
        self.skipped.append(error.with_traceback(None))

    @property
    def warnings(self) -> list[str]:
        more = len(self.skipped) - MOST_WARNINGS
        told = [f"skipped {error}" for error in self.skipped[:MOST_WARNINGS]]
        return told + ([f"skipped {more:,} more"] if more > 0 else [])

    def traces(self, paths: Sequence[Path], overlay: PartialInstructions | None = None) -> Iterator[Trace]:
        """`overlay` serves the traces that hold no prompt."""
        for trace in read_traces(paths, self.format, self.refuse):
            lacking = overlay and not trace.instructions.prompt.strip()
            yield (
                replace(trace, instructions=overlay.over(trace.instructions))
                if overlay and lacking
                else trace
            )
