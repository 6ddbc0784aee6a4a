"""Which sessions a run plans to move, and when it moves them."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from migrator.store.tables.groups import TABLES
from tests.support import desk
from tests.support.desk import V1, V2, calls, conversation, result, user
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

UNCHECKED = {"sample": "0%"}


def waiting_on_a_call(session_id="waiting"):
    return conversation(session_id, user("Book bike 7."), calls("book_bike", bike=7))


@pytest.mark.parametrize(
    ("amounts", "sizes"),
    [(["5%", "50%", "100%"], [1, 4, 5]), ([2, 3, "100%"], [2, 3, 5]), ([8, "50%", 100], [8, 0, 2])],
)
def test_a_count_adds_sessions_and_a_share_is_cumulative(project, amounts, sizes):
    project.load(desk.fleet(10))
    run = project.run([{"migrate": amount} for amount in amounts])
    assert [sum(step["counts"].values()) for step in run["steps"]] == sizes
    assert run["counts"] == {"verified": 10}
    assert_promises_kept(project)


def everything(project):
    return [project.sql(f"SELECT * FROM {table}") for table in TABLES]


def test_plan_writes_nothing_and_calls_no_model(project):
    project.load([*desk.fleet(4), desk.hire(8, "Another prompt."), desk.hire(9, V2)])
    before = everything(project)

    plan = project.ok("plan", project.runbook([{"rehearse": 2}, {"migrate": "100%"}]))

    assert plan["sessions"] == 4
    assert plan["left_alone"] == {"on_other": 1, "already_there": 1, "dormant": 0}
    assert [step["sessions"] for step in plan["steps"]] == [2, 4]
    assert everything(project) == before
    assert not project.agent.requests


def test_a_plan_notes_once_that_an_accepted_id_is_malformed(project):
    project.load(desk.fleet(1))
    shown = project.cli("plan", project.runbook(accept=["the price"])).out
    assert shown.count("c-1a2b3c4d") == 1


def test_the_estimate_less_its_confirming_calls_matches_a_run_with_no_suspect(project):
    project.configure(agent="input_price = 2.0\noutput_price = 8.0")
    project.load(desk.fleet(5))
    steps = [{"rehearse": 2}, {"migrate": "100%"}]
    estimate = project.ok("plan", project.runbook(steps))["estimate"]

    spent = project.run(steps)["spent"]

    assert estimate["confirming_calls"] > 0
    assert (
        estimate["model_calls"] - estimate["confirming_calls"]
        == spent["model_calls"]
        == len(project.agent.requests)
        == 21
    )
    assert estimate["cost"] == pytest.approx(
        (estimate["input_tokens"] * 2 + estimate["output_tokens"] * 8) / 1e6, abs=1e-4
    )
    assert spent["cost"] == pytest.approx(21 * (100 * 2 + 10 * 8) / 1e6)


def test_sessions_on_another_prompt_are_left_alone(project):
    project.load([*desk.fleet(2), desk.hire(9, "Another prompt.")])
    assert project.run()["counts"] == {"verified": 2}
    assert project.pinned()["s-009"] == "Another prompt."


def test_a_text_file_changes_the_prompt_and_keeps_each_sessions_tools(project):
    project.load([desk.hire(1), conversation("bare", user("Hello."), desk.agent("Noted."), tools=[])])
    project.run()
    assert project.ok("show", "s-001")["instructions"] == {"prompt": V2, "tools": desk.TOOLS, "model": {}}
    assert project.ok("show", "bare")["instructions"]["tools"] == []


def test_a_model_named_in_the_instructions_wins(project):
    project.load(desk.fleet(1))
    project.run(new=project.write("swap.yaml", "model: {name: newer, temperature: 0}"))
    assert {
        (asked.body["model"], asked.body["temperature"], asked.prompt) for asked in project.agent.requests
    } == {("newer", 0, V1)}


def test_a_run_is_frozen_when_it_starts(project):
    project.load(desk.fleet(2))
    project.run(["approve", {"migrate": "100%"}], code=4)
    project.write("v2.md", "Edited afterwards.")
    project.write("runbook.yaml", "not a runbook")
    project.ok("approve", "last")
    project.resume()
    assert project.prompts() == {V2}


def test_sessions_outside_the_sample_are_never_shown_as_verified(project):
    project.load(desk.fleet(10))
    run = project.run([{"migrate": 1}, {"migrate": "100%"}], replay={"sample": "25%"})
    assert [step["counts"] for step in run["steps"]] == [{"verified": 1}, {"verified": 3, "applied": 6}]


@pytest.mark.sqlite
def test_a_sample_of_nothing_completes_and_says_so(project):
    project.load(desk.fleet(3))
    project.write("migrator.toml", "")
    run = project.run(replay=UNCHECKED)
    assert (run["status"], run["counts"], run["checked"]) == ("completed", {"applied": 3}, 0)
    assert "Nothing was checked" in project.cli("status", "last").out


def test_sessions_beyond_the_last_wave_are_skipped_with_a_reason(project):
    project.load(desk.fleet(4))
    run = project.run([{"migrate": 1}])
    assert run["skipped"] == {"no wave of the runbook covers it": 3}
    assert project.say("new") == V1


def test_a_session_that_waits_on_a_call_is_left_behind_untouched(project):
    project.load([desk.hire(1), waiting_on_a_call()])
    run = project.run(patience="300ms", code=4)
    assert run["skipped"] == {"the wave's patience ran out; waiting on a call to book_bike": 1}
    assert project.pinned() == {"s-001": V2, "waiting": V1}
    assert project.ok("show", "waiting")["messages"] == waiting_on_a_call()["messages"][1:]


def test_a_deferred_session_moves_once_its_call_settles(project):
    project.load([waiting_on_a_call()])
    driver = project.spawn("run", project.runbook(), "--yes", "--foreground")
    eventually(lambda: project.sql("SELECT 1 FROM moves WHERE deferred_at IS NOT NULL"))

    assert project.say("waiting", result("booked"), desk.agent("It is booked.")) == V1

    assert driver.wait() == 0
    assert project.prompts() == {V2}


def test_a_session_does_not_move_during_a_turn(project):
    project.load(desk.fleet(1))
    with project.hook() as pins, pins.turn("s-000") as turn:
        driver = project.spawn("run", project.runbook(), "--yes", "--foreground")
        eventually(lambda: project.sql("SELECT 1 FROM moves WHERE reason LIKE 'busy%'"))
        assert project.prompts() == {V1}
        turn.record([user("One more thing."), desk.agent("Noted.")])

    assert driver.wait() == 0
    assert len(project.ok("snapshot", "show", "s-000")["exact"]["messages"]) == 8


@pytest.mark.parametrize("through_the_hook", [True, False])
def test_a_session_that_moves_on_after_its_snapshot_gets_another(project, serve, through_the_hook):
    extra = [user("One more thing."), desk.agent("Noted.")]
    spoken = threading.Event()

    def slow_analyst(asked):
        if not spoken.is_set():
            spoken.set()
            if through_the_hook:
                project.say("s-000", *extra)
            else:
                longer = conversation("s-000", *desk.hire(0)["messages"][1:], *extra)
                assert project.spawn("import", project.traces([longer], "longer.jsonl")).wait() == 0
        return desk.summary(asked)

    project.configure(analyst=serve(slow_analyst))
    project.load(desk.fleet(1))

    assert project.run()["counts"] == {"verified": 1}
    assert len(project.ok("snapshot", "list", "s-000")) == 2
    assert project.ok("snapshot", "show", "s-000")["exact"]["messages"][-2:] == extra


def test_the_sweep_takes_sessions_born_during_the_run(project):
    project.load(desk.fleet(2))
    project.run([{"migrate": "100%"}, "approve", "switch_default"], code=4)
    assert project.say("born") == V1
    assert project.status()["born"]["on_old"] == 1

    project.ok("approve", "last")

    assert project.resume()["counts"] == {"verified": 3}
    assert project.ok("snapshot", "show", "born")["exact"]["instructions"]["prompt"] == V1
    assert project.say("later") == V2


def test_a_dormant_session_stays_on_its_instructions_after_the_switch(project):
    project.load(desk.fleet(2))
    project.sql("UPDATE transcripts SET active_at = 0 WHERE session_id = 's-001'")
    project.sql("DELETE FROM pins WHERE session_id = 's-001'")

    assert project.run(sessions={"active_within": "1h"})["counts"] == {"verified": 1}
    assert project.say("s-001") == V1


def test_a_new_slot_keeps_back_the_sessions_that_cannot_fill_it(project):
    project.ok("adopt", "--instructions", "v1.md")
    project.say("gold", context={"plan": "gold {{plan}}"})
    project.say("unknown")
    slotted = project.write("slotted.md", "The plan is {{plan}}. {Not} [a] {{ slot }}.")
    assert [c["kind"] for c in project.ok("plan", project.runbook(new=slotted))["preflight"]] == [
        "unfilled_slot"
    ]

    run = project.run(new=slotted, code=4)

    assert run["counts"] == {"verified": 1, "skipped": 1}
    assert {asked.prompt for asked in project.agent.requests} == {
        "The plan is gold {{plan}}. {Not} [a] {{ slot }}."
    }


def test_the_default_is_not_switched_unasked_when_no_session_could_move(project):
    project.load([waiting_on_a_call()])
    run = project.run(patience="0s", code=4)
    assert [hold["kind"] for hold in run["holds"]] == ["approval"]
    assert project.say("new") == V1


def test_preflight_names_a_pending_call_to_a_removed_tool_and_signed_thinking(project):
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}]}
    project.load([waiting_on_a_call(), conversation("signed", user("Hello."), thought)])
    plan = project.ok("plan", project.runbook(new=project.write("fewer.yaml", "tools: []")))
    assert {c["session"]: c["kind"] for c in plan["preflight"]} == {
        "waiting": "removed_tool",
        "signed": "signed_thinking",
    }


def test_the_end_of_the_window_skips_what_is_left_and_keeps_the_default(project):
    project.load([desk.hire(1), waiting_on_a_call()])
    run = project.run(window="3s", code=4)
    assert run["status"] == "stopped"
    assert "the window closed; waiting on a call to book_bike" in run["skipped"]
    assert project.say("new") == V1


def test_nothing_moves_before_the_window_opens(project):
    project.load(desk.fleet(2))
    opens = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    run = project.run([{"rehearse": 1}, {"migrate": "100%"}], window={"from": opens}, code=4)
    assert [hold["kind"] for hold in run["holds"]] == ["window"]
    assert run["steps"][0]["state"] == "done"
    assert project.cli("review", "last", "1", "--accept").code == 2
    assert project.prompts() == {V1}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"window": {"until": "2020-01-01T00:00:00Z"}}, "window closed"), ({"old": "v3.md"}, "nothing to move")],
)
def test_a_run_that_could_do_nothing_does_not_start(project, keys, cause):
    project.load(desk.fleet(1))
    done = project.cli("run", project.runbook(**keys), "--yes")
    assert done.code == 2
    assert cause in done.err
    assert project.ok("runs") == []


def test_targets_are_apart(project):
    project.configure(target="[targets.other]")
    project.load(desk.fleet(1))
    project.ok("import", "traces.jsonl", "--target", "other")
    project.run(["approve", {"migrate": "100%"}], code=4)

    assert project.run(target="other")["status"] == "completed"
    assert project.prompts() == {V1}
    assert project.ok("--target", "other", "show", "s-000")["instructions"]["prompt"] == V2
