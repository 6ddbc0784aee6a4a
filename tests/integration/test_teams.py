"""A streaming app with two agents, a prompt for each user and a tool that changes state, in each framework."""

import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager
from importlib import import_module
from itertools import count

import pytest

from migrator.config.load_instructions import load_instructions
from tests.integration.team import scenario
from tests.integration.team.vendor import REASONING_MODEL, Vendor

CUSTOMERS = {"s-1": "Ada", "s-2": "Bram", "s-3": "Chioma", "s-4": "Dev"}
EVERY_SESSION = {"sample": "100%", "judge": "rules"}


class Shop:
    """One framework's app, its customers, the model that it calls, and an operator."""

    def __init__(self, framework, project, vendor, replays):
        self.project = project
        self.vendor = vendor
        self.replays = replays
        self.customer_of = {}
        self._app_class = import_module(f"tests.integration.team.{framework}_app").App
        self._numbers = count()

    @asynccontextmanager
    async def running(self, hook, folder=None):
        folder = folder or self.project.folder
        folder.mkdir(exist_ok=True)
        self.app = self._app_class(folder, self.vendor.url, hook and {"store": self.project.url, **hook})
        try:
            yield
        finally:
            await self.app.close()

    async def greet(self, session_id):
        await self._say(session_id, f"Turn {next(self._numbers)}: hello.")

    async def refund(self, session_id):
        number = next(self._numbers)
        reply = await self._say(session_id, f"Turn {number}: please refund order A{number}.")
        assert reply.startswith(scenario.refund_result(f"A{number}"))
        assert self.app.refunded.count(f"A{number}") == 1

    async def _say(self, session_id, text):
        self.customer_of[text] = CUSTOMERS[session_id]
        return await self.app.say(session_id, CUSTOMERS[session_id], text)

    async def converse(self):
        """Has the same conversations each time, and returns the requests that they made."""
        self._numbers = count()
        for session_id in CUSTOMERS:
            await self.greet(session_id)
            await self.refund(session_id)
        return self.vendor.take()

    async def refund_for_each(self):
        await asyncio.gather(*map(self.refund, CUSTOMERS))
        return self.vendor.take()

    @asynccontextmanager
    async def traffic(self):
        done = asyncio.Event()

        async def keep_asking(session_id):
            for _ in range(8):
                if not done.is_set():
                    await self.refund(session_id)
                    await asyncio.sleep(0.7)

        async with asyncio.TaskGroup() as customers:
            for session_id in CUSTOMERS:
                customers.create_task(keep_asking(session_id))
            yield
            done.set()

    async def ok(self, *arguments):
        process = self.project.spawn(*arguments, "--json")
        out, err = await asyncio.to_thread(process.communicate)
        assert process.returncode == 0, out + err
        return json.loads(out)

    async def observe_and_adopt(self):
        """Runs the app in shadow mode, and adopts what it sent as v1.yaml. Returns the requests."""
        await self.ok("store", "create")
        async with self.running({"shadow": True}):
            requests = await self.converse()
        api = f'api = "{requests[0].api}"' * (requests[0].api == "responses")
        self.project.configure(target=self.app.target, agent_url=self.replays.url, agent=api)
        await self.ok("adopt", "--observed", "--save", "v1.yaml")
        return requests

    async def migrate(self, new, **keys):
        self.project.write("v2.json", json.dumps(new))
        runbook = self.project.runbook(old="v1.yaml", new="v2.json", replay=EVERY_SESSION, **keys)
        return await self.ok("run", runbook, "--yes", "--foreground")


@pytest.fixture(params=["openai_agents", "langgraph", "adk", "pydantic_ai"])
def shop(request, project, monkeypatch):
    monkeypatch.chdir(project.folder)
    with Vendor() as vendor, Vendor() as replays:
        yield Shop(request.param, project, vendor, replays)


def bodies(requests):
    return [json.dumps(sent.body) for sent in requests]


