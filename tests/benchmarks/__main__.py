"""`python -m tests.benchmarks [NAME...]`. Each baseline is measured in the same run as its figure."""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "start",
    "replay",
    "migration",
    "rollback",
    "hook",
    "gateway",
    "outage",
    "imports",
    "cohort",
    "watch",
    "canary",
    "console",
)


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark is named {', '.join(unknown)}. There are: {', '.join(NAMES)}.")
    for name in ("MIGRATOR_STORE", "MIGRATOR_CONFIG"):
        os.environ.pop(name, None)
    compileall.compile_dir(Path(__file__).parents[2] / "migrator", quiet=1)  # as an install does
    missed = 0
    for name in names or NAMES:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="migrator-bench-") as folder:
            for figure in import_module(f"tests.benchmarks.{name}").measure(Path(folder)):
                print(figure, flush=True)
                missed += not figure.met
    sys.exit(1 if missed else 0)


main(sys.argv[1:])
