"""Defines how the console writes to its terminal, so that it can still shut down once that terminal is gone."""

from contextlib import suppress
from typing import Any, TextIO

from textual.drivers.linux_driver import LinuxDriver


class TerminalDriver(LinuxDriver):
    """Textual's driver, except that output to a closed terminal is dropped.

    Textual writes from a thread, through a short queue. A failed write would end that thread, and the full
    queue would then block the event loop for good, along with every signal handler on it.
    """

    _file: Any

    def start_application_mode(self) -> None:
        if not isinstance(self._file, _ForgivingOutput):  # it starts again after an editor or ctrl+z
            self._file = _ForgivingOutput(self._file)
        super().start_application_mode()  # type: ignore[no-untyped-call]


class _ForgivingOutput:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._terminal.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._terminal.flush()

    def fileno(self) -> int:
        return self._terminal.fileno()
