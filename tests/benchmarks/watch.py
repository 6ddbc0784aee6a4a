"""One look at the signals of 10,000 and of 100,000 sessions, on each database."""

import asyncio
import time
from contextlib import closing

from migrator.api import Migrator
from migrator.rollout.canary.look import take_look
from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import NO_CHECKS, fleet
from tests.support.services import Postgres

STEPS = [{"migrate": "100%"}, {"watch": "0.01s"}]


def add_traffic(project, sessions):
    """Copies the run's one move for each session, puts three quarters beyond its wave, and gives each two turns."""
    numbers = f"(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {sessions}) SELECT i FROM n) n"
    statements = [
        f"""INSERT INTO moves SELECT run_id, 'c-' || i, i, CASE WHEN i % 4 = 0 THEN step END, from_digest, to_digest,
        turns, state, reason, snapshot_id, prior_run_id, prior_handover, retry_at, deferred_at, applied_at
        FROM moves, {numbers}""",
        *(
            f"""INSERT INTO turns SELECT '{nth}-' || session_id, 'default', session_id, to_digest,
            CASE WHEN step = 0 THEN run_id END, applied_at + position / 1e7, 0, applied_at + 1 + position % 7, 0
            FROM moves WHERE position > 0"""
            for nth in range(2)
        ),
        "INSERT INTO turn_hooks SELECT id, 3, 'app' FROM turns",
        "INSERT INTO failed_turns SELECT '0-' || session_id FROM moves WHERE position % 21 = 1",
        "INSERT INTO signals SELECT id, target, session_id, id, 'tokens', 900, started_at FROM turns",
        *["VACUUM ANALYZE"] * project.on_postgres,
    ]
    for statement in statements:
        project.sql(statement)


async def quickest_look(project, sessions):
    async with Migrator(project.folder / "migrator.toml") as migrator:
        context = await migrator.resources.context("default")
        times = []
        for _ in range(3):
            began = time.perf_counter()
            await take_look(context, "r-0001")
            times.append(time.perf_counter() - began)
        [result] = await context.store.read(lambda tx: tx.watches.results("r-0001"))
    assert {signal.changed.sessions + signal.control.sessions for signal in result.signals} == {sessions}
    return min(times)


def measure(folder):
    with closing(Postgres()) as postgres:
        for name, new_url in (("SQLite", lambda: None), ("PostgreSQL", postgres.new_database)):
            took = {}
            for sessions in (10_000, 100_000):
                with fleet(folder / f"{name}-{sessions}", 1, new_url()) as project:
                    project.run(STEPS, code=4, **NO_CHECKS)
                    add_traffic(project, sessions)
                    took[sessions] = asyncio.run(quickest_look(project, sessions))
            yield Figure(
                f"{name}, a look at 100,000 sessions against 10,000", took[100_000], took[10_000], "s", 12
            )
