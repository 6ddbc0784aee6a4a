"""Runs under live traffic while everything round them fails: `python -m tests.faults.campaign --runs 200`.

The seed fixes each story's choices. How they interleave is up to the machine.
"""

import argparse
import asyncio
import itertools
import json
import logging
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from random import Random
from unittest.mock import patch

import migrator
from migrator.api import Migrator, stores
from tests.faults.fleet import start_apps
from tests.faults.processes import spawn
from tests.faults.story import Story, TenantStory
from tests.support import desk
from tests.support.model_server import Http, ModelServer
from tests.support.project import Project
from tests.support.promises import assert_promises_kept
from tests.support.services import PgBouncer, Postgres, Temporal

AT_ONCE = 5
"""Runs at a time. With many more, their polling and traffic take all of two cores, and few runs finish."""
RECOVERY = 8
"""Seconds after a crash in which the pooler and the hooks may not yet have found the server again."""
SAFEGUARDS = {
    "births": lambda: patch.multiple(
        "migrator.store.tables.rollbacks.RollbackStatements",
        revert_new_sessions=lambda *_, **__: 0,
        still_pinned=lambda *_: [],
    ),
}


class Campaign:
    def __init__(self, project, apps, postgres, temporal, seed, only_tenants):
        self.apps = apps
        self._only_tenants = only_tenants
        self.project, self._postgres, self._temporal, self._seed = project, postgres, temporal, seed
        self.faults, self.rolled_back, self.speaking = Counter(), {}, defaultdict(asyncio.Lock)
        self._outages, self._stories, self._chance = [], [], Random(seed)
        self.started = 0
        project.agent.behaviour = self._model

    def _model(self, asked):
        mood = self._chance.choices(["well", "slow", "rate-limited", "wrong"], [85, 8, 3, 4])[0]
        self.faults[f"model calls that went {mood}"] += 1
        time.sleep(0.5 * (mood == "slow"))
        return {"rate-limited": Http(429, "", {"retry-after": "0.1"}), "wrong": desk.REFUSAL}.get(
            mood
        ) or desk.desk(asked)

    async def play(self, runs):
        targets = "\n".join(f"[targets.t{number}]" for number in range(runs))
        self.project.configure(target=targets, top=self._temporal.settings("q"))
        (self.project.folder / "migrator.toml").rename(self.project.folder / "temporal.toml")
        self.project.configure(target=targets)
        async with Migrator(self.project.folder / "migrator.toml") as self.migrator:
            await self.migrator.resources.store(create=True)
            if self._postgres:
                await stores.grant(self.migrator.resources, "app")
            over, numbers = asyncio.Event(), itertools.count()
            chaos = asyncio.create_task(self._chaos(over))

            async def lane():
                while self.started < runs and (number := next(numbers)) < runs:
                    kind = TenantStory if number % 3 == 2 or self._only_tenants else Story
                    self._stories.append(story := kind(self, f"t{number}", Random(f"{self._seed}-{number}")))
                    first = ("v1.md", "refusing.md" if story.chance.random() < 0.15 else "v2.md")
                    await story.play([first, *[("v2.md", "v3.md")] * (story.chance.random() < 0.2)])

            try:
                await asyncio.gather(*(lane() for _ in range(AT_ONCE)))
            finally:
                over.set()
                await chaos
        async with migrator.connect(self.project.url, spool=self.project.folder / "spool", timeout=60):
            pass  # it delivers what is still spooled

    async def _chaos(self, over):
        chance, folder = Random(self._seed), self.project.folder
        workers = [spawn(folder, "worker", "--config", "temporal.toml") for _ in range(2)]
        faults = ["PostgreSQL crashes"] * bool(self._postgres) + [
            "workers killed",
            "Temporal restarts",
            "workers killed",
        ]
        for fault in itertools.cycle(faults):
            if (await asyncio.wait([asyncio.create_task(over.wait())], timeout=chance.uniform(3, 14)))[0]:
                break
            self.faults[fault] += 1
            if fault == "PostgreSQL crashes":
                began = time.time()
                await asyncio.to_thread(self._postgres.crash)
                await asyncio.sleep(chance.uniform(0.5, 4))
                await asyncio.to_thread(self._postgres.start)
                self._outages.append((began, time.time()))
            elif fault == "Temporal restarts":
                await asyncio.to_thread(lambda: (self._temporal.close(), self._temporal.start()))
            else:
                chance.choice(workers).kill()
            await asyncio.sleep(0.1)
            workers = [
                one if one.is_alive() else spawn(folder, "worker", "--config", "temporal.toml")
                for one in workers
            ]
        for worker in workers:
            worker.kill()

    def _with_the_store_up(self, began, ended):
        """While it is down a hook serves the last pin that it saw, and the store cannot know of the turn."""
        return not any(began < up + RECOVERY and down - 1 < ended for down, up in self._outages)

    def _check_transcripts(self):
        stored = defaultdict(list)
        query = """SELECT c.target, c.session_id, messages, revision, at, started_at, version FROM chunks c
            JOIN turns t ON t.id = c.turn_id LEFT JOIN turn_hooks h ON h.turn_id = t.id ORDER BY at, revision"""
        for target, session_id, messages, *facts in self.project.sql(query):
            stored[target, session_id].append((json.loads(messages)[0]["content"], facts))
        faults = []
        for story in self._stories:
            for session_id, messages in story.said.items():
                said = [message["content"] for message in messages[::2]]
                rows = stored[story.target, session_id]
                kept = [text for text, _ in rows]
                if kept != said:
                    what = "are out of order" if sorted(kept) == sorted(said) else "were lost or doubled"
                    places = [(said.index(text) if text in said else None, *facts) for text, facts in rows]
                    faults.append(f"turns {what} in {story.target} {session_id}, of {len(said)}: {places}")
        assert not faults, "\n".join(faults)

    def check(self):
        sql = self.project.sql
        self._check_transcripts()
        assert_promises_kept(self.project)
        assert self.project.ok("verify")["intact"]
        for log in ("processes.log", "apps.log"):
            assert "Traceback" not in (self.project.folder / log).read_text()

        self._check_timing()
        for story in self._stories:
            story.check(self._with_the_store_up)
        [(ramped,)] = sql("SELECT count(DISTINCT run_id) FROM ramps")
        [(chosen,)] = sql("SELECT count(*) FROM ramp_draws WHERE chosen = 1")
        self.faults.update({"runs with a ramp": ramped, "new sessions that a ramp chose": chosen})
        counts = {
            f"runs {status}": count for status, count in sql("SELECT status, count(*) FROM runs GROUP BY 1")
        }
        return {**counts, "turns": sql("SELECT count(*) FROM chunks")[0][0], **self.faults}

    def _check_timing(self):
        """By what users saw, since a hook with a wrong clock may have stored wrong times."""
        sql = self.project.sql
        undone = defaultdict(list)
        for run_id, target, body in sql("SELECT id, target, body FROM runs JOIN migrations ON run_id = id"):
            if run_id in self.rolled_back:
                undone[target].append((json.loads(body)["new"]["prompt"], self.rolled_back[run_id]))
        moved = defaultdict(list)
        for target, session_id, at in sql(
            "SELECT target, session_id, applied_at FROM moves JOIN runs ON id = run_id WHERE applied_at IS NOT NULL"
        ):
            moved[target, session_id].append(at)
        for story in self._stories:
            for turn in story.turns:
                if not self._with_the_store_up(turn.asked_at, turn.answered_at):
                    continue
                self.faults["turns checked for timing"] += 1
                stale = any(
                    turn.prompt == prompt.strip() and turn.asked_at > at
                    for prompt, at in undone[story.target]
                )
                assert not stale, f"a turn got a prompt that was rolled back: {story.target} {turn}"
                split = any(
                    turn.begun_at < at < turn.answered_at for at in moved[story.target, turn.session_id]
                )
                assert not split, f"a session moved in the middle of a turn: {story.target} {turn}"


