"""Plays seeded conversations through two replicas, with retries, repeats, side calls and turns that go round."""

import random

import pytest

from tests.support.gateway import ChatApp, booking, chat_body, error, gist, post, turns

TEXTS = ["Yes.", "No.", "Book it."]
REPLIES = ["Noted.", "Done."]


def play(rng, app, upstream, replicas):
    """Returns how each turn should be stored."""
    expected = []

    def ask(send, answer, via):
        if via is upstream:
            upstream.will(answer)
            send(via)
            return
        mishap = rng.choice([None, None, error(500), error(401), answer])
        if mishap:
            upstream.will(mishap)
            send(rng.choice(replicas), keep=False)
            send = app.ask
        if rng.random() < 0.2:
            post(rng.choice(replicas), chat_body(app.history, "Is this safe?", tools=None), app.session_id)
        upstream.will(answer)
        send(rng.choice(replicas), headers={"x-stainless-retry-count": "1" if mishap else "0"})

    for number in range(6):
        text = rng.choice(TEXTS)
        via = upstream if 0 < number < 5 and rng.random() < 0.25 else None
        calls = [booking(rng.choice(["c1", "c2"])) for _ in range(rng.choice([0, 0, 1, 2]))]
        first, *rest = [*calls, rng.choice(REPLIES)]
        ask(lambda server, text=text, **options: app.say(text, server, **options), first, via)
        for answer in rest:
            ask(app.give_result, answer, via)
        expected.append("unserved" if via else "served")
    return expected


@pytest.mark.parametrize("seed", range(2))
def test_every_turn_is_stored_once_and_whole(project, adopted, upstream, start, seed):
    replicas = [start(), start()]
    rng = random.Random(seed)
    apps = [ChatApp(None, f"app-{number}") for number in range(8)]
    expected = {app.session_id: play(rng, app, upstream, replicas) for app in apps}
    stored = project.transcripts()
    for app in apps:
        assert gist(stored[app.session_id]) == app.said
        assert turns(project, app.session_id) == expected[app.session_id]
