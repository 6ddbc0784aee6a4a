"""Spans in a framework's or an app's own shapes are read as they were said, or else warned of."""

import json

import pytest

from migrator.formats.traces.read_traces import TraceReader

PROMPT = "You are the shop's helper."
QUESTION = "Where is my order 17?"
ANSWER = "It left the depot on Monday."
RESULT = "shipped on Monday"
ARGUMENTS = {"order": 17}
CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": json.dumps(ARGUMENTS)}}
SYSTEM = {"role": "system", "content": PROMPT}
USER = {"role": "user", "content": QUESTION}
EARLIER = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "How can I help you?"}]


def read(tmp_path, *calls, **root):
    spans = [
        {"id": f"o{at}", "type": "GENERATION", "startTime": at + 2, "input": sent, "output": answered}
        for at, (sent, answered) in enumerate(calls)
    ]
    path = tmp_path / "trace.json"
    path.write_text(json.dumps({"trace": {"id": "t", "timestamp": 1, **root}, "observations": spans}))
    reader = TraceReader()
    [trace] = reader.traces([path])
    return trace.instructions.prompt, trace.transcript.history, reader.warnings


def texts(history):
    return [message.text for message in history.messages]


def chat(key, text, call, result):
    parts = [text | {"text": PROMPT}, text | {"text": QUESTION}, call, result, text | {"text": ANSWER}]
    roles = ["system", "user", "assistant", "tool", "assistant"]
    return [{"role": role, key: [part]} for role, part in zip(roles, parts, strict=True)]


HAYSTACK_CALL = {"id": "c1", "tool_name": "look", "arguments": ARGUMENTS}
LLAMAINDEX = chat(
    "blocks",
    {"block_type": "text"},
    {"block_type": "tool_call", "tool_call_id": "c1", "tool_name": "look", "tool_kwargs": ARGUMENTS},
    {"block_type": "text", "text": RESULT},
)
LLAMAINDEX[3]["additional_kwargs"] = {"tool_call_id": "c1"}
CHATS = {
    "llamaindex": LLAMAINDEX,
    "llamaindex with calls aside": [
        *LLAMAINDEX[:2],
        {"role": "assistant", "blocks": [], "additional_kwargs": {"tool_calls": [CALL]}},
        *LLAMAINDEX[3:],
    ],
    "semantic kernel": chat(
        "items",
        {"content_type": "text"},
        {"content_type": "function_call", "id": "c1", **CALL["function"]},
        {"content_type": "function_result", "id": "c1", "result": RESULT},
    ),
    "haystack": chat(
        "content",
        {},
        {"tool_call": HAYSTACK_CALL},
        {"tool_call_result": {"result": RESULT, "origin": HAYSTACK_CALL, "error": False}},
    ),
    "beeai": chat(
        "content",
        {"type": "text"},
        {"type": "tool-call", "id": "c1", "tool_name": "look", "args": json.dumps(ARGUMENTS)},
        {"type": "tool-result", "tool_call_id": "c1", "tool_name": "look", "result": RESULT},
    ),
    "koog": [
        SYSTEM,
        USER,
        {"role": "assistant", "content": json.dumps([CALL])},
        {"role": "tool", "tool_call_id": "c1", "content": RESULT},
        {"role": "assistant", "content": ANSWER},
    ],
}


@pytest.mark.parametrize("framework", CHATS)
def test_a_frameworks_messages_are_read(tmp_path, framework):
    messages = CHATS[framework]
    prompt, history, warnings = read(tmp_path, (messages[:2], messages[2]), (messages[:4], messages[4]))
    assert (prompt, texts(history), warnings) == (PROMPT, [QUESTION, "", RESULT, ANSWER], [])
    [use] = history.uses
    assert (use.call.name, use.call.parsed, use.result.text) == ("look", ARGUMENTS, RESULT)


@pytest.mark.parametrize(
    "sent",
    [
        {"args": [], "kwargs": {"messages": [SYSTEM, USER]}},
        {"args": [[SYSTEM, USER]], "kwargs": {}},
        {"system": PROMPT, "user": QUESTION},
        {"system_message": PROMPT, "messages": [USER]},
        {"preamble": PROMPT, "message": QUESTION},
        {"system": PROMPT, "history": [USER], "user_input": QUESTION},
        [{"role": "system", "message": PROMPT}, {"role": "user", "message": QUESTION}],
        {"config": {"system_instruction": PROMPT}, "contents": [QUESTION]},
        {"config": {"system_instruction": PROMPT}, "contents": {"parts": [{"text": QUESTION}]}},
    ],
)
def test_an_input_keeps_its_prompt(tmp_path, sent):
    prompt, history, warnings = read(tmp_path, (sent, ANSWER), input=QUESTION, output=ANSWER)
    assert (prompt, texts(history), warnings) == (PROMPT, [QUESTION, ANSWER], [])


def test_a_history_beside_the_question_is_read(tmp_path):
    _, history, warnings = read(tmp_path, ({"history": EARLIER, "input": QUESTION}, ANSWER))
    assert (texts(history), warnings) == (["Hello", "How can I help you?", QUESTION, ANSWER], [])


@pytest.mark.parametrize(
    "asked", [{"args": [], "kwargs": {"text": QUESTION}}, {"message": QUESTION, "user_id": "u1"}]
)
def test_a_traced_functions_question_is_read(tmp_path, asked):
    _, history, warnings = read(tmp_path, input=asked, output=ANSWER)
    assert (texts(history), warnings) == ([QUESTION, ANSWER], [])


@pytest.mark.parametrize(
    ("answered", "reply"),
    [
        ({"replies": [CHATS["haystack"][-1]]}, ANSWER),
        ({"text": ANSWER, "files": [], "sources": []}, ANSWER),
        ({"text": ANSWER, "generation_id": "g"}, ANSWER),
        ([f"[[ ## answer ## ]]\n{ANSWER}"], f"[[ ## answer ## ]]\n{ANSWER}"),
        (["billing"], '["billing"]'),
    ],
)
def test_a_frameworks_output_is_read(tmp_path, answered, reply):
    _, history, warnings = read(tmp_path, ([SYSTEM, USER], answered))
    assert (texts(history), warnings) == ([QUESTION, reply], [])


@pytest.mark.parametrize(
    ("sent", "answered", "cause"),
    [
        ({"persona": PROMPT, "messages": [USER]}, ANSWER, "may be the prompt"),
        ({"pairs": [["Hello", "How can I help you?"]], "prompt": QUESTION}, ANSWER, "input is not in"),
        ([SYSTEM, USER], [ANSWER], "a list of one text"),
        ([SYSTEM, USER], {"reply": ANSWER, "tokens": 12}, "unknown form"),
        ([SYSTEM, USER], {"answer": ANSWER, "latency_ms": 12}, "unknown form"),
    ],
)
def test_what_is_not_read_is_warned_of(tmp_path, sent, answered, cause):
    _, _, [warning] = read(tmp_path, (sent, answered))
    assert cause in warning
