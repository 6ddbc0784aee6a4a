"""Each real framework, with its ready-made hook and its source, while users keep talking."""

import asyncio
import json
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from itertools import count, groupby

import pytest

from tests.integration import apps
from tests.support import desk, manual
from tests.support.model_server import Http
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

NAMES = [f"s-{number}" for number in range(6)]


def model(asked):
    """Two calls a turn, so that a prompt which is read once a call would show."""
    if "Fail" in asked.said[-1]:
        return Http(400, {"error": {"message": "No."}})
    if asked.messages[-1]["role"] == "tool":
        return "Done."
    time.sleep(0.02)
    return desk.calls(
        "book_bike" if "Book" in asked.said[-1] else "find_bike", f"c{len(asked.messages)}", bike=1
    )


@pytest.fixture
def log(serve, monkeypatch):
    server = serve(model)
    for name, value in {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_BASE": server.url,
        "OPENAI_API_KEY": "none",
    }.items():
        monkeypatch.setenv(name, value)
    return server.requests


@pytest.fixture(params=[apps.Agents, apps.Adk, apps.LangGraph])
def unstarted(request, project, log, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.agent.behaviour = model
    project.ok("adopt", "--instructions", "v1.md")
    return request.param()


@pytest.fixture
async def app(unstarted, project):
    async with unstarted.running(project):
        project.configure(target=getattr(unstarted, "target", None) or manual.target(unstarted.page))
        yield unstarted


@pytest.fixture
def ok(project):
    async def in_a_process(*arguments, code=0):
        process = project.spawn(*arguments, "--json")
        out, err = await asyncio.to_thread(process.communicate)
        assert process.returncode == code, out + err
        return json.loads(out)

    return in_a_process


def prompts_by_turn(log):
    """ADK appends a sentence of its own."""
    seen = defaultdict(set)
    for asked in log:
        seen[asked.said[-1]].add(asked.prompt.partition("\n")[0])
    return seen


class Users:
    def __init__(self, app):
        self.said, self._app, self._numbers = defaultdict(list), app, count()

    async def say(self, name):
        self.said[name].append(text := f"Question {next(self._numbers)}.")
        assert await self._app.say(name, text) == "Done."
        return text

    @asynccontextmanager
    async def talking(self):
        async def talk(name):
            while not quiet.is_set():
                await self.say(name)
                await asyncio.sleep(0.6)

        quiet = asyncio.Event()
        talks = asyncio.gather(*map(talk, NAMES))
        try:
            yield
        finally:
            quiet.set()
            await talks


@pytest.mark.timeout(600)
async def test_sessions_migrate_and_roll_back_under_traffic(project, app, log, ok):
    users = Users(app)
    before = await asyncio.gather(*map(users.say, NAMES))
    assert await app.say("approver", "Book it.") is None
    assert {row["id"]: row["activity"] for row in await ok("sessions")}[app.id_of("approver")] == "waiting"

    async with users.talking():
        run = project.spawn("run", project.runbook(patience="10m"), "--yes", "--foreground", "--json")
        moved = "SELECT session_id FROM moves WHERE state = 'verified'"
        await asyncio.to_thread(eventually, lambda: len(project.sql(moved)) == len(NAMES), 300)
        [(reason,)] = project.sql("SELECT reason FROM moves WHERE state = 'pending'")
        assert reason == "waiting on a call to book_bike"
        assert await app.approve("approver") == "Done."
        assert json.loads((await asyncio.to_thread(run.communicate))[0])["counts"] == {"verified": 7}
    after = await asyncio.gather(*map(users.say, [*NAMES, "newcomer"]))
    async with users.talking():
        rolled_back = await ok("rollback", "last")
    undone = await asyncio.gather(*map(users.say, [*NAMES, "newcomer"]))

    seen = prompts_by_turn(log)
    assert all(len(prompts) == 1 for prompts in seen.values())
    for texts, prompt in (([*before, "Book it.", *undone], desk.V1), (after, desk.V2)):
        assert all(seen[text] == {prompt} for text in texts)
    for name in NAMES:
        got = [next(iter(seen[text])) for text in users.said[name]]
        assert [prompt for prompt, _ in groupby(got)] == [desk.V1, desk.V2, desk.V1]
        pinned = project.sql(
            "SELECT run_id FROM turns WHERE session_id = ? ORDER BY started_at", app.id_of(name)
        )
        assert got == [desk.V2 if run_id else desk.V1 for (run_id,) in pinned]
        messages = (await ok("show", app.id_of(name)))["messages"]
        assert [message["content"] for message in messages if message["role"] == "user"] == users.said[name]
        assert len(messages) == 4 * len(got)
    assert all(item["calls"] and not item["problem"] for item in rolled_back["aftermath"])
    assert [m["role"] for m in (await ok("show", app.id_of("approver")))["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert (await ok("doctor"))["ok"]
    assert_promises_kept(project)


@pytest.mark.timeout(600)
async def test_tools_and_settings_are_delivered_and_faults_cost_no_answer(project, app, log, ok):
    await app.say("s", "First.")
    assert len(log[-1].body["tools"]) == 2
    [kept, _] = await app.tools()
    name = "openai/next-model" if isinstance(app, apps.Adk) else "next-model"
    new = {
        "prompt": "Braces {stay} as they are.",
        "tools": [kept],
        "model": {"name": name, "temperature": 0.25},
    }
    await ok("run", project.runbook(new=project.write("new.json", json.dumps(new))), "--yes", "--foreground")

    await app.say("s", "Second.")
    sent = log[-1].body
    assert (sent["model"], sent["temperature"], log[-1].prompt.partition("\n")[0]) == (
        "next-model",
        0.25,
        new["prompt"],
    )
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["find_bike"]
    assert kept["function"]["parameters"]["properties"]["bike"]["type"] == "integer"

    restored = (await ok("restore", app.id_of("s")))["id"]
    original, app.id_of = app.id_of, lambda name: restored
    assert await app.say(restored.rpartition("/")[2], "Restored.") == "Done."
    assert (log[-1].said, log[-1].prompt.partition("\n")[0]) == (["First.", "Restored."], desk.V1)
    app.id_of = original

    await asyncio.gather(app.say("failing", "Fail."), return_exceptions=True)
    assert not project.sql("SELECT * FROM turns WHERE ended_at IS NULL")

    project.store.parent.rename(project.folder / "away")
    assert await app.say("s", "Third.") == "Done."
    assert log[-1].prompt.startswith(new["prompt"])
    (project.folder / "away").rename(project.store.parent)
    await asyncio.to_thread(eventually, lambda: len(project.sql("SELECT * FROM turns")) == 5)
    assert not any(row["unhooked_turns"] for row in await ok("sessions"))


@pytest.mark.parametrize("unstarted", [apps.Adk], indirect=True)
async def test_adk_rewinds_and_cancelled_runs(project, app, log, ok):
    for text in ("Kept.", "Rewound."):
        await app.say("s", text)
    session = await app.runner.session_service.get_session(app_name="shop", user_id="u", session_id="s")
    await app.runner.rewind_async(
        user_id="u", session_id="s", rewind_before_invocation_id=session.events[-1].invocation_id
    )
    assert [m["content"] for m in (await ok("show", "shop/u/s"))["messages"] if m["role"] == "user"] == [
        "Kept."
    ]

    turn = asyncio.create_task(app.say("s", "Cancelled."))
    while len(project.sql("SELECT * FROM turns")) < 3:  # noqa: ASYNC110
        await asyncio.sleep(0)
    turn.cancel()
    await asyncio.to_thread(eventually, lambda: not project.sql("SELECT * FROM turns WHERE ended_at IS NULL"))


@pytest.mark.parametrize("unstarted", [apps.Agents], indirect=True)
async def test_a_setting_that_the_sdk_spells_otherwise_or_rejects_fails_no_turn(project, app, log, ok):
    choice = {"type": "function", "function": {"name": "find_bike"}}
    new = project.write("new.json", json.dumps({"model": {"tool_choice": choice, "reasoning": "high"}}))
    await app.say("s", "Hello.")
    await ok("run", project.runbook(new=new, replay={"sample": "0%"}), "--yes", "--foreground")

    await app.say("s", "Hello again.")

    assert log[-2].body["tool_choice"] == choice  # the SDK drops it once the tool has been called
