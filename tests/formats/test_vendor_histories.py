"""Tests the spans of the OpenAI Agents SDK: its handoffs, and turns whose history only the vendor keeps."""

import json
from dataclasses import replace

import pytest

from tests.formats.reading import read
from tests.formats.tracers import export, openinference, steps_of
from tests.support.desk import agent, calls, result, user


def response_span(number, **echoed):
    reply = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": f"A{number}"}],
    }
    response = {"id": f"resp_{number}", "object": "response", "output": [reply], **echoed}
    attributes = {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps([user(f"Q{number}")]),
        "output.value": json.dumps(response),
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": f"A{number}",
    }
    context = {"trace_id": f"t{number}", "span_id": f"s{number}"}
    return {"name": "response", "context": context, "start_time": number, "attributes": attributes}


def said(sessions):
    return [[text for _, text, _ in session] for session in sessions]


@pytest.mark.parametrize(
    "spans",
    [
        [response_span(1), response_span(2, previous_response_id="resp_1")],
        [response_span(number, conversation={"id": "conv_1"}) for number in (1, 2)],
    ],
    ids=["previous_response_id", "conversation"],
)
def test_traces_are_joined_by_what_the_vendor_was_told(tmp_path, spans):
    found = read(tmp_path, [*spans, response_span(3)])
    assert (sorted(said(found.sessions)), found.warnings) == ([["Q1", "A1", "Q2", "A2"], ["Q3", "A3"]], [])


def test_a_trace_that_continues_a_missing_one_is_warned_of(tmp_path):
    [warning] = read(tmp_path, [response_span(2, previous_response_id="resp_1")]).warnings
    assert "continues a response that is not in the files" in warning


@pytest.mark.parametrize(
    ("tool", "output", "warnings"),
    [("transfer_to_refunds", "Done.", 0), ("escalate", '{"assistant": "Refunds"}', 0), ("find", "Done.", 1)],
)
def test_a_handoffs_span_belongs_to_the_call_that_made_it(tmp_path, tool, output, warnings):
    steps = steps_of([user("Refund it."), calls(tool), result(output), agent("Refunded.")])
    steps = [
        replace(one, name="handoff to Refunds", call_id="") if one.kind == "tool" else one for one in steps
    ]
    assert len(read(tmp_path, export(openinference, steps)).warnings) == warnings
