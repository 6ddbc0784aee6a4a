"""Tests that an import warns, by name, of what it could not place, and of nothing else."""

import json
from dataclasses import replace

import pytest

from tests.formats import tracers
from tests.formats.reading import read
from tests.formats.shapes import gist
from tests.formats.test_logged_shapes import BOOKING, CHAT, exchanges, observed
from tests.formats.tracers import PROMPT, Step, export, in_order, steps_of
from tests.support.desk import agent, calls, result, user

ROOT, FIRST, TOOL, LAST = steps_of(BOOKING)
SILENT_ROOT = replace(ROOT, input=None, output=None)


def beside(id_, sent, reply, parent=ROOT.id):
    return Step(id_, parent, "model", sent, [agent(reply)], trace=ROOT.trace)


def system(text):
    return {"role": "system", "content": text}


@pytest.mark.parametrize(
    ("steps", "warning"),
    [
        (
            [ROOT, FIRST, TOOL],
            "1: trace t-root0: span desk (root0) gave a final answer on which the transcript does not end",
        ),
        (
            [SILENT_ROOT, FIRST, TOOL],
            "3: trace t-root0: span book_bike (tool2) is followed by no final reply",
        ),
        (
            [FIRST, TOOL, LAST],
            "1: trace t-root0: span chat (model1) names a parent, root0, that is not in the files",
        ),
        (
            [ROOT, FIRST, TOOL, replace(TOOL, id="more", name="refund", call_id="c9"), LAST],
            "4: trace t-root0: span refund (more) ran a tool, and the transcript has no such call",
        ),
        (
            [
                SILENT_ROOT,
                FIRST,
                TOOL,
                LAST,
                beside("late", [system("Polish it."), user("A draft.")], "Booked, sir."),
            ],
            "5: trace t-root0: span step (late) is a model call whose reply is not in the transcript",
        ),
        (
            [SILENT_ROOT, replace(LAST, input=[user("")])],
            "message 1 is a user's, and its content was not logged",
        ),
        ([ROOT, FIRST, TOOL, replace(LAST, output=[])], "span chat (model3) is a model call with no reply"),
        (
            [replace(ROOT, input="Cancel my hire."), FIRST, TOOL, LAST],
            "(root0) was asked something that is not in",
        ),
        (
            [ROOT, replace(LAST, input=[BOOKING[0], BOOKING[2]])],
            "message 2 is the result of c1, a call that is gone",
        ),
        (
            [ROOT, replace(LAST, input=BOOKING[:2])],
            "the call of book_bike (c1) has no result, though the conversation",
        ),
        (
            [ROOT, FIRST, TOOL, LAST, Step("m", None, "model", [], [], "chat", trace="unlogged")],
            "5: trace unlogged: span chat (m) has no conversation that could be read",
        ),
    ],
)
def test_what_is_not_placed_is_named(tmp_path, steps, warning):
    warnings = read(tmp_path, export(tracers.genai, in_order(steps))).warnings
    assert any(one.startswith("traces.jsonl:") and warning in one for one in warnings), warnings
    assert "bike 1" not in str(warnings)


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda span: span.update(dropped_attributes_count=3), "lacks some attributes"),
        (
            lambda span: span["attributes"].update({"gen_ai.output.messages": '{"candidates": [{"con'}),
            "cut off",
        ),
        (lambda span: span["attributes"].update({"session.id": "other"}), "names another session"),
    ],
)
def test_a_damaged_span_is_named(tmp_path, damage, warning):
    records = export(tracers.genai, [ROOT, FIRST, TOOL, LAST])
    damage(records[-1])
    assert any("span chat (model3)" in one and warning in one for one in read(tmp_path, records).warnings)


@pytest.mark.parametrize("dialect", tracers.DIALECTS[:-1])
@pytest.mark.parametrize("root", [ROOT, SILENT_ROOT], ids=["with the answer", "with none"])
def test_work_that_rightly_stays_out_gives_no_warning(tmp_path, dialect, root):
    steps = [
        replace(root, parent="in-another-service"),
        beside("guard", [system("Is this safe?"), BOOKING[0]], "Safe."),
        FIRST,
        TOOL,
        beside("inner", [system("You are the clerk."), user("Stock?")], "Plenty.", parent=TOOL.id),
        LAST,
        beside("naming", [user("Give this chat a title: Book bike 1.")], "A hire"),
    ]
    found = read(tmp_path, export(dialect, in_order(steps)))
    assert (found.sessions, found.warnings) == ([gist(BOOKING)], [])


def test_a_title_is_not_taken_for_a_short_conversation(tmp_path):
    steps = [
        SILENT_ROOT,
        beside("m", [PROMPT, CHAT[0]], CHAT[1]["content"]),
        beside("n", [user("A title?")], "Sums"),
    ]
    found = read(tmp_path, export(tracers.genai, in_order(steps)))
    assert (found.sessions, found.warnings) == ([gist(CHAT[:2])], [])


def test_a_call_that_failed_and_was_tried_again_gives_no_warning(tmp_path):
    records = export(
        tracers.genai, in_order([ROOT, FIRST, TOOL, replace(LAST, id="failed", output=[]), LAST])
    )
    records[3]["status"] = {"code": "STATUS_CODE_ERROR"}
    assert read(tmp_path, records).warnings == []


def test_an_earlier_turn_with_no_end_is_named(tmp_path):
    later = Step("next", None, "model", CHAT[:1], CHAT[1:2], trace="later")
    [warning] = read(tmp_path, export(tracers.genai, in_order([SILENT_ROOT, FIRST, TOOL, later]))).warnings
    assert "span book_bike (tool2) is followed by no final reply" in warning