def run_campaign(folder, runs, seed, without=None, store="postgres", only_tenants=False):
    """Returns what happened. Raises AssertionError if a promise was broken."""
    with ExitStack() as stack:

        def started(service):
            return stack.enter_context(closing(service))

        stack.enter_context(SAFEGUARDS[without]() if without else nullcontext())
        postgres = started(Postgres()) if store == "postgres" else None
        direct = postgres and postgres.new_database()
        pooled = postgres and started(PgBouncer(postgres, pool_size=40)).through(direct)
        project = started(Project(folder, stack.enter_context(ModelServer(None)), pooled))
        apps = start_apps(stack, project, direct or project.url)
        campaign = Campaign(project, apps, postgres, started(Temporal(folder)), seed, only_tenants)
        asyncio.run(campaign.play(runs))
        return campaign.check()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="At least so many.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without", choices=SAFEGUARDS, help="Remove a safeguard, to see the campaign fail.")
    parser.add_argument("--store", choices=("postgres", "sqlite"), default="postgres")
    parser.add_argument("--only-tenants", action="store_true", help="Give every run a cohort and a ramp.")
    asked = parser.parse_args()
    logging.disable(logging.WARNING)
    folder = Path(tempfile.mkdtemp(prefix="migrator-faults-"))
    print(f"Logs are in {folder}.", file=sys.stderr)
    for name, count in sorted(
        run_campaign(folder, asked.runs, asked.seed, asked.without, asked.store, asked.only_tenants).items()
    ):
        print(f"{count:7,}  {name}")
