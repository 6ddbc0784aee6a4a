"""Fixtures, and live tools at an HTTP address."""

import json
import threading

import pytest

from tests.support.desk import V2, hire
from tests.support.model_server import Http
from tests.support.stock import SESSION, looks_up, replay_with, sources

KEY = "a-key-of-the-shop"


@pytest.fixture
def shop(serve):
    return serve(lambda asked: Http(200, "free"), lambda body: None)


def live(shop, tool="find_bike", **keys):
    return {"live": [{"tools": [tool], "http_url": f"{shop.url}/{{tool}}", **keys}]}


def test_the_fixture_that_names_the_most_arguments_answers_before_a_live_tool(project, shop):
    fixtures = [
        {"tool": "find_bike", "result": "unknown"},
        {"tool": "find_bike", "arguments": {"bike": 2}, "result": "taken"},
        {"tool": "find_bike", "arguments": {"bike": 1}, "result": "free"},
    ]
    report = replay_with(project, {"fixtures": fixtures, **live(shop)})

    assert (report["turn_comparisons"][0]["new_output"], sources(report)) == ("Bike 1 is free.", ["fixture"])
    assert "fixtures for find_bike" in report["manifest"]["level"]
    assert not shop.requests


def test_a_reply_that_a_fixture_leads_to_is_compared(project):
    report = replay_with(project, {"fixtures": [{"tool": "find_bike", "result": "not free"}]}, code=3)
    assert report["causes"]


def test_a_recorded_call_and_a_tool_that_is_not_named_never_run_live(project, shop):
    project.write("tools.yaml", json.dumps({"tools": live(shop, "book_bike")}))
    [report] = project.ok("replay", project.traces([hire(1)]), "--to", "v2.md", "--tools", "tools.yaml")
    assert report["live_tools"] == []

    assert sources(replay_with(project, live(shop, "book_bike"), code=3)) == ["stub"]
    assert not shop.requests


def test_a_run_says_what_was_live_stores_no_key_and_its_bundle_runs_no_tool(project, shop, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    shop.behaviour = lambda asked: Http(200, f"free ({asked.headers['authorization']})")
    project.agent.behaviour = lambda asked: (
        "Bike 1 is free." if asked.messages[-1]["role"] == "tool" else looks_up(asked)
    )
    project.load([SESSION])

    project.run(tools=live(shop, api_key_env="SHOP_KEY"))

    [asked] = shop.requests
    assert (asked.path, asked.body) == ("/v1/find_bike", {"bike": 1, "day": "today"})
    assert asked.headers["authorization"] == f"Bearer {KEY}"
    assert sources(project.ok("diff", "last", "s")) == ["live"]
    shown = project.cli("diff", "last", "s").out
    assert "[live result]" in shown
    assert "live find_bike" in shown

    project.ok("export", "last", "--out", "bundle", "--unredacted")
    assert not any(KEY.encode() in file.read_bytes() for file in project.folder.rglob("*") if file.is_file())
    [again] = project.ok("replay", "bundle")
    assert (again["verdict"], sources(again), len(shop.requests)) == ("pass", ["live"], 1)


def test_a_live_tool_that_fails_or_hangs_leaves_the_turn_unjudged(project, shop):
    def why(**keys):
        report = replay_with(project, live(shop, **keys), code=4)
        assert (report["verdict"], report["coverage"]["judged"]) == ("inconclusive", 0)
        return report["turn_comparisons"][0]["difference_summary"]

    shop.behaviour = lambda asked: Http(500, "free")
    assert "the live tool find_bike failed: its server answered 500" in why()
    assert "NO_SUCH_KEY is not set" in why(api_key_env="NO_SUCH_KEY")
    over = threading.Event()
    shop.behaviour = lambda asked: over.wait() and "free"
    try:
        assert "no result within 0.1 s" in why(timeout="0.1s")
    finally:
        over.set()


def test_a_live_tool_that_may_change_state_is_refused_on_a_production_target(project, shop):
    runbook = project.runbook(tools=live(shop, "book_bike"), replay={"judge": "rules"})
    assert project.cli("validate", runbook).code == 0

    project.configure(target="production = true")
    for command in (["validate"], ["replay", project.traces([SESSION]), "--to", "v2.md", "--tools"]):
        done = project.cli(*command, runbook)
        assert (done.code, "runbook.yaml:7: `book_bike` may change state" in done.err) == (2, True)

    project.configure(target='production = true\nread_only_tools = ["book_bike"]')
    assert project.cli("validate", runbook).code == 0


def test_a_live_tool_that_the_new_instructions_take_away_does_not_run(project, shop):
    project.agent.behaviour = looks_up
    project.load([SESSION])
    project.write("bare.json", json.dumps({"prompt": V2, "tools": []}))

    project.run(new="bare.json", tools=live(shop), code=3)

    assert (sources(project.ok("diff", "last", "s")), shop.requests) == (["stub"], [])


@pytest.mark.parametrize(
    ("server", "error"),
    [
        ({}, "give one of `command`, `mcp_url` and `http_url`"),
        ({"http_url": "http://ann:secret@127.0.0.1/"}, "must not contain a user or a password"),
        ({"mcp_url": "127.0.0.1"}, "must start with http://"),
        ({"command": ["x"], "env": ["KEY=secret"]}, "must be the name of an environment variable"),
    ],
)
def test_a_mistake_in_a_server_is_refused(project, server, error):
    done = project.cli("validate", project.runbook(tools={"live": [{"tools": ["find_bike"], **server}]}))
    assert (done.code, error in done.err, "secret" in done.err) == (2, True, False)
