"""The console on 100,000 sessions, idle and during a run. Times are taken outside it, on a pseudo-terminal."""

import asyncio
import fcntl
import math
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from migrator.api import Migrator
from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import NO_CHECKS, fleet
from tests.benchmarks.processes import MIGRATOR

SESSIONS = 100_000
SERVED = ("s-000", f"s-{SESSIONS // 2}")
"""Only these have had a live turn, so the second comes into sight only once a sort by that has been painted."""
STYLING = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


@contextmanager
def on_a_terminal(folder, *command):
    """Yields a function that sends keys, and returns the seconds until a text is painted."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    environment = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor"}
    process = subprocess.Popen(
        command, cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )

    def until(text, keys=b""):
        began, seen = time.perf_counter(), b""
        os.write(ours, keys)
        while text.encode() not in STYLING.sub(b"", seen):
            assert select.select([ours], [], [], 300)[0], f"{text!r} was never painted"
            seen += os.read(ours, 1 << 16)
        took = time.perf_counter() - began
        while time.perf_counter() < began + took + 0.13:  # as a person's next key would come
            if select.select([ours], [], [], 0.01)[0]:
                os.read(ours, 1 << 16)
        return took

    try:
        yield until
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def first_paint(project, text, *arguments):
    with on_a_terminal(project.folder, *MIGRATOR, *arguments) as until:
        return until(text)


def key_to_paint(project, command, rows):
    with on_a_terminal(project.folder, *command) as until:
        until(rows[0])
        return [1000 * until(row, b"\x1b[B") for row in rows[1:]]


def search_and_sort(project):
    """Returns the seconds to paint a rare word's session, a common word's first matches, and a sort."""
    last = SESSIONS - 1
    with on_a_terminal(project.folder, *MIGRATOR) as until:
        until(f"{SESSIONS:,}")
        until("KEY=VALUE", b"/")
        rare = until(f"› s-{last:03}", f"bike {last} cost".encode())
        until("Live sessions", b"\x1b")
        until("KEY=VALUE", b"/")
        common = until(" found", b"costs")
    with on_a_terminal(project.folder, *MIGRATOR) as until:
        until(f"{SESSIONS:,}")
        until("PINNED", b">")
        sort = until(SERVED[1], b">")  # by what was served, which is the costliest column
    return rare, common, sort


def index_all(project):
    async def index():
        async with Migrator(project.folder / "migrator.toml") as migrator:
            await migrator.sessions().update_search_index(math.inf)

    asyncio.run(index())


def medians(take_times, rounds):
    return map(median, zip(*(take_times() for _ in range(rounds)), strict=True))


def measure_searches(project):
    """With no run under way, since one would slow the first paint, and so flatter these ratios."""
    unindexed, _, _ = search_and_sort(project)
    index_all(project)
    home = median(first_paint(project, "› s-000") for _ in range(5))
    rare, common, sort = medians(lambda: search_and_sort(project), 3)
    yield Figure("search for a rare word, against first paint", rare, home, "s", 2)
    yield Figure("the same before it is indexed, against first paint", unindexed, home, "s", 2)
    yield Figure("search for a common word, against first paint", common, home, "s", 2)
    yield Figure("sort, against first paint", sort, home, "s", 2)


def measure_during_a_run(empty, large):
    large.ok("run", large.runbook(**NO_CHECKS), "--yes", "--detach")
    rows = [f"› {id_}" for (id_,) in large.sql("SELECT session_id FROM moves ORDER BY position LIMIT 41")]

    def first_paints():
        return (
            first_paint(empty, "Welcome"),
            first_paint(large, "› s-000"),
            first_paint(large, rows[0], "attach", "last"),
        )

    bare, home, run = medians(first_paints, 5)
    ours = key_to_paint(large, [*MIGRATOR, "attach", "last"], rows)
    rare, _, _ = search_and_sort(large)
    assert large.status()["status"] == "running", "the run ended before the measurements did"
    command = [sys.executable, Path(__file__).with_name("stock_table.py"), large.store]
    stock = key_to_paint(large, command, [f"row {number}." for number in range(21)])
    yield Figure("first paint of home, against an empty store", home, bare, "s", 1.5)
    yield Figure("first paint of the run, against an empty store", run, bare, "s", 1.5)
    yield Figure("search for a rare word during the run, against first paint", rare, home, "s", 2)
    yield Figure("key to paint, median, against a stock DataTable", median(ours), median(stock), "ms", 0.1)
    yield Figure("key to paint, slowest", max(ours), max(stock), "ms")


def measure(folder):
    with fleet(folder / "empty", 0) as empty, fleet(folder / "large", SESSIONS) as large:
        for session_id in SERVED:
            large.say(session_id)
        yield from measure_searches(large)
        yield from measure_during_a_run(empty, large)
