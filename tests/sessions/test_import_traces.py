"""Importing OpenAI chat JSON Lines."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import desk
from tests.support.desk import V1, agent, calls, conversation, result, user

LINE = json.dumps(desk.hire(1))
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=5)
    | st.sampled_from(["user", "assistant", "tool", "text"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["role", "content", "tool_calls", "function", "name", "type", "id"]), inner
        )
    ),
    max_leaves=8,
)
REUSED = [HealthCheck.function_scoped_fixture]


def test_import_counts_pins_and_sets_the_first_default(project):
    imported = project.load([*desk.fleet(2), desk.hire(9, "Another prompt.")])
    assert (imported["sessions"], imported["user_turns"], imported["tool_calls"]) == (3, 6, 3)
    assert project.pinned() == {"s-000": V1, "s-001": V1, "s-009": "Another prompt."}
    assert project.say("new") == V1


def test_importing_again_adds_nothing_even_after_live_turns_or_a_run(project):
    nameless = {"messages": [{"role": "developer", "content": V1}, user("Hello."), agent("Noted.")]}
    project.load([desk.hire(1), nameless])
    project.say("s-001")
    project.run()
    before = project.ok("sessions")

    assert project.load([desk.hire(1), nameless])["added"] == 0
    assert project.ok("sessions") == before


def test_a_trace_that_contradicts_a_stored_session_changes_nothing(project):
    project.load(desk.fleet(1))
    done = project.cli(
        "import", project.traces([desk.hire(5), conversation("s-000", user("Something else."))])
    )
    assert (done.code, "traces.jsonl:2: there is already a session s-000" in done.err) == (2, True)
    assert list(project.pinned()) == ["s-000"]


def test_sessions_with_no_prompt_wait_for_adopt(project):
    assert project.load([conversation("s", user("Hello."), prompt=None)])["warnings"]
    assert project.ok("sessions")[0]["instructions"] is None
    assert project.ok("show", "s")["instructions"] is None
    assert project.cli("run", project.runbook(), "--yes").code == 2

    assert project.ok("adopt", "--instructions", "v1.md")["pinned"] == 1

    assert project.pinned() == {"s": V1}
    assert project.ok("adopt", "--instructions", "v1.md")["pinned"] == 0


def test_the_instructions_option_serves_only_traces_with_no_prompt(project):
    traces = project.traces([desk.hire(1), conversation("bare", user("Hello."), prompt=None)])
    project.ok("import", traces, "--instructions", "v2.md")
    assert project.pinned() == {"bare": desk.V2, "s-001": V1}
    assert project.ok("show", "bare")["instructions"]["tools"] == desk.TOOLS


def test_a_result_with_no_id_is_paired_and_noted(project):
    imported = project.load(
        [conversation("s", user("Look."), calls("find_bike"), result("free", ""), agent("Yes."))]
    )
    assert "paired by order" in imported["warnings"][0]
    assert project.ok("sessions")[0]["activity"] == "idle"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:-20].encode(), "not valid JSON"),
        (b"[1, 2]", "`messages`"),
        (b'{"messages": [{"role": "user", "content": "a"}, {"role": "robot"}]}', "message 2: `role`"),
        (b'{"messages": [{"role": "user", "content": 5}]}', "message 1: `content`"),
        (b'{"messages": [{"role": "assistant", "tool_calls": [{}]}]}', "`function.name`"),
        (b'{"messages": [], "tools": [{}]}', "tool 1"),
        (b'{"id": "", "messages": []}', "session id"),
        (b'{"messages": [{"role": "user", "content": "caf\xe9"}]}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_nothing_is_imported(project, line, cause):
    done = project.cli("import", project.write("bad.jsonl", LINE.encode() + b"\n\n" + line + b"\n"))
    assert done.code == 2
    assert "bad.jsonl:3: " in done.err
    assert cause in done.err
    assert not project.store.exists()


@pytest.mark.parametrize("name", ["missing.jsonl", "empty.jsonl", "."])
def test_a_file_with_nothing_to_read(project, name):
    project.write("empty.jsonl", "\n")
    assert project.cli("import", name).code == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(project, encoding):
    line = json.dumps(conversation("s", user("Grüße\u2028梯子")), ensure_ascii=False)
    project.ok("import", project.write("t.jsonl", f"{line}\r\n\r\n".encode(encoding)))
    assert project.ok("show", "s")["messages"] == [user("Grüße\u2028梯子")]


@settings(max_examples=80, suppress_health_check=REUSED)
@given(
    message=JSON
    | st.fixed_dictionaries(
        {"role": st.sampled_from(["user", "assistant", "tool"])},
        optional={"content": JSON, "tool_calls": JSON, "refusal": JSON, "tool_call_id": JSON},
    )
)
def test_any_message_is_kept_exactly_or_refused_clearly(project, message):
    project.empty_the_store()
    done = project.cli("import", project.traces([conversation("s", user("Hello."), message)]))
    if done.code:
        assert (done.code, done.err.startswith("error: traces.jsonl:1: message 3")) == (2, True)
    elif "role" in message:
        assert project.cli("snapshot", "take", "s", "--json").json["exact"]["messages"] == [
            user("Hello."),
            message,
        ]
