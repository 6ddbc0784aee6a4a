"""One target's life in the campaign: users who keep talking, and an operator whose drivers keep dying."""

import asyncio
import itertools
import json
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from migrator.core.errors import ConflictError, InputError, StoreError
from migrator.core.holds import Decision, HoldKind
from tests.faults.fleet import two_of
from tests.faults.processes import spawn
from tests.support import desk

STEPS = [{"migrate": 1}, {"migrate": "100%"}, "switch_default"]
RAMPED_STEPS = [{"new_sessions": "50%"}, {"migrate": 1}, {"new_sessions": "80%"}, *STEPS[1:]]
MOST_SESSIONS, MOST_TURNS = 8, 6
TENANTS = ("acme", "globex", "initech")


@dataclass
class Turn:
    """As its user saw it, by the campaign's own clock."""

    session_id: str
    prompt: str
    asked_at: float
    begun_at: float
    answered_at: float


async def patiently(action):
    """As an operator does when the store is down."""
    while True:
        with suppress(StoreError):
            return await action()
        await asyncio.sleep(0.2)


class Story:
    def __init__(self, campaign, target, chance):
        self.campaign, self.target, self.chance = campaign, target, chance
        self.project, self.runs = campaign.project, campaign.migrator.runs
        self.said = defaultdict(list)
        self.turns = []
        self._apps = two_of(self._usable(campaign.apps), chance)
        self._options = {"timeout": 20, "spool": str(self.project.folder / "spool")}
        self._names = (f"s-{number}" for number in itertools.count())

    def _usable(self, apps):
        return apps

    def _turn_options(self, session_id):
        return {}

    def _runbook_keys(self):
        return {"steps": STEPS}

    def check(self, with_the_store_up):
        """Checks what only this kind of story promises."""

    async def play(self, changes):
        await patiently(
            lambda: self.campaign.migrator.sessions(self.target).adopt(self.project.folder / "v1.md")
        )
        for app in self._apps:
            await patiently(partial(self._tell, app, "connect", store=app.url, **self._options))
        for _ in range(3):
            await self._say(next(self._names))
        quiet = asyncio.Event()
        talk = asyncio.create_task(self._talk(quiet))
        run_ids = [run_id for old, new in changes if (run_id := await self._run(old, new))]
        if run_ids and self.chance.random() < 0.6:
            await self._say(next(self._names))
            await asyncio.gather(self._roll_back(run_ids[0]), self._say(next(self._names)))
            await self._say("s-0")
        quiet.set()
        await talk
        for app in self._apps:
            await self._tell(app, "disconnect")

    async def _tell(self, app, order, **arguments):
        return await asyncio.wrap_future(app.process.send(order, target=self.target, **arguments))

    async def _say(self, session_id):
        """One turn, on either of the target's apps, as behind a load balancer."""
        messages = [desk.user(f"Remark {self.chance.random()}."), desk.agent("Noted.")]
        app = self.chance.choice(self._apps)
        # A hook that has never seen a pin has none to serve, and the app is told so.
        with suppress(StoreError):
            async with self.campaign.speaking[self.target, session_id]:
                if app.forks and self.chance.random() < 0.2:
                    await self._say_in_a_child(app, session_id, messages)
                    return
                asked_at = time.time()
                prompt = await self._tell(app, "begin", session=session_id, **self._turn_options(session_id))
                begun_at = time.time()
                # Longer than the far link's delay, which is how well a hook knows the time in an outage.
                await asyncio.sleep(self.chance.uniform(0.03, 0.15))
                self.turns.append(Turn(session_id, prompt, asked_at, begun_at, time.time()))
                self.said[session_id] += messages
                await self._tell(app, "end", session=session_id, messages=messages)
                self.campaign.faults[f"turns on {app.name}"] += 1

    async def _say_in_a_child(self, app, session_id, messages):
        turn = {"store": app.url, "session": session_id, "messages": messages}
        turn["turn_options"] = self._turn_options(session_id)
        if await self._tell(app, "turn_in_a_child", **turn, **self._options):
            self.said[session_id] += messages
            self.campaign.faults["turns in a forked child"] += 1

    async def _talk(self, quiet):
        while not quiet.is_set():
            known = [name for name, said in self.said.items() if len(said) < 2 * MOST_TURNS]
            if len(self.said) < MOST_SESSIONS and self.chance.random() < 0.15:
                await self._say(next(self._names))
            elif known:
                await self._say(self.chance.choice(known))
            await asyncio.sleep(self.chance.uniform(0.05, 0.3))

    async def _roll_back(self, run_id):
        await patiently(lambda: self.runs.rollback(run_id, cascade=True))
        self.campaign.rolled_back.setdefault(run_id, time.time())

    async def _start(self, old, new):
        keys = {"version": 1, "name": "change", "reason": "Faults.", "from": old, "to": new}
        path = self.project.folder / self.project.write(
            f"{self.target}.yaml", json.dumps({**keys, **self._runbook_keys(), "target": self.target})
        )
        with suppress(
            InputError, ConflictError
        ):  # nothing is on `from`, or a start whose answer was lost did commit
            await self.runs.start(await self.runs.plan(self.campaign.migrator.load(path)))
        return next((run.id for run in await self.runs.all(self.target) if run.status.open), None)

    async def _run(self, old, new):
        if (run_id := await patiently(lambda: self._start(old, new))) is None:
            return None
        self.campaign.started += 1
        chance, faults, driver = self.chance, self.campaign.faults, None
        undo_at = chance.choice([None, None, chance.randrange(4)])  # after so many moves
        while (view := await patiently(lambda: self.runs.view(run_id))).run.status.open:
            if undo_at is not None and view.moved >= undo_at:
                faults["rollbacks that raced a driver"] += 1
                await asyncio.gather(self._roll_back(run_id), self._say(next(self._names)))
            elif driver is None or not driver.is_alive():
                twice = chance.random() < 0.3
                faults["drivers that delivered each job twice"] += twice
                config = chance.choice(["migrator.toml", "temporal.toml"])
                driver = spawn(self.project.folder, "drive", run_id, "--config", config, twice=twice)
            elif chance.random() < 0.025:
                faults["drivers killed"] += 1
                driver.kill()
            for hold in view.holds:
                with suppress(ConflictError, StoreError):
                    decision = Decision.RETRY if hold.kind is HoldKind.OUTAGE else hold.kind.decisions[0]
                    await self.runs.decide(run_id, [hold.id], decision)
            await asyncio.sleep(chance.uniform(0.1, 0.4))
        if driver:
            driver.kill()
        return run_id


