"""Tests that a trace's metadata becomes attributes, and the commands that show them."""

import json

import pytest

from migrator.formats.traces.read_traces import read_traces
from tests.support import desk

ASKED = [{"role": "system", "content": desk.V1}, desk.user("Hello.")]
REPLY = desk.agent("Noted.")
RESPONSE = {"choices": [{"message": REPLY}]}
ACME = {"tenant": "acme"}
OTHER = {"tenant": "other"}
SPAN = {"gen_ai.input.messages": json.dumps(ASKED), "gen_ai.output.messages": json.dumps([REPLY])}
GENERATION = {"id": "o", "type": "GENERATION", "input": ASKED, "output": REPLY}
RUN = {"run_type": "llm", "inputs": {"messages": ASKED}, "outputs": RESPONSE}
RECORDS = {
    "chat": {"messages": [*ASKED, REPLY], "metadata": ACME | {"nested": {"a": 1}, "none": None}},
    "as a string": {"messages": [*ASKED, REPLY], "metadata": json.dumps(ACME)},
    "request": {"request": {"messages": ASKED, "metadata": ACME}, "response": RESPONSE},
    "envelope": {"request": {"messages": ASKED}, "response": RESPONSE, "metadata": ACME},
    "turns": {"turns": [{"user_input": "Hello.", "assistant_output": "Noted.", "metadata": ACME}]},
    "sharegpt": {"conversations": [{"from": "human", "value": "Hello."}], "metadata": ACME},
    "openinference": {"span_id": "a", "attributes": SPAN | {"metadata": json.dumps(ACME)}},
    "otel": {"span_id": "a", "attributes": SPAN | {"traceloop.association.properties.tenant": "acme"}},
    "langfuse": {"trace": {"id": "t", "metadata": ACME}, "observations": [GENERATION | {"metadata": OTHER}]},
    "langsmith": RUN | {"id": "r", "extra": {"metadata": ACME | {"ls_provider": "x", "langgraph_step": 1}}},
}


def tagged(number, **metadata):
    return desk.hire(number) | {"metadata": metadata}


def attributes(project):
    return {row["id"]: row["attributes"] for row in project.ok("sessions")}


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_each_format_gives_its_metadata(tmp_path, record):
    (path := tmp_path / "trace.json").write_text(json.dumps(record))
    assert [trace.metadata for trace in read_traces([path])] == [ACME]


def test_a_sessions_latest_trace_wins(tmp_path):
    runs = [
        RUN | {"id": "late", "start_time": 2000, "metadata": {"thread_id": "s", "vip": True}},
        RUN | {"id": "early", "start_time": 1000, "metadata": {"thread_id": "s", "vip": False} | ACME},
    ]
    (path := tmp_path / "traces.json").write_text(json.dumps(runs))
    assert [trace.metadata for trace in read_traces([path])] == [{"thread_id": "s", "vip": True} | ACME]


def test_importing_again_updates_attributes(project):
    project.load([tagged(0, tenant="acme", vip=False, seats=3.0)])
    project.load([tagged(0, vip=True)])
    assert attributes(project) == {"s-000": {"tenant": "acme", "vip": "true", "seats": "3"}}


def test_what_is_past_the_limits_is_left_out_with_a_warning_that_quotes_no_value(project):
    bad = {"long": "secret" * 50, "escape": "secret\x1b[2J", "huge": 10**400, "a b": "secret"}
    many = {f"k{number}": number for number in range(32)}
    warnings = project.load([tagged(0, **bad, **many), tagged(1, **bad)])["warnings"]
    assert [warning.split("'")[1] for warning in warnings] == list(bad)
    assert all("2 sessions" in warning and "secret" not in warning for warning in warnings)

    [warning] = project.ok("import", project.traces([tagged(0, one_more=1, k0="new")]))["warnings"]
    assert "'one_more'" in warning
    stored = attributes(project)["s-000"]
    assert (len(stored), stored["k0"]) == (32, "new")


def test_sessions_are_listed_by_attribute(project):
    odd = "[red]x'; DROP TABLE pins; --=%"
    project.load([tagged(0, tenant="acme", vip=True), tagged(1, tenant="acme"), tagged(2, tenant=odd)])

    def listed(*pairs):
        return [row["id"] for row in project.ok("sessions", *(f"--where={pair}" for pair in pairs))]

    assert listed("tenant=acme", "vip=True") == ["s-000"]
    assert listed("tenant=acme", f"tenant={odd}") == ["s-000", "s-001", "s-002"]
    assert listed("tenant=%") == []
    assert f"tenant={odd}" in project.cli("show", "s-002").out
    for pair, message in {"tenat=acme": "known attributes are: tenant, vip", "vip": "KEY=VALUE"}.items():
        done = project.cli("sessions", "--where", pair)
        assert (done.code, message in done.err) == (2, True)


def test_a_restored_session_has_the_attributes(project):
    project.load([tagged(0, vip=True)])
    project.ok("snapshot", "take", "s-000")
    project.ok("restore", "s-000", "--as", "again")
    assert project.ok("show", "again")["attributes"] == {"vip": "true"}
