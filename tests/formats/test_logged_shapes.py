"""Tests the ways in which tracers and chat apps log a conversation that no model's API has."""

import json
from dataclasses import replace

import pytest

from tests.formats import shapes, tracers
from tests.formats.reading import read, read_file
from tests.formats.shapes import gist
from tests.formats.tracers import PROMPT, Step, in_order
from tests.support import desk
from tests.support.desk import agent, calls, result, user

BOOKING = [user("Book bike 1."), calls("book_bike", bike=1), result("booked"), agent("It is booked.")]
BIKE = {"bike": 1}


def assert_reads(folder, records, messages):
    found = read(folder, records)
    assert (found.sessions, found.warnings) == ([gist(messages)], [])
    return found.traces[0]


def observed(*steps):
    """Write Langfuse observations under one root, each given as its type, name, input and output."""
    observations = [
        {"id": f"o{at}", "type": kind, "name": name, "startTime": at, "input": given, "output": returned}
        for at, (kind, name, given, returned) in enumerate(steps, 1)
    ]
    return [{"trace": {"id": "t"}, "observations": observations}]


def test_real_exports_of_other_frameworks(data):
    for name, expected in json.loads((data / "more-formats/expected.json").read_text()).items():
        found = read_file(data / "more-formats" / name)
        [history] = [trace.transcript.history for trace in found.traces]
        assert (len(history.turns), len(history.uses)) == (expected["user_turns"], expected["tool_calls"]), (
            name
        )
        # One logs no result for its handoffs.
        assert [warning for warning in found.warnings if "call of transfer_to_" not in warning] == []
        if "autogen" in name:
            assert history.turns[0].user_text == "Say 'Hello World!'"


# The AI SDK's UI messages

USED = {"toolCallId": "c1", "state": "output-available", "input": BIKE, "output": "booked"}
INVOKED = {"toolCallId": "c1", "toolName": "book_bike", "state": "result", "args": BIKE, "result": "booked"}
SAID = {"type": "text", "text": "It is booked."}
STEP = {"type": "step-start"}


@pytest.mark.parametrize(
    "stored",
    [
        {"parts": [STEP, {"type": "tool-book_bike", **USED}, STEP, SAID]},
        {"parts": [{"type": "dynamic-tool", "toolName": "book_bike", **USED}, SAID]},
        {
            "parts": [{"type": "tool-invocation", "toolInvocation": INVOKED}, SAID],
            "toolInvocations": [INVOKED],
        },
        {"content": "It is booked.", "toolInvocations": [INVOKED]},
        {"content": {"format": 2, "parts": [{"type": "tool-invocation", "toolInvocation": INVOKED}, SAID]}},
    ],
)
def test_a_part_with_a_call_and_its_result(tmp_path, stored):
    assert_reads(tmp_path, [{"messages": [BOOKING[0], {"role": "assistant", **stored}]}], BOOKING)


def test_a_part_whose_call_failed_or_is_waiting(tmp_path):
    parts = [
        {
            "type": "tool-book_bike",
            "toolCallId": "c1",
            "state": "output-error",
            "input": BIKE,
            "errorText": "taken",
        },
        STEP,
        {"type": "tool-book_bike", "toolCallId": "c2", "state": "approval-requested", "input": {"bike": 2}},
    ]
    said = [*BOOKING[:2], result("taken"), calls("book_bike", bike=2)]
    trace = assert_reads(tmp_path, [{"messages": [said[0], {"role": "assistant", "parts": parts}]}], said)
    assert trace.transcript.history.messages[2].raw["is_error"]


# Outputs and inputs of spans

SDK_CALL = {"toolCallId": "c1", "toolName": "book_bike", "input": json.dumps(BIKE)}
PRINTED_CALL = "ResponseFunctionToolCall(arguments='{\"bike\": 1}', call_id='c1', name='book_bike', type='function_call')"


@pytest.mark.parametrize(
    "output",
    [
        [SDK_CALL],
        json.dumps([SDK_CALL]),
        SDK_CALL,
        {"text": "", "toolCalls": [SDK_CALL]},
        BOOKING[1]["tool_calls"],
        [{"id": "c1", "name": "book_bike", "args": BIKE, "type": "tool_call"}],
        {"response": {"parts": [{"part_kind": "tool-call", "tool_name": "book_bike", "args": BIKE}]}},
        [{"role": "assistant", "parts": [{"type": "text", "content": PRINTED_CALL}]}],
    ],
)
def test_calls_logged_outside_a_message(tmp_path, output):
    records = observed(
        ("GENERATION", "chat", BOOKING[:1], output),
        ("TOOL", "book_bike", BIKE, "booked"),
        ("GENERATION", "chat", None, "It is booked."),
    )
    assert_reads(tmp_path, records, BOOKING)