class TenantStory(Story):
    """Its runs are for two tenants without their VIPs, and ramp up through the new sessions."""

    def _usable(self, apps):
        return [app for app in apps if app.knows_ramps]

    def _turn_options(self, session_id):
        number = int(session_id.removeprefix("s-"))
        return {"attributes": {"tenant": TENANTS[number % 3], "vip": number % 5 == 4}}

    def _runbook_keys(self):
        sessions = {"where": {"tenant": TENANTS[:2]}, "exclude": {"vip": True}}
        return {"steps": RAMPED_STEPS, "sessions": sessions}

    async def _roll_back(self, run_id):
        # More sessions begin at once than in other stories, so that some are pinned as the rollback commits.
        await asyncio.gather(super()._roll_back(run_id), *(self._say(next(self._names)) for _ in range(2)))

    def check(self, with_the_store_up):
        query = "SELECT session_id FROM snapshots WHERE target = ? AND purpose = 'move'"
        with_snapshots = {session_id for (session_id,) in self.project.sql(query, self.target)}
        began_on_the_default = set()
        for turn in self.turns:
            attributes = self._turn_options(turn.session_id)["attributes"]
            if turn.prompt == desk.V1:
                if with_the_store_up(turn.asked_at, turn.answered_at):
                    began_on_the_default.add(turn.session_id)
                continue
            in_cohort = attributes["tenant"] in TENANTS[:2] and not attributes["vip"]
            assert in_cohort, f"a session outside the cohort got the change: {self.target} {turn}"
            moved = turn.session_id in began_on_the_default
            assert not moved or turn.session_id in with_snapshots, f"no snapshot: {self.target} {turn}"