async def test_the_requests_are_the_same_without_the_hook_in_shadow_mode_and_after_adopting(shop, tmp_path):
    async with shop.running(None, tmp_path / "without"):
        without = await shop.converse()
    in_shadow = await shop.observe_and_adopt()
    async with shop.running({"shadow": False}, tmp_path / "adopted"):
        adopted = await shop.converse()

    assert all(sent.body["stream"] for sent in without)
    assert bodies(in_shadow) == bodies(without)
    assert bodies(adopted) == bodies(without)
    assert shop.project.sql("SELECT count(*) FROM turns WHERE digest IS NOT NULL") == [(2 * len(CUSTOMERS),)]
    stored = json.dumps(shop.project.sql("SELECT body FROM instructions"))
    assert not [name for name in CUSTOMERS.values() if name in stored]


def versions_by_turn(shop, requests):
    """Checks each request's prompt, tools and settings, and returns the specialist's version in each turn."""
    versions = defaultdict(set)
    for sent in requests:
        customer = shop.customer_of[sent.said]
        tools = {
            name: list(tool["parameters"]["properties"])
            for name, tool in sent.tools.items()
            if "transfer_to" not in name
        }
        assert (sent.body["model"], sent.body["temperature"]) == (scenario.MODEL, scenario.TEMPERATURE)
        if sent.prompt.startswith(scenario.desk_prompt(customer)):
            assert not tools
        elif sent.prompt.startswith(scenario.specialist_prompt(customer)):
            assert tools == {"refund": ["order_id"]}
            versions[sent.said].add("old")
        else:
            assert sent.prompt.startswith(scenario.specialist_prompt(customer).replace("brief", "warm"))
            assert "Be brief" not in sent.prompt
            assert tools == {"issue_refund": ["order"]}
            versions[sent.said].add("new")
    assert all(len(of_turn) == 1 for of_turn in versions.values())
    return [version for (version,) in versions.values()]


def renamed(tool):
    if tool["function"]["name"] != "refund":
        return tool
    return json.loads(json.dumps(tool).replace('"refund"', '"issue_refund"').replace('"order_id"', '"order"'))


async def test_the_specialists_prompt_and_a_renamed_tool_move_under_traffic_and_roll_back(shop):
    await shop.observe_and_adopt()
    old = load_instructions(shop.project.folder / "v1.yaml").agents[scenario.SPECIALIST]
    new = {"prompt": old.prompt.replace("brief", "warm"), "tools": list(map(renamed, old.tools))}
    rename = {"refund": {"to": "issue_refund", "arguments": {"order_id": "order"}}}

    async with shop.running({"shadow": False}):
        before = await shop.refund_for_each()
        async with shop.traffic():
            run = await shop.migrate({"agents": {scenario.SPECIALIST: new}}, tools={"rename": rename})
        during = shop.vendor.take()
        after = await shop.refund_for_each()
        async with shop.traffic():
            await shop.ok("rollback", "last")
        rolling_back = shop.vendor.take()
        rolled_back = await shop.refund_for_each()

    assert (run["status"], run["counts"]["verified"]) == ("completed", len(CUSTOMERS))
    assert any("Be warm" in sent.prompt and "issue_refund" in sent.tools for sent in shop.replays.take())
    assert versions_by_turn(shop, before) == ["old"] * len(CUSTOMERS)
    assert versions_by_turn(shop, during + rolling_back)
    assert versions_by_turn(shop, after) == ["new"] * len(CUSTOMERS)
    assert versions_by_turn(shop, rolled_back) == ["old"] * len(CUSTOMERS)
    assert shop.project.sql("SELECT count(*) FROM turn_reports WHERE unhooked = 1") == [(0,)]
    await shop.ok("verify")


async def test_a_live_turn_works_after_a_swap_to_a_model_that_takes_other_settings(shop):
    await shop.observe_and_adopt()
    model = {"name": REASONING_MODEL, "max_completion_tokens": 900}

    async with shop.running({"shadow": False}):
        await shop.refund_for_each()
        run = await shop.migrate({"model": model, "agents": {scenario.SPECIALIST: {"model": model}}})
        await shop.greet("s-1")
        swapped = await shop.refund_for_each()
        await shop.ok("rollback", "last")
        rolled_back = await shop.refund_for_each()

    assert (run["status"], run["counts"]["verified"]) == ("completed", len(CUSTOMERS))
    assert {(sent.body["model"], sent.token_limit) for sent in swapped} == {(REASONING_MODEL, 900)}
    assert versions_by_turn(shop, rolled_back) == ["old"] * len(CUSTOMERS)
    assert not any(sent.token_limit for sent in rolled_back)