@pytest.mark.parametrize(
    "later_input", [None, {"content": "role"}, BOOKING[:1]], ids=["none", "junk", "the question"]
)
def test_later_calls_that_log_no_history(tmp_path, later_input):
    both = calls("book_bike", "c2", bike=2)
    records = observed(
        ("GENERATION", "chat", BOOKING[:1], BOOKING[1]),
        ("TOOL", "book_bike", BIKE, "booked"),
        ("GENERATION", "chat", later_input, both),
        ("TOOL", "book_bike", {"bike": 2}, "taken"),
        ("GENERATION", "chat", later_input, BOOKING[3]),
    )
    assert_reads(tmp_path, records, [*BOOKING[:3], both, result("taken"), BOOKING[3]])


def test_parallel_calls_get_their_own_results_whichever_started_first(tmp_path):
    both = BOOKING[1] | {
        "tool_calls": BOOKING[1]["tool_calls"] + calls("book_bike", "c2", bike=2)["tool_calls"]
    }
    records = observed(
        ("GENERATION", "chat", BOOKING[:1], both),
        ("TOOL", "book_bike", {"bike": 2}, "taken"),
        ("TOOL", "book_bike", BIKE, "booked"),
        ("GENERATION", "chat", None, BOOKING[3]),
    )
    assert_reads(tmp_path, records, [BOOKING[0], both, result("booked"), result("taken"), BOOKING[3]])


@pytest.mark.parametrize("labels", [("system", "user", "assistant"), ("System", "Human", "AI")])
def test_a_history_logged_as_labelled_lines(tmp_path, labels):
    lines = "{0}: Be brief.\nAnd kind.\n{1}: Hello.\n{2}: Hi.\n{1}: Note: two\nlines".format(*labels)
    said = [user("Hello."), agent("Hi."), user("Note: two\nlines"), agent("Noted.")]
    trace = assert_reads(tmp_path, observed(("GENERATION", "chat", lines, "Noted.")), said)
    assert trace.instructions.prompt == "Be brief.\nAnd kind."


def test_a_result_whose_role_is_its_tools_name(tmp_path):
    sent = [*BOOKING[:2], {"role": "book_bike", "content": "booked"}]
    assert_reads(tmp_path, observed(("GENERATION", "chat", sent, BOOKING[3])), BOOKING)


def test_tools_that_a_replys_code_ran_are_its_calls(tmp_path):
    code = "<code>print(book_bike(bike=1))</code>"
    echo = [
        {"id": "x", "type": "function", "function": {"name": "python_interpreter", "arguments": "print()"}}
    ]
    sent = [
        BOOKING[0],
        agent(code),
        {"role": "tool-call", "content": f"Calling tools:\n{echo}"},
        {"role": "tool-response", "content": "Observation: booked"},
    ]
    records = observed(
        ("GENERATION", "chat", sent[:1], code),
        ("TOOL", "book_bike", {"args": [], "kwargs": BIKE}, "booked"),
        ("GENERATION", "chat", sent, BOOKING[3]),
    )
    assert_reads(tmp_path, records, [BOOKING[0], BOOKING[1] | {"content": code}, *BOOKING[2:]])


def test_what_adk_tells_one_agent_of_another_is_no_turn(tmp_path):
    context = {"role": "user", "parts": [{"text": "For context:"}, {"text": "[desk] said: Ask the clerk."}]}
    found = read(tmp_path, observed(("GENERATION", "chat", [BOOKING[0], context], BOOKING[3])))
    assert [role for role, _, _ in found.sessions[0]] == ["user", "system", "assistant"]


def test_the_ai_sdks_own_attributes(tmp_path):
    def span(number, attributes):
        return {"trace_id": "t", "span_id": f"s{number}", "start_time": number, "attributes": attributes}

    records = [
        span(
            1,
            {"ai.prompt.messages": json.dumps(BOOKING[:1]), "ai.response.toolCalls": json.dumps([SDK_CALL])},
        ),
        span(2, {"ai.toolCall.name": "book_bike", "ai.toolCall.id": "c1", "ai.toolCall.result": "booked"}),
        span(3, {"ai.prompt.messages": json.dumps(BOOKING[:3]), "ai.response.text": "It is booked."}),
    ]
    assert_reads(tmp_path, records, BOOKING)


