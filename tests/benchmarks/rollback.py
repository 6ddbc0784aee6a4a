"""Rolling back 100,000 sessions on each database, while users talk."""

import asyncio
import itertools
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from migrator.api import Migrator
from migrator.store import open_store
from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import NO_CHECKS, fleet
from tests.support import desk
from tests.support.services import Postgres

SESSIONS = 100_000
# Moving so many one by one takes minutes, so one session is moved for real, and its rows are copied for the rest.
NUMBERS = f"(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {SESSIONS - 1}) SELECT i FROM n) n"
COPIES = (
    f"""INSERT INTO pins SELECT target, 'c-' || i, digest, run_id, epoch, handover, pinned_at FROM pins, {NUMBERS}""",
    f"""INSERT INTO moves SELECT run_id, 'c-' || (i * CAST(7919 AS BIGINT) % {SESSIONS}), i, step, from_digest, to_digest,
    turns, state, reason, snapshot_id, prior_run_id, prior_handover, retry_at, deferred_at, applied_at
    FROM moves, {NUMBERS}""",
)
BARE = (
    "UPDATE pins SET digest = (SELECT from_digest FROM moves LIMIT 1), run_id = NULL, epoch = epoch + 1"
    " WHERE run_id = 'r-0001'",
    "UPDATE moves SET state = 'reverted' WHERE run_id = 'r-0001'",
)


def moved_fleet(project):
    project.run(**NO_CHECKS)
    for statement in (*COPIES, *["VACUUM ANALYZE"] * project.on_postgres):
        project.sql(statement)


async def bare_updates(project):
    store = await open_store(project.url)
    began = time.perf_counter()
    await store.write(lambda tx: [tx.sql.run(statement) for statement in BARE])
    took = time.perf_counter() - began
    await store.close()
    return took


async def roll_back(project):
    async with Migrator(project.folder / "migrator.toml") as migrator:
        await migrator.resources.store()
        began = time.perf_counter()
        assert (await migrator.runs.rollback("r-0001")).reverted == SESSIONS
        return time.perf_counter() - began, time.time()


def under_traffic(project):
    done, served = threading.Event(), []

    def talk(pins):
        for number in itertools.count(1):
            if done.wait(0.02):
                return
            began = time.time()
            with pins.turn(f"c-{number}") as turn:
                turn.record([desk.user("Hello."), desk.agent("Noted.")])
            served.append((began, turn.instructions.prompt))

    with project.hook() as pins, ThreadPoolExecutor() as pool:
        user = pool.submit(talk, pins)
        time.sleep(0.2)
        took, committed = asyncio.run(roll_back(project))
        time.sleep(0.5)
        done.set()
        user.result()
    assert {prompt for began, prompt in served if began > committed} == {desk.V1}
    assert project.sql("SELECT count(*) FROM chunks WHERE turn_id IS NOT NULL") == [(len(served),)]
    return took


def measure(folder):
    logging.getLogger("migrator.hook").setLevel(logging.ERROR)
    with closing(Postgres(fsync=True)) as postgres:
        for name, new_url in (("SQLite", lambda: None), ("PostgreSQL", postgres.new_database)):
            ours, bare = [], []
            for number, times in enumerate([ours, bare] * 3):
                with fleet(folder / f"{name}-{number}", 1, new_url()) as project:
                    moved_fleet(project)
                    times.append(
                        under_traffic(project) if times is ours else asyncio.run(bare_updates(project))
                    )
            yield Figure(f"{name}, against two bare updates", median(ours), median(bare), "s", 3)
