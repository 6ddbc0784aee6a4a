"""Tests that each trace format is detected from its content and joined into sessions."""

import json
import random

import pytest

from tests.formats import shapes
from tests.formats.shapes import gist, written
from tests.support import desk
from tests.support.desk import agent, calls, result, user
from tests.support.stored_snapshots import exact_copies

PROMPT = {"role": "system", "content": desk.V1}
HIRE = desk.hire(1)["messages"][1:]
LONG = [
    message for number in range(6) for message in (user(f"Question {number}?"), agent(f"Answer {number}."))
]


def imported(project, records, *options):
    """Import the records, and return each session's prompt and the gist of its messages, by id."""
    project.ok("import", project.traces(records), *options)
    shown = [project.ok("show", session["id"]) for session in project.ok("sessions")]
    return {one["id"]: ((one["instructions"] or {}).get("prompt"), gist(one["messages"])) for one in shown}


def model_calls(messages):
    """List what each model call was sent, and what it answered."""
    return [
        (messages[:at], [message]) for at, message in enumerate(messages) if message["role"] == "assistant"
    ]


def test_real_exports_give_their_counts(project, data):
    for name, expected in json.loads((data / "formats/expected.json").read_text()).items():
        for added in (expected["sessions"], 0):
            project.configure(target=f'[targets."{name}"]')
            counts = project.ok("import", data / "formats" / name, "--target", name)
            assert ({key: counts[key] for key in expected}, counts["added"], counts["warnings"][1:]) == (
                expected,
                added,
                [],
            ), name


@pytest.mark.parametrize("tracer", shapes.TRACERS)
@pytest.mark.parametrize("session", ["chat-1", None], ids=["by its id", "by its history"])
def test_a_session_spread_over_traces_is_joined(project, tracer, session):
    said = [*LONG, *HIRE]
    spans = [
        tracer(
            f"t{sum(m['role'] == 'user' for m in asked)}",
            f"m{at}",
            None,
            "model",
            at,
            session,
            asked,
            answered,
        )
        for at, (asked, answered) in enumerate(model_calls([PROMPT, *said]), 1)
    ]
    spans.append(
        tracer("other", "m", None, "model", 3, session and "chat-2", [PROMPT, LONG[0]], [agent("Another.")])
    )
    random.Random(1).shuffle(spans)

    sessions = imported(project, spans + spans[:2])

    assert sessions.pop(session or "t1") == (desk.V1, gist(said))
    assert list(sessions.values()) == [(desk.V1, gist([LONG[0], agent("Another.")]))]


@pytest.mark.parametrize("window", [1, 3], ids=["only what is new", "a window"])
def test_traces_that_do_not_repeat_the_whole_history(project, window):
    said = [*LONG, user("Yes."), agent("Noted."), user("Yes."), agent("Noted."), *HIRE[2:]]
    spans = [
        shapes.langfuse_span(
            f"t{sum(m['role'] == 'user' for m in asked)}",
            f"m{at}",
            None,
            "model",
            at,
            "s",
            [PROMPT, *asked[-window:]],
            answered,
        )
        for at, (asked, answered) in enumerate(model_calls(said), 1)
    ]
    assert imported(project, spans) == {"s": (desk.V1, gist(said))}


@pytest.mark.parametrize("tracer", shapes.TRACERS)
def test_sub_agents_and_side_calls_are_not_the_conversation(project, tracer):
    said = [
        user("Book bike 1."),
        calls("ask_clerk", "call_1"),
        result("booked", "call_1"),
        agent("It is booked."),
    ]
    relogged = [said[0], calls("ask_clerk", "fc_1"), said[2]]
    clerk = [{"role": "system", "content": "You are the clerk."}, *LONG, *HIRE]
    spans = [
        ("top", None, "agent", [], []),
        ("guard", "top", "model", [{"role": "system", "content": "Is it safe?"}, said[0]], [agent("Safe.")]),
        ("first", "top", "model", [PROMPT, said[0]], [said[1]]),
        ("tool", "top", "tool", [], []),
        ("sub", "tool", "agent", [], []),
        ("inner", "sub", "model", clerk[:-1], clerk[-1:]),
        ("second", "top", "model", [PROMPT, *relogged], [said[3]]),
        ("title", "top", "model", [user("Give this chat a title.")], [agent("A booking")]),
    ]
    records = [tracer("t", *span[:3], at, "s", *span[3:]) for at, span in enumerate(spans, 1)]
    assert imported(project, reversed(records)) == {"s": (desk.V1, gist(said))}
    assert project.ok("sessions")[0]["activity"] == "idle"


