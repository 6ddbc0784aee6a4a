"""Tests that a session whose history lacks turns which the hook saw does not move, and that honest sessions do."""

from contextlib import closing, suppress

import pytest

from migrator.hooks.framework import FrameworkHook
from migrator.hooks.open_turn import HookMode
from tests.sources.test_external import TARGET, App
from tests.support import desk, hooked_app
from tests.support.desk import agent, user


def exchange(text):
    return [user(text), agent("Noted.")]


def hooked_turns(project, session_id, *texts, record=False, failed=False):
    """Turns through a ready-made hook, which is told what the user said."""
    with closing(FrameworkHook(project.url, "default", 30, None, HookMode("test", record=record))) as hook:
        for text in texts:
            turn = hook.begin(session_id, None, [user(text)]).result()
            if not failed:
                turn.record(exchange(text), "desk")
            turn.end(failed=failed).result()


def plain_turns(project, session_id, count):
    """Turns through `connect`, in which nothing is recorded."""
    with project.hook() as pins:
        for _ in range(count):
            with pins.turn(session_id):
                pass


def as_an_older_hook(project):
    project.edited = True
    project.sql("DELETE FROM failed_turns")
    project.sql("UPDATE turn_hooks SET version = 2")


def left_behind(project):
    """Runs a migration, and returns why each session that did not move stayed. `plan` must have said the same."""
    runbook = project.runbook(replay={"sample": "0%"})
    planned = project.ok("plan", runbook)["preflight"]
    project.cli("run", runbook, "--yes", "--foreground")
    reasons = dict(project.sql("SELECT session_id, reason FROM moves WHERE state = 'skipped'"))
    assert {one["session"]: one["detail"] for one in planned if one["kind"] == "partial_copy"} == reasons
    assert {session for session, prompt in project.pinned().items() if prompt != desk.V2} == reasons.keys()
    return reasons


@pytest.fixture
def builtin(project):
    project.ok("adopt", "--instructions", "v1.md")
    project.say("whole")


@pytest.fixture
def app(project):
    project.configure(target=TARGET)
    made = App(project)
    made.add("whole")
    made.add("from-before", exchange("Long ago."))
    project.ok("adopt", "--instructions", "v1.md")
    return made


@pytest.mark.usefixtures("builtin")
def test_turns_that_were_not_recorded_keep_a_session_where_it_is(project):
    hooked_turns(project, "never", "One.")
    hooked_turns(project, "stopped", "One.", record=True)
    hooked_turns(project, "stopped", "Two.")
    plain_turns(project, "plain-never", 1)
    project.say("plain-stopped")
    plain_turns(project, "plain-stopped", 2)

    reasons = left_behind(project)

    assert reasons.keys() == {"never", "stopped", "plain-never", "plain-stopped"}
    assert all("`source`" in reason and "`record=True`" in reason for reason in reasons.values())


@pytest.mark.usefixtures("builtin")
def test_a_snapshot_of_such_a_session_is_invalid_even_when_taken_by_hand(project):
    hooked_turns(project, "never", "One.")

    done = project.cli("snapshot", "take", "never")

    assert "INVALID" in done.out
    assert project.cli("snapshot", "validate", "never").code != 0


@pytest.mark.usefixtures("builtin")
def test_recording_that_began_late_needs_the_operators_word(project):
    hooked_turns(project, "late", "One.")
    hooked_turns(project, "late", "Two.", record=True)
    hooked_turns(project, "never", "One.")
    [late, _] = sorted(project.ok("plan", project.runbook())["preflight"], key=lambda one: one["session"])
    assert "allow_partial_history" in late["detail"]

    project.configure(target="allow_partial_history = true")
    assert left_behind(project).keys() == {"never"}


@pytest.mark.usefixtures("builtin")
def test_turns_that_had_nothing_to_record_keep_no_session_back(project):
    hooked_turns(project, "failed", "One.", "Two.", failed=True)
    with project.hook() as pins, suppress(KeyError), pins.turn("raised"):
        raise KeyError
    project.say("occasional")
    plain_turns(project, "occasional", 1)
    for _ in range(6):
        project.say("occasional")
    plain_turns(project, "occasional", 1)
    hooked_turns(project, "resumed", "One.", record=True)
    with closing(FrameworkHook(project.url, "default", 30, None, HookMode("test"))) as hook:
        for _ in range(2):
            hook.begin("resumed", None, [agent("No user speaks.")]).result().end().result()
    hooked_turns(project, "erased", "One.", "Two.", record=True)
    project.ok("erase", "erased", "--yes")

    assert left_behind(project) == {}


@pytest.mark.usefixtures("builtin")
def test_an_older_hooks_failed_turns_are_told_by_their_retry(project):
    hooked_turns(project, "retried", "One.", "One.", failed=True)
    hooked_turns(project, "retried", "One.", record=True)
    hooked_turns(project, "never", "One.")
    as_an_older_hook(project)

    assert left_behind(project).keys() == {"never"}


def test_a_source_that_has_stopped_following_a_session_keeps_it_where_it_is(project, app):
    hooked_turns(project, "stale", "One.", "Two.", "Three.")
    app.add("stale", exchange("One."))
    hooked_turns(project, "from-before", "One.")
    plain_turns(project, "plain", 3)
    app.add("plain")

    reasons = left_behind(project)

    assert reasons.keys() == {"stale", "from-before", "plain"}
    assert "lacks 2 turns" in reasons["stale"]
    assert all("`url`" in reason for reason in reasons.values())


def test_what_an_app_does_to_its_own_history_keeps_no_session_back(project, app):
    stored = {
        "trimmed": (["One.", "Two.", "Three."], ["Three."]),
        "popped": (["One.", "Two."], ["One."]),
        "regenerated": (["One.", "Two.", "Two.", "Two."], ["One.", "Two."]),
        "edited": (["One.", "Too.", "Tow.", "Two."], ["One.", "Two."]),
        "redacted": (["I am Al.", "I live here."], ["I am [name].", "I live [place]."]),
    }
    for session_id, (said, kept) in stored.items():
        hooked_turns(project, session_id, *said)
        app.add(session_id, [message for text in kept for message in exchange(text)])
    hooked_turns(project, "from-before", "One.", "Two.", failed=True)

    assert left_behind(project) == {}


def test_an_app_that_trims_under_the_plain_hook_can_say_so(project, app):
    project.configure(target=f"{TARGET}allow_partial_history = true")
    plain_turns(project, "trimmed", 3)
    app.add("trimmed")

    assert left_behind(project) == {}


def test_a_plan_says_when_the_source_is_another_database(project, app):
    hooked_turns(project, "elsewhere", "One.")
    assert any("`url`" in note for note in project.ok("plan", project.runbook())["warnings"])

    app.say("whole")
    assert not any("`url`" in note for note in project.ok("plan", project.runbook())["warnings"])


def test_a_turn_that_did_not_send_its_pin_is_unhooked_on_the_built_in_source(project, builtin):
    hooked_app.take_turn(project, "deaf", hooked_app.main("Another prompt."), obeys=False)

    assert {row["id"]: row["unhooked_turns"] for row in project.ok("sessions")} == {"deaf": 1, "whole": 0}
    assert [one["kind"] for one in project.ok("plan", project.runbook())["preflight"]] == ["unhooked"]
