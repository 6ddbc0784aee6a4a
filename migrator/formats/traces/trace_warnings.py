"""Collects the warnings about what could not be placed, in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass, field

MAX_WARNINGS = 100

WarningHandler = Callable[[str], None]


@dataclass(slots=True)
class TraceWarnings:
    """Keeps the first warnings, and counts the rest."""

    lost_traces: int = 0
    """How many traces with a model call were left out whole."""
    _first: list[str] = field(default_factory=list)
    _others: int = 0

    def add(self, warning: str) -> None:
        if len(self._first) < MAX_WARNINGS:
            self._first.append(warning)
        else:
            self._others += 1

    def listed(self) -> list[str]:
        if not self._others:
            return list(self._first)
        return [*self._first, f"{self._others:,} more things in the traces could not be placed"]
