"""The command line: arguments, output and exit codes."""

import atexit
import gc
import io
import sys


def main() -> None:
    # Little here is cyclic, and by default the collector walks every live session again and again.
    gc.set_threshold(50_000, 10, 100)
    atexit.register(gc.freeze)  # or it would walk everything once more on the way out
    from migrator.cli.root import root

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal's encoding must not end a command
    root(prog_name="migrator")