def test_a_sub_agent_is_told_by_its_task_where_spans_have_no_parents(project):
    said = [
        user("I want a bike."),
        calls("ask_clerk", task=HIRE[0]["content"]),
        result("booked"),
        agent("Done."),
    ]
    clerk = [{"role": "system", "content": "You are the clerk."}, *HIRE]
    first, last = model_calls([PROMPT, *said])
    made = [first, *model_calls(clerk), last]
    spans = [shapes.otel_span("t", f"m{at}", None, "model", at, "s", *call) for at, call in enumerate(made)]
    assert imported(project, spans) == {"s": (desk.V1, gist(said))}


def test_a_prompt_on_the_agents_span_and_a_call_that_contains_only_the_result(project):
    said = HIRE[2:]
    logged = [
        ("agent", None, "agent", [PROMPT, said[0]], said[-1:]),
        ("first", "agent", "model", said[:1], said[1:2]),
        ("second", "agent", "model", said[2:3], said[3:]),
    ]
    observations = [
        shapes.langfuse_span("t", *span[:3], at, None, *span[3:]) for at, span in enumerate(logged)
    ]
    assert imported(project, [{"trace": {"id": "t"}, "observations": observations}]) == {
        "t": (desk.V1, gist(said))
    }


def test_spans_whose_messages_are_events(project):
    def event(name, **attributes):
        return {"name": f"gen_ai.{name}", "attributes": attributes}

    events = [
        event("system.message", content=desk.V1),
        event("user.message", content='[{"text": "Hello."}]'),
        event("choice", message='[{"text": "Noted."}]'),
    ]
    span = {
        "trace_id": "t",
        "span_id": "a",
        "attributes": {"gen_ai.operation.name": "chat"},
        "events": events,
    }
    assert imported(project, [span]) == {"t": (desk.V1, gist([user("Hello."), agent("Noted.")]))}


@pytest.mark.parametrize("paired", [True, False], ids=["exchanges", "a line each"])
def test_a_log_of_requests_is_joined_by_the_history_that_each_repeats(project, paired):
    one = [PROMPT, *HIRE]
    other = [PROMPT, *HIRE[:2], user("Too dear."), agent("Sorry.")]
    log = [
        {"request": {"messages": asked}, "response": {"choices": [{"message": answered}]}}
        for asked, [answered] in sorted(model_calls(one) + model_calls(other), key=lambda call: len(call[0]))
    ]
    sessions = imported(project, log if paired else [half for exchange in log for half in exchange.values()])
    assert sorted(sessions.values()) == [(desk.V1, gist(one[1:])), (desk.V1, gist(other[1:]))]


def test_responses_are_chained_by_their_previous_id(project):
    log = [
        {
            "request": {
                "instructions": desk.V1,
                "input": LONG[2 * n]["content"],
                "previous_response_id": n and f"r{n - 1}",
            },
            "response": {
                "id": f"r{n}",
                "object": "response",
                "output": written(shapes.responses, [LONG[2 * n + 1]]),
            },
        }
        for n in range(6)
    ]
    assert list(imported(project, log).values()) == [(desk.V1, gist(LONG))]


TURNS = [
    {"user_input": HIRE[0]["content"], "assistant_output": HIRE[1]["content"], "tool_calls": []},
    {
        "user_input": "Book bike 1.",
        "assistant_output": "It is booked.",
        "tool_calls": [{"name": "book_bike", "arguments": {"bike": 1}, "result": "booked"}],
    },
]
SHAREGPT = [
    {
        "from": speaker,
        "value": message["content"] or json.dumps({"name": "book_bike", "arguments": {"bike": 1}}),
    }
    for speaker, message in zip(
        ("human", "gpt", "Human", "function_call", "observation", "gpt"), HIRE, strict=True
    )
]


@pytest.mark.parametrize(
    "records",
    [
        [TURNS],
        TURNS,
        [{"session_id": "s", "turns": TURNS}],
        [HIRE],
        [{**message, "session_id": "s"} for message in HIRE],
        [{"conversations": SHAREGPT, "tools": json.dumps([{"name": "book_bike"}])}],
        [{"data": [{"messages": HIRE}]}],
        [{"messages": [{**message, "role": message["role"].upper()} for message in HIRE]}],
        [{"input": written(shapes.responses, HIRE), "tools": [{"type": "web_search"}]}],
        [written(shapes.langchain_stored, HIRE)],
    ],
)
def test_other_ways_to_write_the_same_session(project, records):
    assert [messages for _, messages in imported(project, records).values()] == [gist(HIRE)]


def test_a_call_logged_with_no_result_does_not_leave_an_answered_turn_waiting(project):
    project.ok("import", project.traces([[{**TURNS[1], "tool_calls": ["book_bike"]}]]))
    assert project.ok("sessions")[0]["activity"] == "idle"


