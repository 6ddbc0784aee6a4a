"""Attributes, signals, tokens and the version over HTTP."""

import pytest

from tests.hooks.test_server import SAID, begin, start  # noqa: F401 - `start` is a fixture
from tests.hooks.test_signals import attributes, signals


def test_they_are_stored_once_and_a_bad_one_fails_no_turn(project, start):  # noqa: F811
    _, client = start()

    begun = begin(client, attributes={"tenant": "acme", "bad": [1]}).json()
    assert attributes(project) == {"tenant": "acme"}
    assert begun["version"] == project.sql("SELECT digest FROM defaults")[0][0][:12]
    ending = {
        "turn": begun["turn"],
        "messages": SAID,
        "signals": {"escalated": True, "bad": "x"},
        "tokens": 7,
    }
    assert [client.post("/v1/turns/end", json=ending).status_code for _ in range(2)] == [204, 204]

    reply = SAID[1] | {"usage": {"total_tokens": 9}}
    ending = {
        "turn": begin(client, attributes=5).json()["turn"],
        "messages": [reply],
        "signals": 5,
        "tokens": "x",
    }
    assert client.post("/v1/turns/end", json=ending).status_code == 204

    later = {"session_id": "s", "name": "rating", "value": 2}
    assert client.post("/v1/signals", json=later).status_code == 204
    assert client.post("/v1/signals", json=later | {"name": "latency"}).status_code == 422
    assert client.post("/v1/signals", json=later, headers={"authorization": ""}).status_code == 401
    assert signals(project) == [("escalated", 1), ("rating", 2), ("tokens", 7), ("tokens", 9)]


@pytest.mark.slow
def test_a_turn_that_began_in_an_outage_keeps_its_attributes_on_another_server(project, start):  # noqa: F811
    process, client = start()
    with project.locked():
        begun = begin(client, attributes={"tenant": "acme"}).json()
        process.kill()
        process.wait()

    start()[1].post("/v1/turns/end", json={"turn": begun["turn"]})

    assert attributes(project) == {"tenant": "acme"}
