"""What a session was served, turn by turn, and the commands that an operator on call needs beside it."""

import re
import shlex
from contextlib import suppress

from tests.support import desk
from tests.support.desk import agent, calls, result, user


def fail_a_turn(project, session_id, *messages):
    with project.hook() as pins, suppress(RuntimeError), pins.turn(session_id) as turn:
        if messages:
            turn.record(messages)
        raise RuntimeError


def story(project, session_id):
    """The first word of each line of the timeline that `show` prints, or what a move or rollback says."""
    text = project.cli("show", session_id).out.partition("Timeline")[2].partition("\n\n")[0]
    lines = [line.split() for line in text.splitlines()[1:]]
    return [" ".join(words[3:5]) if words[0] == "--" else words[0] for words in lines]


def test_turns_with_the_move_and_the_rollback_between_them(project):
    project.load(desk.fleet(2))
    old = project.ok("show", "s-000")["pin"]["digest"]
    project.say("s-000")
    project.run()
    new = project.ok("show", "s-000")["pin"]["digest"]
    project.say(
        "s-000", user("Again."), calls("book_bike"), result("ok"), {**agent("Done."), "agent": "desk"}
    )
    fail_a_turn(project, "s-000", user("And?"))
    fail_a_turn(project, "s-000")
    project.ok("rollback", "last", "--reason", "Too curt")
    project.say("s-000")

    shown = project.ok("show", "s-000")
    keys = ("turn", "instructions", "run", "failed", "agent", "calls")
    assert [tuple(map(turn.get, keys)) for turn in shown["timeline"]] == [
        (1, None, None, None, None, []),
        (2, None, None, None, None, ["book_bike"]),
        (3, old, None, False, None, []),
        (4, new, "r-0001", False, "desk", ["book_bike"]),
        (5, new, "r-0001", True, None, []),
        (None, new, "r-0001", True, None, []),
        (6, old, None, False, None, []),
    ]
    times = [turn["at"] for turn in shown["timeline"]]
    assert times[:2] == [None, None]
    assert times[2:] == sorted(times[2:])
    assert [
        (change["kind"], change["instructions"], change["reason"]) for change in shown["pin_changes"]
    ] == [
        ("moved", new, None),
        ("rolled_back", old, "Too curt"),
    ]
    assert story(project, "s-000") == ["1", "2", "3", "moved to", "4", "5", "-", "r-0001 rolled", "6"]


def test_a_turn_that_goes_on_from_a_tools_result_is_not_missing(project):
    project.load(desk.fleet(1))
    project.say("s-000", user("Again."), calls("book_bike"))
    project.say("s-000", result("ok"), agent("Done."))

    assert story(project, "s-000") == ["1", "2", "3"]


def test_a_session_that_began_on_the_change(project):
    project.load(desk.fleet(2))
    project.run()
    project.say("new")
    project.run(old="v2.md", new="v3.md")
    project.say("new")
    assert story(project, "new") == ["started on", "1", "moved to", "2"]

    project.ok("rollback", "r-0001", "--cascade")
    assert story(project, "new")[4:] == ["r-0002 rolled", "r-0001 rolled"]


def test_a_rollback_that_passed_a_session_over_is_not_its_rollback(project):
    project.load(desk.fleet(2))
    project.run()
    project.run(old="v2.md", new="v3.md")
    assert project.cli("rollback", "r-0001").code != 0
    project.say("s-000")
    project.ok("rollback", "r-0001", "--cascade")
    assert story(project, "s-000")[2:] == ["moved to", "moved to", "3", "r-0002 rolled", "r-0001 rolled"]


def test_the_log_of_one_session(project):
    project.load(desk.fleet(2))
    project.run()
    project.ok("rollback", "last")

    done = project.cli("log", "last", "--session", "s-001", "--json")
    assert done.json == [event for event in project.ok("log", "last") if event["session_id"] == "s-001"] != []
    assert "rolled back with the whole run" in done.err
    assert "r-0001 has no event of session 's-9'" in project.cli("log", "last", "--session", "s-9").err


def test_rolling_back_last_names_its_target_and_what_is_still_in_force(project):
    project.configure(target="production = true\n[targets.staging]")
    for target in ("default", "staging"):
        project.ok("import", project.traces(desk.fleet(2)), "--target", target)
        project.run(target=target, replay={"judge": "rules"})

    assert project.ok("rollback", "last", "--dry-run")["still_in_force"] == [
        {"run": "r-0001", "target": "default", "production": True, "command": "migrator rollback r-0001"}
    ]
    first, *rest = project.cli("rollback", "last").out.splitlines()
    assert first.startswith("Rolled back r-0002 on `staging`")
    assert re.search(r"r-0001 .* in force on `default` \(production\).*: migrator rollback r-0001", rest[0])
    assert "migrator rollback r-0001" in project.cli("rollback", "last").err
    assert project.ok("rollback", "r-0001")["still_in_force"] == []


def test_a_script_that_follows_the_hint_after_a_hold_gets_the_outcome(project):
    project.load(desk.fleet(2))
    held = project.cli(
        "run", project.runbook(["approve", {"migrate": 1}, "approve", {"migrate": "100%"}]), "--yes"
    )
    approved = project.cli("approve", "last")
    [hint] = {re.search("migrator (resume .*)", done.out)[1] for done in (held, approved)}

    assert project.cli(*shlex.split(hint)).code == held.code == 4


def test_show_and_sessions_name_the_instructions(project):
    project.load(desk.fleet(2))
    project.say("s-000")
    old = project.ok("show", "s-000")["pin"]["digest"][:12]
    project.run()
    new = project.ok("show", "s-000")["pin"]["digest"][:12]

    assert re.search(f"s-000 .* v2 {new} +v1 {old} ", project.cli("sessions").out)
    shown = project.cli("show", "s-000").out
    for line in (f"Pinned +v2 {new}", f"Served +v1 {old}", f" 3 .* v1 {old}", f"moved to v2 {new}"):
        assert re.search(line, shown)


def test_a_change_that_keeps_the_prompt_has_its_own_name(project):
    project.load(desk.fleet(2))
    project.say("s-000")
    project.run(new=project.write("cooler.yaml", "model: {temperature: 0.1}\n"))
    assert re.search(r"s-000 .* cooler \w{12} +v1 \w{12} ", project.cli("sessions").out)


def test_show_marks_each_reply_that_was_replaced(project):
    again = [{**agent(text), "regenerated": True} for text in ("Second.", "Third.")]
    project.load(desk.fleet(2))
    project.say("s-000", user("Well?"), agent("First."), *again)
    shown = project.cli("show", "s-000").out
    assert re.findall(r"\[replaced by a regenerated reply]\s+(\w+)", shown) == ["First", "Second"]
