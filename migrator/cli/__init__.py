"""The command line: it parses arguments, calls `migrator.api`, prints the result and sets the exit code."""

import atexit
import gc
import io
import sys

GC_THRESHOLDS = (50_000, 10, 100)
"""migrator makes few reference cycles, and by default the collector walks every live session again and again."""


def main() -> None:
    """Runs the `migrator` command."""
    gc.set_threshold(*GC_THRESHOLDS)
    atexit.register(gc.freeze)  # otherwise it walks everything once more on the way out
    from migrator.cli.root import root

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal's encoding must not end a command
    root(prog_name="migrator")
