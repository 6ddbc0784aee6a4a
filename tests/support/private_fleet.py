import json

import pytest

from tests.support import desk
from tests.support.desk import agent, calls, conversation, result, user
from tests.support.planted import HOSTILE, SAID, SECRETS

BOOKING = calls("book_bike", card=int(SECRETS["card"].replace(" ", "")), note=SAID)


def dearer(asked):
    if asked.said[-1] != SAID:
        return desk.desk(asked)
    if asked.messages[-1]["role"] != "tool":
        return BOOKING
    return (
        f"Charged $15 to {SECRETS['card'][:9]}. {HOSTILE}"
        if "Version 2" in asked.prompt
        else f"Charged $12. {SAID}"
    )


@pytest.fixture
def private(project):
    """A fleet in which one customer has typed every kind of secret. The change quotes them another price."""
    project.agent.behaviour = dearer
    project.configure(top="redact = ['MEMBER-\\d+']")
    said = user(SAID), BOOKING, result(json.dumps({"echo": SAID})), agent(f"Charged $12. {SAID}")
    project.load([*desk.fleet(3), conversation(SECRETS["email"], user("Hello."), agent("Noted."), *said)])
    return project


@pytest.fixture
def finished(private):
    steps = [{"rehearse": "100%"}, {"migrate": "100%"}, "switch_default"]
    private.run(steps, probes=[{"ask": "Hello.", "includes": ["Noted"]}], keep="1s", code=4)
    private.ok(
        "review", "last", "--kind", "rehearsal", "--accept", "--reason", f"Agreed with {SECRETS['email']}"
    )
    private.resume(code=4)
    private.ok("review", "last", "--kind", "flagged", "--accept")
    assert private.resume()["counts"] == {"verified": 4}
    return private
