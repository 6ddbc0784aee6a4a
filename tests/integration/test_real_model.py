"""A small fleet migrates and rolls back while a real model answers it."""

import json
import re
from collections import defaultdict

import httpx
import pytest

from tests.support.promises import assert_promises_kept

PROMPT = "You are the support agent of Acme. Refunds are accepted within {} days."
OLD, NEW = PROMPT.format(30), PROMPT.format(14)
SETTINGS = {"name": "smollm2", "temperature": 0, "max_tokens": 120}
SESSIONS = [f"s-{number}" for number in range(1, 7)]


class App:
    """An agent as its owner would write it, with the hook around each turn."""

    def __init__(self, pins, base_url):
        self.pins = pins
        self.url = f"{base_url}/chat/completions"
        self.histories = defaultdict(list)
        self.asked = set()

    def say(self, session_id, text):
        history, asked = self.histories[session_id], {"role": "user", "content": text}
        with self.pins.turn(session_id) as turn:
            settings = dict(turn.instructions.model)
            messages = [{"role": "system", "content": turn.instructions.prompt}, *history, asked]
            body = {"model": settings.pop("name"), "messages": messages, **settings}
            reply = (
                httpx.post(self.url, json=body, timeout=120)
                .raise_for_status()
                .json()["choices"][0]["message"]
            )
            turn.record([asked, reply])
        history += [asked, reply]
        return reply["content"]

    def window(self, session_id):
        self.asked.add(session_id)
        reply = self.say(session_id, "How many days do I have for a refund?")
        return {int(days) for days in re.findall(r"(\d+) days", reply)}

    def unasked(self, pinned, prompt):
        """A session that has been told the window repeats it, whatever the prompt now says."""
        return next(id_ for id_ in SESSIONS if pinned[id_] == prompt and id_ not in self.asked)


@pytest.fixture
def app(project, real_model):
    project.configure(agent_url=real_model)
    project.write("old.md", OLD)
    project.write("new.md", NEW)
    project.ok(
        "adopt", "--instructions", project.write("first.json", json.dumps({"prompt": OLD, "model": SETTINGS}))
    )
    with project.hook() as pins:
        yield App(pins, real_model)


def drive(project, app):
    """To the end or the next approval, accepting only the tickets of sessions that were told 30 days."""
    while True:
        run = project.cli("resume", "last", "--foreground", "--json").json
        tickets = [hold for hold in project.ok("review", "last") if hold["kind"] != "approval"]
        if not tickets:
            return run
        assert all(hold["kind"] == "flagged" and hold["session"] in app.asked for hold in tickets), tickets
        project.ok("review", "last", "--kind", "flagged", "--accept")


@pytest.mark.timeout(900)
def test_its_answers_show_the_prompt_in_force_before_during_and_after(project, app):
    for session_id in SESSIONS:
        app.say(session_id, "Hello!")
    assert app.window(SESSIONS[0]) == {30}

    steps = [{"migrate": "50%"}, "approve", {"migrate": "100%"}, "switch_default"]
    project.run(steps, old="old.md", new="new.md", limits={"concurrency": 1}, code=4)
    assert drive(project, app)["counts"] == {"pending": 3, "verified": 3}
    assert app.window(app.unasked(project.pinned(), NEW)) == {14}
    assert app.window(app.unasked(project.pinned(), OLD)) == {30}

    project.ok("approve", "last")
    run = drive(project, app)
    assert (run["status"], run["counts"]) == ("completed", {"verified": 6})
    assert app.window(app.unasked(project.pinned(), NEW)) == {14}
    assert app.window("born-after-the-switch") == {14}

    assert project.ok("rollback", "last")["counts"] == {"reverted": 6}
    assert project.prompts() == {OLD}
    assert app.window(app.unasked(project.pinned(), OLD)) == {30}
    assert app.window("born-after-the-rollback") == {30}

    assert {id_: project.ok("show", id_)["messages"] for id_ in project.pinned()} == app.histories
    assert_promises_kept(project)
