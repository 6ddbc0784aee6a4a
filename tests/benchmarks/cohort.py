"""Choosing a cohort from 10,000 and from 100,000 sessions, on each database."""

import asyncio
import time
from contextlib import closing

from migrator.api import Migrator
from migrator.rollout.plan.cohort import find_cohort
from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import fleet
from tests.support import desk
from tests.support.services import Postgres

SESSIONS = {"where": {"tenant": ["t0", "t1"]}, "exclude": {"vip": True}}


def conversation(number):
    prompt = desk.V1 if number % 3 else desk.V3
    said = desk.conversation(
        f"s-{number}", desk.user("Hello."), desk.agent("Noted."), prompt=prompt, tools=[]
    )
    return said | {"metadata": {"tenant": f"t{number % 4}", "vip": number % 20 == 0, "plan": "basic"}}


async def quickest_choice(project, sessions):
    async with Migrator(project.folder / "migrator.toml") as migrator:
        migration = migrator.load(project.folder / project.runbook(old=["v1.md", "v3.md"], sessions=SESSIONS))
        context = await migrator.resources.context("default")
        times = []
        for _ in range(5):
            began = time.perf_counter()
            size = len((await find_cohort(context, migration)).members)
            times.append(time.perf_counter() - began)
    assert size == sessions * 45 // 100
    return min(times)


def measure(folder):
    with closing(Postgres()) as postgres:
        for name, new_url in (("SQLite", lambda: None), ("PostgreSQL", postgres.new_database)):
            took = {}
            for sessions in (10_000, 100_000):
                with fleet(folder / f"{name}-{sessions}", sessions, new_url(), conversation) as project:
                    took[sessions] = asyncio.run(quickest_choice(project, sessions))
            yield Figure(
                f"{name}, a cohort from 100,000 sessions against 10,000", took[100_000], took[10_000], "s", 12
            )
