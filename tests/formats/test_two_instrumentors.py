"""An app that traces both its framework and the client under it has each conversation read once."""

import json
from dataclasses import replace

import pytest

from migrator.formats.traces.read_traces import TraceReader
from tests.formats import tracers

CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": '{"order": 17}'}}
CHAT = [
    {"role": "user", "content": "Where is order 17?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "shipped"},
    {"role": "assistant", "content": "It left on Monday."},
    {"role": "user", "content": "Thank you."},
    {"role": "assistant", "content": "You are welcome."},
]
SAID = [message["content"] or "" for message in CHAT]
STEPS = tracers.steps_of(CHAT)


def client_steps(layout, delay=0.01):
    for step in STEPS:
        if step.kind == "model":
            places = {
                "nested": {"parent": step.id},
                "beside": {},
                "trace for each call": {"parent": None, "trace": f"client-{step.id}"},
                "trace for each turn": {"parent": None, "trace": f"client-{step.trace}"},
            }
            own = {"id": f"client-{step.id}", "name": "ChatCompletion", "start": step.start + delay}
            yield replace(step, **own, **places[layout])


def export(steps, session_id, dialect=tracers.openinference):
    records = tracers.export(dialect, steps)
    for record in records:
        record["attributes"]["session.id"] = session_id
    return records


def read(tmp_path, records):
    path = tmp_path / "spans.json"
    path.write_text(json.dumps(records))
    reader = TraceReader()
    sessions = [trace.transcript for trace in reader.traces([path])]
    assert reader.warnings == []
    assert all([message.text for message in one.history.messages] == SAID for one in sessions)
    return [one.session_id for one in sessions]


@pytest.mark.parametrize("dialect", [tracers.openinference, tracers.genai])
@pytest.mark.parametrize("ids", [(None, None), ("s", None), (None, "s"), ("s", "s")])
@pytest.mark.parametrize("layout", ["nested", "beside", "trace for each call", "trace for each turn"])
def test_a_conversation_is_read_once(tmp_path, layout, ids, dialect):
    records = export(client_steps(layout), ids[1], dialect) + export(STEPS, ids[0])
    assert read(tmp_path, records) == ["s" if any(ids) else "t-root0"]


def test_the_same_words_in_another_session_are_kept(tmp_path):
    records = export(STEPS, "a") + export(client_steps("trace for each call"), "b")
    assert read(tmp_path, records) == ["a", "b"]


def test_the_same_words_at_another_time_are_kept(tmp_path):
    records = export(STEPS, "a") + export(client_steps("trace for each call", delay=60), None)
    assert len(read(tmp_path, records)) == 2


def test_the_same_words_from_one_instrumentor_are_kept(tmp_path):
    others = [replace(step, trace=f"other-{step.trace}") for step in STEPS]
    assert len(read(tmp_path, export(STEPS + others, None))) == 2


def test_the_same_words_from_another_model_are_kept(tmp_path):
    records = []
    for model in ("small", "large"):
        steps = [replace(step, trace=f"{model}-{step.trace}") for step in STEPS]
        for record in export(steps, None, tracers.genai):
            if record["name"] == "chat":
                record["name"] = f"chat {model}"
                record["attributes"]["gen_ai.request.model"] = model
            records.append(record)
    assert len(read(tmp_path, records)) == 2
