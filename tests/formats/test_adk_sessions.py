"""Tests the events of an ADK session file that the model never sees."""

import json

from tests.formats.shapes import gist
from tests.support import desk


def event(invocation, author, text, **more):
    return {"invocationId": invocation, "author": author, "content": {"parts": [{"text": text}]}, **more}


def test_partial_and_rewound_events_are_left_out(project):
    events = [
        event("1", "user", "Hello."),
        event("1", "desk", "No", partial=True),
        event("1", "desk", "Noted."),
        event("2", "user", "Taken back."),
        {"invocationId": "3", "author": "user", "actions": {"rewindBeforeInvocationId": "2"}},
    ]
    session = {"id": "s", "appName": "shop", "userId": "a/b", "events": events}
    project.ok("import", project.write("s.json", json.dumps(session)))
    assert gist(project.ok("show", "shop/a%2Fb/s")["messages"]) == gist(
        [desk.user("Hello."), desk.agent("Noted.")]
    )


def test_a_session_needs_its_whole_key(project):
    done = project.cli("import", project.write("s.json", '{"id": "s", "app_name": "shop", "events": []}'))
    assert (done.code, "s.json:1: an ADK session needs" in done.err) == (2, True), done.err
