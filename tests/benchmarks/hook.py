"""The time that the hook adds to a turn."""

import sqlite3
import time
from contextlib import closing
from statistics import median, quantiles

from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import NO_CHECKS, fleet
from tests.support import desk
from tests.support.project import eventually

SESSIONS, TURNS = 20_000, 1000
SAID = [desk.user("Hello."), desk.agent("Noted.")]


def timed(work):
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def measure(folder):
    with (
        fleet(folder / "fleet", SESSIONS) as project,
        closing(sqlite3.connect(folder / "bare.db")) as bare,
        project.hook() as pins,
    ):
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE turns (body)")

        def two_commits():
            for _ in range(2):
                with bare:
                    bare.execute("INSERT INTO turns VALUES (?)", (str(SAID),))

        def turn(number):
            with pins.turn(f"s-{number:03}") as begun:
                begun.record(SAID)

        baseline, idle = zip(
            *((timed(two_commits), timed(lambda n=n: turn(n))) for n in range(TURNS)), strict=True
        )
        project.ok("run", project.runbook(**NO_CHECKS), "--yes", "--detach")
        eventually(lambda: project.sql("SELECT 1 FROM snapshots LIMIT 1"))
        busy = [timed(lambda n=n: turn(n)) for n in range(TURNS // 4)]
        assert project.status()["status"] == "running", "the run ended before the measurements did"
    yield Figure(
        "a turn on an idle store, median, against two commits", median(idle), median(baseline), "ms", 3
    )
    yield Figure("a turn during a migration, median", median(busy), median(baseline), "ms")
    yield Figure(
        "a turn during a migration, 99th percentile", quantiles(busy, n=100)[-1], median(baseline), "ms"
    )
