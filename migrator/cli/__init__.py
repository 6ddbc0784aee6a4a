"""The command line: arguments, output and exit codes."""

import io
import sys


def main() -> None:
    from migrator.cli.root import root

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal's encoding must not end a command
    root(prog_name="migrator")