def test_images_thinking_and_vendor_fields_reach_the_exact_copy(project):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    messages = [
        user([image]),
        agent(
            [thinking, {"type": "tool_use", "id": "t", "name": "find_bike", "input": {}, "caller": "direct"}]
        ),
        user([{"type": "tool_result", "tool_use_id": "t", "content": [image], "is_error": True}]),
    ]
    project.load(
        [{"id": "s", "system": [{"type": "text", "text": desk.V1}], "messages": messages, "tier": "gold"}]
    )

    taken = project.ok("snapshot", "take", "s")
    asked, called, answered = taken["exact"]["messages"]
    assert (asked["content"], called["content"], answered["content"]) == ([image], [thinking], [image])
    assert called["tool_calls"][0]["caller"] == "direct"
    assert taken["summary"]["tool_call_history"][0]["result_status"] == "failure"
    assert '"tier":"gold"' in exact_copies(project)[0]


def test_a_recording_imports_with_its_instructions(project):
    project.load(desk.fleet(1))
    project.cli("record", "s-000", "--out", "recording.json")
    project.configure(target="[targets.copy]")
    project.ok("import", "recording.json", "--target", "copy")
    assert project.ok("show", "s-000", "--target", "copy") | {"record": {}} == project.ok("show", "s-000")


def test_the_format_option_overrides_detection(project):
    both = project.traces([{"messages": [], "conversations": SHAREGPT}])
    assert "a list under `input`" in project.cli("import", both, "--format", "openai-responses").err
    assert project.ok("import", both, "--format", "sharegpt")["user_turns"] == 2


def test_compare_pairs_traces_of_different_formats(project):
    original = project.traces([{"conversations": SHAREGPT}], "original.jsonl")
    [report] = project.ok("compare", original, project.traces([TURNS], "candidate.json"))
    assert (report["verdict"], report["overall_regression_score"]) == ("pass", 0)


def completed(text, **more):
    return {"choices": [{"message": agent(text)}], **more}


def logged(second, sent, answer, prompt=PROMPT):
    return {
        "session_id": "s",
        "timestamp": second,
        "request": {"messages": [prompt, *sent]},
        "response": completed(answer),
    }


def test_a_flat_record_with_its_own_response_answers_no_other(project):
    records = [completed(f"For {name}.", id=name, messages=[PROMPT, user(f"I am {name}.")]) for name in "abc"]
    assert imported(project, records) == {
        name: (desk.V1, gist([user(f"I am {name}."), agent(f"For {name}.")])) for name in "abc"
    }


@pytest.mark.parametrize(
    "last",
    [
        [logged(4, [*LONG[:2], *LONG[4:7]], "Answer 3.")],
        [logged(4, LONG[5:7], "Answer 3.")],
        [logged(4, LONG[6:7], "Answer 3.")] * 2,
        [
            logged(4, LONG[:7], "Answer 3."),
            logged(
                5, [user("Chat: Question 0?")], "A title", {"role": "system", "content": "Give this a title."}
            ),
        ],
    ],
    ids=["first turn and latest", "opens on a reply", "logged twice", "a call for a title"],
)
def test_joining_neither_loses_nor_invents_a_turn(project, last):
    earlier = [logged(n + 1, LONG[: 2 * n + 1], f"Answer {n}.") for n in range(3)]
    assert imported(project, earlier + last) == {"s": (desk.V1, gist(LONG[:8]))}


@pytest.mark.parametrize(
    "record",
    [
        {"request": {"messages": LONG[:1]}, "response": LONG[1]},
        {"request": {"messages": LONG[:1]}, "response": {"message": LONG[1], "done": True}},
        {"messages": [{"role": message["role"], "text": message["content"]} for message in LONG[:2]]},
        {
            "run_type": "chain",
            "inputs": {"question": "Question 0?", "chat_history": []},
            "outputs": {"answer": "Answer 0."},
        },
        {
            "run_type": "chain",
            "inputs": {"args": ["Question 0?"], "kwargs": {}},
            "outputs": {"output": "Answer 0."},
        },
    ],
)
def test_home_grown_shapes_lose_no_text(project, record):
    assert [said for _, said in imported(project, [record]).values()] == [gist(LONG[:2])]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (
            {"request": {"messages": LONG[:1]}, "response": [{"object": "chat.completion.chunk"}]},
            "stream of events",
        ),
        ({"run_type": "llm", "inputs": json.dumps(LONG)[:90], "outputs": "Answer."}, "cut short"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(project, record, cause):
    done = project.cli("import", project.traces([record]))
    assert (done.code, cause in done.err) == (2, True)
