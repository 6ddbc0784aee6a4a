"""The command line: arguments, output and exit codes."""

import gc
import io
import sys


def main() -> None:
    gc.set_threshold(
        50_000, 10, 100
    )  # little here is cyclic, and the default looks at every live session again and again
    from migrator.cli.root import root

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal's encoding must not end a command
    root(prog_name="migrator")