def test_a_turn_that_a_later_trace_finishes_gives_no_warning(tmp_path):
    steps = [replace(FIRST, parent=None), replace(LAST, parent=None, trace="after-approval")]
    assert read(tmp_path, export(tracers.genai, steps)).warnings == []


@pytest.mark.parametrize(
    "text",
    [
        '[{"type": "text", "text": "Hi."}]',
        '{"choices": [{"delta": {"content": "Hi."}}]}',
        '[{"role": "assistant", "content": "Hi',
        "[{'role': 'assistant', 'content': 'Hi.'}]",
        "ChatMessage(role=<Role.AI: 'ai'>, blocks=[])",
        "content='Hi.' additional_kwargs={}",
        "<generator object stream at 0x7f00aa>",
        "[object Object]",
        'event: delta\ndata: {"text": "Hi."}',
        "system: Be brief.\nuser: Hello.",
        "It was going well until... [truncated]",
    ],
)
@pytest.mark.parametrize("position", [0, 1], ids=["user", "reply"])
def test_a_structure_that_is_kept_as_text_is_warned_of(tmp_path, text, position):
    messages = CHAT[:2]
    messages[position] = messages[position] | {"content": text}
    [warning] = read(tmp_path, [{"id": "s", "messages": messages}]).warnings
    assert warning.startswith(f"traces.jsonl:1: session s: message {position + 1} ")


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "blocks": [{"block_type": "text", "text": "Hi."}]},
        {"role": "assistant", "content": [{"type": "toolCall", "name": "book_bike", "arguments": {}}]},
    ],
)
def test_a_message_in_an_unknown_form_is_warned_of(tmp_path, message):
    [warning] = read(tmp_path, [{"messages": [CHAT[0], message]}]).warnings
    assert "in a form that was not read" in warning


@pytest.mark.parametrize(
    "answer",
    [
        '{"city":"Zürich",  "days": 3}',
        '{"answer": "Twelve a day.", "confidence": 0.9}',
        '{"role": "admin", "name": "Ines"}',
        '[{"type": "tandem", "price": 12}]',
        '{"parts": ["chain", "bell"], "choices": ["a", "b"]}',
        '{"reasoning": "It is cheap.", "answer": "Yes."}',
        '"Ride on," she said.',
    ],
)
def test_a_structured_answer_is_imported_as_it_is(tmp_path, answer):
    for records in (observed(("GENERATION", "chat", CHAT[:1], answer)), exchanges([CHAT[0], agent(answer)])):
        found = read(tmp_path, records)
        assert (found.sessions, found.warnings) == ([gist([CHAT[0], agent(answer)])], [])


@pytest.mark.parametrize(
    ("record", "warning"),
    [
        ({"input": "Hello.", "output": {"data": {"said": "Hi."}}}, "an output in an unknown form"),
        (
            {
                "input": "Book it.",
                "output": {"text": "Done.", "steps": [{"toolCalls": [{"toolName": "a", "args": {}}]}]},
            },
            "a tool call in its output",
        ),
        (
            {"request": {"messages": CHAT[:1]}, "response": {"generations": [{"text": "Hi."}]}},
            "`response` has a reply",
        ),
        ({"request": {"messages": CHAT[:1]}, "response": '{"choices": [{"mess'}, "`response` is cut off"),
        ({"messages": CHAT[:1], "output": "Hi."}, "`output` has a reply that is not in the transcript"),
        (
            {"request": {"input": "And?", "previous_response_id": "r1"}, "response": "So."},
            "continues a response",
        ),
    ],
)
def test_a_record_that_is_not_read_whole_is_warned_of(tmp_path, record, warning):
    assert any(warning in one for one in read(tmp_path, [record]).warnings)


def test_a_turn_that_joining_leaves_out_is_named(tmp_path):
    [warning] = read(tmp_path, exchanges(CHAT[:2], CHAT[:4], CHAT[:2] + CHAT[6:])).warnings
    assert "traces.jsonl:2 is left out" in warning


def test_a_reply_that_a_later_history_changes_is_named(tmp_path):
    [warning] = read(tmp_path, exchanges(CHAT[:2], [CHAT[0], agent("The ans"), *CHAT[2:4]])).warnings
    assert "the reply at" in warning


def test_a_turn_that_joining_doubles_is_warned_of(tmp_path):
    [warning] = read(tmp_path, exchanges(CHAT[:2], CHAT[:4], CHAT[:6], CHAT[2:4] + CHAT[6:])).warnings
    assert "more often than it was given" in warning


def test_warnings_are_bounded(tmp_path):
    records = [{"id": number, "messages": [user("[object Object]")]} for number in range(130)]
    warnings = read(tmp_path, records).warnings
    assert (len(warnings), warnings[-1]) == (101, "30 more things in the traces could not be placed")


def test_warnings_reach_whoever_reads_the_traces(project):
    file = project.traces(export(tracers.genai, [ROOT, FIRST, TOOL]))
    named = "span desk (root0) gave a final answer"
    assert named in json.dumps(project.ok("import", file)["warnings"])
    assert named in project.cli("import", file).err
    assert named in project.cli("compare", file, file, "--json").err


def test_an_import_warns_once_of_a_result_with_no_call(project):
    file = project.traces([{"messages": [user("Hello."), result("booked"), calls("find_bike")]}])
    assert sum("a call that is gone" in warning for warning in project.ok("import", file)["warnings"]) == 1
