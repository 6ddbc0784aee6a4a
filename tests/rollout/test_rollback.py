"""Rollback, for a run or a session, alone or under later runs."""

import asyncio

import pytest

from migrator.api import Migrator
from tests.support import desk
from tests.support.desk import V1, V2, V3, agent, calls, result, user
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept


@pytest.fixture
def moved(project):
    project.load(desk.fleet(3))
    project.run()
    yield project
    assert_promises_kept(project)


def test_every_pin_and_the_default_go_back_in_one_event(moved):
    events = len(moved.ok("log", "last"))

    run = moved.ok("rollback", "last", "--reason", "Complaints.")

    assert (run["status"], run["counts"]) == ("rolled_back", {"reverted": 3})
    assert moved.prompts() == {V1}
    assert moved.say("new") == V1
    [event] = moved.ok("log", "last")[events:]
    assert (event["kind"], event["actor"], event["reason"]) == ("rolled_back", "ops1", "Complaints.")
    assert moved.ok("show", "s-000")["pin"]["epoch"] == 3


def test_a_second_rollback_changes_nothing(moved):
    moved.ok("rollback", "last")
    before = moved.sql("SELECT * FROM pins"), moved.ok("log", "last")
    assert moved.ok("rollback", "last")["rollback"]["reverted"] == 0
    assert (moved.sql("SELECT * FROM pins"), moved.ok("log", "last")) == before


def test_a_turn_that_never_ends_costs_one_copy_however_often_the_rollback_is_repeated(moved):
    moved.say("s-000")
    moved.sql("UPDATE turns SET ended_at = NULL, lease_until = 1")
    moved.edited = True
    for _ in range(2):
        assert "Not all calls are known" in moved.cli("rollback", "last").out
    assert moved.sql("SELECT count(*) FROM snapshots WHERE purpose = 'rollback'") == [(1,)]


def test_a_dry_run_says_what_the_real_one_does(moved):
    moved.say("born")
    dry = moved.ok("rollback", "last", "--dry-run")
    assert (dry["status"], moved.prompts()) == ("completed", {V2})
    assert moved.ok("rollback", "last")["rollback"] == dry["rollback"]


def test_turns_since_the_apply_are_kept_and_their_writes_listed(moved):
    turn = [
        user("Book bike 5."),
        calls("find_bike", "a"),
        result("free", "a"),
        calls("book_bike", bike=5),
        result("booked"),
        agent("Done."),
    ]
    moved.say("s-001", *turn)
    moved.say("born", *turn)

    run = moved.ok("rollback", "last")

    assert (run["rollback"]["reverted"], run["rollback"]["born"]) == (3, 1)
    assert [(a["session_id"], a["born"], a["calls"], a["problem"]) for a in run["aftermath"]] == [
        ("born", True, [{"turn": 1, "call": "book_bike(bike=5)"}], ""),
        ("s-001", False, [{"turn": 3, "call": "book_bike(bike=5)"}], ""),
    ]
    assert moved.prompts() == {V1}
    assert moved.ok("show", "s-001")["messages"][-6:] == turn
    assert (
        moved.ok("snapshot", "show", "s-001", "--snapshot", run["aftermath"][1]["copy_id"])["exact"][
            "messages"
        ][-6:]
        == turn
    )


def test_a_turn_in_progress_finishes_as_it_began(moved):
    with moved.hook() as pins, pins.turn("s-000") as turn:
        [activity] = moved.ok("rollback", "last")["aftermath"]
        assert activity["turn_open"]
        assert turn.instructions.prompt == V2
        turn.record([user("Book bike 5."), calls("book_bike", bike=5), result("booked"), agent("Done.")])

    [activity] = moved.ok("rollback", "last")["aftermath"]
    assert (activity["turn_open"], len(activity["calls"])) == (False, 1)
    assert moved.say("s-000") == V1


def test_a_spoiled_history_is_reported_and_restore_rebuilds_it(moved):
    moved.say("s-000")
    moved.sql("UPDATE chunks SET messages = replace(messages, 'costs', 'spoiled') WHERE session_id = 's-000'")
    moved.edited = True

    run = moved.ok("rollback", "last")
    restored = moved.ok("restore", "s-000")["id"]

    assert run["status"] == "rolled_back"
    assert "no longer begins as snapshot" in run["aftermath"][0]["problem"]
    assert moved.ok("show", restored)["messages"] == desk.hire(0)["messages"][1:]
    assert moved.pinned()[restored] == V1
    assert len(moved.ok("show", "s-000")["messages"]) == 8
    assert moved.ok("restore", "s-000")["id"] not in (restored, "s-000")
    assert moved.cli("restore", "s-000", "--as", "s-001").code == 2


def test_one_session_goes_back_and_the_run_stands(moved):
    moved.say("born")
    assert moved.ok("rollback", "last", "--session", "s-001")["counts"] == {"verified": 2, "reverted": 1}
    assert moved.ok("rollback", "last", "--session", "born")["status"] == "completed"
    assert moved.pinned() == {"born": V1, "s-000": V2, "s-001": V1, "s-002": V2}
    assert moved.cli("rollback", "last", "--session", "nobody").code == 2


def test_a_run_under_a_later_one_is_blocked_and_names_it(moved):
    moved.say("born")
    moved.run([{"migrate": "100%"}, "switch_default"], old="v2.md", new="v3.md")

    run = moved.ok("rollback", "r-0001", code=7)

    assert (run["status"], run["counts"]) == ("rollback_incomplete", {"blocked": 3})
    assert (run["rollback"]["blocked_by"], run["rollback"]["default"]) == ({"r-0002": 4}, "blocked")
    assert moved.prompts() == {V3}

    assert moved.ok("rollback", "r-0002")["rollback"]["unfinished"] == ["r-0001"]
    assert moved.prompts() == {V2}
    assert moved.ok("rollback", "r-0001")["status"] == "rolled_back"
    assert (moved.prompts(), moved.say("new")) == ({V1}, V1)


