"""How long the command takes to start."""

import sys
from statistics import median

from tests.benchmarks.figures import Figure
from tests.benchmarks.processes import MIGRATOR, cost_of

CORE = "import textual, rich, pydantic, httpx, tenacity, aiosqlite, jsonschema"


def measure(folder):
    times = [
        (cost_of(folder, *MIGRATOR, "--help"), cost_of(folder, sys.executable, "-c", CORE)) for _ in range(9)
    ]
    ours, theirs = (1000 * median(cost.seconds for cost in side) for side in zip(*times, strict=True))
    yield Figure("--help, against importing the seven core packages", ours, theirs, "ms", 1)
