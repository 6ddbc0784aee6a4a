"""Times a command as a whole process."""

import subprocess
import sys
from dataclasses import dataclass

MIGRATOR = (sys.executable, "-m", "migrator")
# A child starts with its parent's peak memory as its own, so a small process stands between the two.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def cost_of(folder, *command):
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))