def test_what_a_later_run_has_not_touched_goes_back_and_is_then_left_alone(moved):
    moved.run(
        [{"migrate": 1}, "approve", {"migrate": "100%"}, "switch_default"], old="v2.md", new="v3.md", code=4
    )

    assert moved.ok("rollback", "r-0001", code=7)["counts"] == {"reverted": 2, "blocked": 1}

    moved.ok("approve", "r-0002")
    assert moved.resume(code=4)["counts"] == {"verified": 1, "skipped": 2}
    assert sorted(moved.pinned().values()) == [V1, V1, V3]
    assert moved.say("new") == V1


def test_cascade_undoes_the_newest_run_first(moved):
    moved.run(old="v2.md", new="v3.md", handover="Things changed.")
    moved.say("born-on-3")
    moved.run(old="v3.md", new="v2.md")

    assert moved.ok("rollback", "r-0001", "--cascade", "--dry-run")["status"] == "completed"
    moved.ok("rollback", "r-0001", "--cascade")

    assert [run["status"] for run in moved.ok("runs")] == ["rolled_back"] * 3
    assert moved.sql("SELECT run_id FROM events WHERE kind = 'rolled_back' ORDER BY seq") == [
        ("r-0003",),
        ("r-0002",),
        ("r-0001",),
    ]
    assert {moved.say(session) for session in ("s-000", "born-on-3", "new")} == {V1}


def test_cascade_for_one_session_leaves_the_others(moved):
    moved.run(old="v2.md", new="v3.md")
    moved.ok("rollback", "r-0001", "--session", "s-000", code=7)
    moved.ok("rollback", "r-0001", "--session", "s-000", "--cascade")
    assert moved.pinned() == {"s-000": V1, "s-001": V3, "s-002": V3}


def test_a_handover_note_follows_the_pin_there_and_back(project):
    project.load(desk.fleet(1))
    project.run(handover="Prices have changed.")
    project.run(old="v2.md", new="v3.md", earlier_handovers="drop")
    assert project.say("s-000") == V3

    project.ok("rollback", "last")

    assert project.say("s-000") == f"{V2}\n\nPrices have changed."
    assert project.say("new") == V2


def press_the_key(project, *, then_cancel=False):
    async def press():
        async with Migrator(project.folder / "migrator.toml") as migrator:
            await migrator.runs.schedule_rollback("r-0001")
            return then_cancel and await migrator.runs.cancel_rollback("r-0001")

    return asyncio.run(press())


def test_the_countdown_ends_in_a_rollback_with_nobody_there(moved):
    press_the_key(moved)
    eventually(lambda: moved.sql("SELECT status FROM runs") == [("rolled_back",)])
    assert moved.prompts() == {V1}


def test_a_cancelled_countdown_leaves_the_run_paused(project):
    project.load(desk.fleet(2))
    project.run([{"migrate": 1}, "approve"], code=4)
    assert press_the_key(project, then_cancel=True)
    assert project.sql("SELECT status, rollback_due FROM runs") == [("paused", None)]


def test_any_command_completes_an_overdue_rollback(moved):
    moved.sql("UPDATE runs SET rollback_due = 1, rollback_by = 'ops2'")
    assert moved.prompts() == {V1}
    assert moved.ok("log", "last")[-1]["actor"] == "ops2"


def test_a_repeat_says_that_nothing_changed_and_what_is_still_in_force(project):
    project.load(desk.fleet(2))
    project.run()
    project.run(old="v2.md", new="refusing.md", code=3)

    done = project.cli("rollback", "last")

    assert "Nothing changed: r-0002 on `default` was already rolled back." in done.out
    assert "To roll that back too: migrator rollback r-0001" in done.err


def test_a_run_of_another_target_is_refused(project):
    project.configure(target="[targets.staging]")
    project.load(desk.fleet(1))
    project.run()

    assert project.cli("rollback", "r-0001", "--target", "staging").code == 2
    assert project.prompts() == {desk.V2}


def test_a_restored_copy_keeps_its_context_and_is_named_by_a_rollback(project):
    project.load(desk.fleet(1))
    project.run()
    project.say("s-000", context={"plan": "gold"})
    project.ok("snapshot", "take", "s-000")
    project.ok("restore", "s-000", "--as", "copy")

    assert project.ok("show", "copy")["context"] == {"plan": "gold"}
    assert project.ok("rollback", "last")["rollback"]["strays"] == ["copy"]


def test_the_calls_of_an_erased_session_are_unknown_and_not_none(project):
    project.load(desk.fleet(1))
    project.run()
    project.say("s-000", desk.user("Book."), desk.calls("book_bike", "c9"), desk.result("booked", "c9"))
    project.ok("erase", "s-000", "--yes")

    out = project.cli("rollback", "last").out

    assert "Not all calls are known" in out
    assert "None of" not in out


def test_no_call_can_turn_up_for_what_never_moved(project):
    project.load(desk.fleet(2))
    project.run(["approve", {"migrate": "100%"}], code=4)
    assert "may grow" not in project.cli("rollback", "last").out

    project.run([{"migrate": 1}, "approve", {"migrate": "100%"}], code=4)
    [waiting] = [session_id for session_id, prompt in project.pinned().items() if prompt == V1]
    assert "may grow" not in project.cli("rollback", "last", "--session", waiting).out
    for _ in range(2):
        assert "may grow" in project.cli("rollback", "last").out