def test_log_records_in_otlp_with_no_spans(tmp_path):
    def record(time, name, text):
        body = {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": text}}]}}
        return {
            "traceId": "t",
            "spanId": "a",
            "timeUnixNano": time,
            "eventName": f"gen_ai.{name}",
            "body": body,
        }

    logs = [record(2, "choice", "Hi."), record(1, "user.message", "Hello.")]
    logs.append({"traceId": "t", "spanId": "b", "body": {"stringValue": "listening on port 80"}})
    assert_reads(
        tmp_path, [{"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}], [user("Hello."), agent("Hi.")]
    )


@pytest.mark.parametrize(
    ("dialect", "logged"),
    [
        (tracers.genai, lambda span: span["attributes"].update({"gen_ai.request.seed": 7})),
        (
            tracers.openinference,
            lambda span: span["attributes"].update({"llm.invocation_parameters": '{"seed": 7}'}),
        ),
        (tracers.langfuse, lambda span: span.update(modelParameters={"seed": 7})),
        (
            tracers.langsmith,
            lambda span: span["extra"].update(invocation_params={"seed": 7, "tools": desk.TOOLS}),
        ),
    ],
)
def test_a_calls_settings_are_kept_in_the_record(tmp_path, dialect, logged):
    [span] = dialect(Step("m", None, "model", BOOKING[:1], BOOKING[3:]))
    logged(span)
    assert read(tmp_path, [span]).traces[0].transcript.record["model_settings"] == {"seed": 7}


def test_the_tools_of_a_converse_request(tmp_path):
    spec = {"name": "book_bike", "inputSchema": {"json": {"type": "object"}}}
    request = {
        "toolConfig": {"tools": [{"toolSpec": spec}]},
        "messages": shapes.written(shapes.bedrock, BOOKING),
    }
    assert list(assert_reads(tmp_path, [request], BOOKING).instructions.tools) == [desk.tool("book_bike")]


# Trees of messages


def tree(parent_key="parent"):
    nodes = [
        ("q", None, user("What does it cost?")),
        ("first", "q", agent("It is $99.")),
        ("again", "q", agent("It is $12.")),
        ("thanks", "again", user("Thanks.")),
    ]
    return [{"id": id_, parent_key: parent, **message} for id_, parent, message in nodes]


@pytest.mark.parametrize("parent_key", ["parent", "parentId", "parent_message_id"])
def test_a_tree_gives_its_latest_branch(tmp_path, parent_key):
    nodes = tree(parent_key)
    assert_reads(tmp_path, [{"messages": [PROMPT, *nodes]}], [nodes[0], *nodes[2:]])


def test_a_tree_gives_the_branch_that_it_names(tmp_path):
    assert_reads(tmp_path, [{"current_node": "first", "messages": tree()[::-1]}], tree()[:2])


def test_replies_that_name_their_question_are_no_tree(tmp_path):
    said = [user("One?"), agent("1."), user("Two?"), agent("2.")]
    nodes = [{"id": at, "parent_id": at - 1 if at % 2 == 0 else None, **m} for at, m in enumerate(said, 1)]
    assert_reads(tmp_path, [{"messages": nodes}], said)


def test_branches_that_cannot_be_told_apart_are_warned_of(tmp_path):
    [warning] = read(tmp_path, [{"messages": [*tree(), agent("Welcome.")]}]).warnings
    assert "message 3 has the same parent as an earlier one" in warning


# Joining

CHAT = [
    message
    for number in range(4)
    for message in (user(f"Question {number}?"), agent(f"The answer is {number}."))
]
SUMMARY = user("So far they have asked a few things.")


def exchanges(*histories):
    return [
        {"session_id": "s", "timestamp": at, "request": {"messages": [PROMPT, *sent]}, "response": reply}
        for at, (*sent, reply) in enumerate(histories, 1)
    ]


@pytest.mark.parametrize(
    "opening", [[SUMMARY], [SUMMARY, agent("Understood.")], [SUMMARY | {"role": "system"}]]
)
@pytest.mark.parametrize("kept_from", [2, 3], ids=["a whole turn", "only its reply"])
def test_turns_kept_behind_a_summary_are_there_once(tmp_path, opening, kept_from):
    log = exchanges(CHAT[:2], CHAT[:4], opening + CHAT[kept_from:6], opening + CHAT[kept_from:])
    assert_reads(tmp_path, log, CHAT)


def test_the_call_that_writes_a_summary_is_no_turn(tmp_path):
    log = exchanges(CHAT[:2], CHAT[:4], [agent("A summary.")], [SUMMARY, *CHAT[2:6]])
    log[2]["request"]["messages"] = [user("Sum this up: Question 0? The answer is 0.")]
    assert_reads(tmp_path, log, CHAT[:6])


def test_a_summary_in_the_middle_of_a_trace(tmp_path):
    sent = [CHAT[:3], [SUMMARY, *CHAT[2:5]]]
    steps = [Step(f"m{at}", None, "model", [PROMPT, *one], [CHAT[3 + 2 * at]]) for at, one in enumerate(sent)]
    assert_reads(tmp_path, tracers.export(tracers.genai, in_order(steps)), CHAT[:6])


@pytest.mark.parametrize("length", [2, 4], ids=["and nothing more", "and the chat goes on"])
def test_a_regenerated_first_reply_is_one_turn(tmp_path, length):
    tries = [[CHAT[0], agent("A poor answer.")], [CHAT[0], agent("A worse one.")], CHAT[:2], CHAT[:4]]
    assert_reads(tmp_path, exchanges(*tries[: 2 + length // 2]), CHAT[:length])

    steps = [Step("m", None, "model", one[:-1], one[-1:]) for one in tries[: 2 + length // 2]]
    traces = [replace(step, trace=f"t{step.start}") for step in in_order(steps)]
    assert_reads(tmp_path, tracers.export(tracers.langfuse, traces), CHAT[:length])


def test_an_app_that_sends_no_history_keeps_a_first_question_that_was_asked_twice(tmp_path):
    again = [CHAT[0], agent("As I said.")]
    assert_reads(tmp_path, exchanges(CHAT[:2], again, CHAT[2:4]), CHAT[:2] + again + CHAT[2:4])
