"""A PostgreSQL store that falls silent, and then comes back 10 ms away."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median, quantiles

import migrator
from tests.benchmarks.figures import Figure
from tests.benchmarks.hook import SAID, timed
from tests.support.model_server import ModelServer
from tests.support.project import Project
from tests.support.relay import Relay
from tests.support.services import Postgres

SPOOLED, SESSIONS, DELAY = 10_000, 2000, 0.01


def measure(folder):
    logging.getLogger("migrator.hook").setLevel(logging.ERROR)
    with (
        closing(Postgres(fsync=True)) as postgres,
        ModelServer(None) as model,
        closing(Project(folder, model, postgres.new_database())) as project,
        closing(Relay(project.url, DELAY)) as link,
    ):
        project.ok("adopt", "--instructions", "v1.md")
        spool = folder / "spool"
        with migrator.connect_sync(link.url, spool=spool) as pins:

            def turn(number):
                with pins.turn(f"s-{number % SESSIONS}") as begun:
                    begun.record(SAID)

            def timed_turn(number):
                return timed(lambda: turn(number))

            before = [timed_turn(number) for number in range(20)]
            link.silent = True
            first = timed_turn(0)
            during = [timed_turn(number) for number in range(SPOOLED - 1)]

            link.silent = False
            began = time.perf_counter()
            while len(list(spool.glob("*.json"))) == SPOOLED:
                time.sleep(0.05)
            draining = []
            with ThreadPoolExecutor(4) as users:
                while any(spool.glob("*.json")):
                    draining += users.map(timed_turn, range(len(draining), len(draining) + 4))
            drained = time.perf_counter() - began
        assert project.sql("SELECT count(*) FROM chunks") == [(len(before) + SPOOLED + len(draining),)]

    yield Figure("the turn that meets the outage, against its timeout", first, 2000, "ms", 1.05)
    yield Figure("a turn once the outage is known, median", median(during), 50, "ms", 1)
    yield Figure("the same, 99th percentile", quantiles(during, n=100)[-1], 50, "ms", 1)
    yield Figure(
        "draining 10,000 turns, against one round trip each", drained, SPOOLED * 2 * DELAY, "s", 0.25
    )
    yield Figure(
        "a live turn meanwhile, median, against one before", median(draining), median(before), "ms", 2
    )
