"""`new_sessions` starts a share of the cohort's new sessions on the change, and a rollback undoes that."""

import pytest

from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.promises import assert_promises_kept
from tests.support.tenants import HELD, UNCHECKED, approve, begin, ids_beyond, ids_within, ramp_up

CHOSEN = ids_within(50, 4)
CONTROL = ids_beyond(50, 2)


@pytest.fixture(autouse=True)
def _loaded(project):
    project.load(desk.fleet(2))


def on_the_change(served):
    return {session_id for session_id, prompt in served.items() if prompt == V2}


def test_about_the_share_is_chosen_and_a_larger_share_only_adds():
    tenth = set(ids_within(10, 10_000))
    assert 900 < len(tenth) < 1100
    assert tenth < set(ids_within(25, 10_000))
    assert not ids_beyond(100, 1)


def test_a_session_keeps_its_first_pin_as_the_ramp_rises(project):
    ramp_up(project, "50%", {"new_sessions": "100%"}, "approve")
    first = begin(project, [*CHOSEN, *CONTROL, "s-000"])
    assert on_the_change(first) == set(CHOSEN)
    draws = project.sql("SELECT session_id, chosen FROM ramp_draws")
    assert dict(draws) == dict.fromkeys(CHOSEN, 1) | dict.fromkeys(CONTROL, 0)

    approve(project, HELD)
    assert begin(project, first) == first
    assert set(begin(project, ids_beyond(50, 2, "later")).values()) == {V2}
    assert_promises_kept(project)


def test_only_the_cohort_is_drawn_by_the_attributes_of_the_first_turn(project):
    begin(project, ["s-000"], tenant="acme", vip=False)
    ramp_up(project, "100%", sessions={"where": {"tenant": "acme"}, "exclude": {"vip": True}})
    served = begin(project, ["in"], tenant="acme") | begin(project, ["vip"], tenant="acme", vip=True)
    served |= begin(project, ["other"], tenant="globex") | begin(project, ["unknown"])
    assert on_the_change(served) == {"in"}
    assert begin(project, ["unknown"], tenant="acme") == {"unknown": V1}
    assert project.sql("SELECT session_id FROM ramp_draws") == [("in",)]


@pytest.mark.parametrize("to_come", [["listed"], []])
def test_a_list_of_ids_admits_no_other_new_session(project, to_come):
    ramp_up(project, "100%", sessions={"ids": ["s-000", *to_come]})
    assert on_the_change(begin(project, ["listed", "other"])) == set(to_come)


@pytest.mark.parametrize("before_the_ramp", [True, False])
def test_a_session_with_a_history_and_no_pin_is_not_new(project, before_the_ramp):
    project.run(["approve", {"new_sessions": "100%"}, "approve"], code=HELD, **UNCHECKED)
    if not before_the_ramp:
        approve(project, HELD)
    # An import stores a trace that has no instructions first, and pins it afterwards.
    project.sql("INSERT INTO transcripts VALUES ('default', 'old', 0, 0, 0, 0)")
    if before_the_ramp:
        approve(project, HELD)
        assert project.sql("SELECT run_id FROM pins WHERE session_id = 'old'") == [(None,)]
    assert begin(project, ["old", "new"]) == {"old": V1, "new": V2}


def test_a_pause_suspends_the_ramp(project):
    ramp_up(project, "100%")
    begin(project, ["before"])
    project.ok("pause", "last")
    assert begin(project, ["before", "during"]) == {"before": V2, "during": V1}
    project.resume(HELD)
    assert begin(project, ["during", "after"]) == {"during": V1, "after": V2}


@pytest.mark.parametrize(
    "end",
    [
        approve,
        lambda project: project.ok("stop", "last"),
        lambda project: project.sql("UPDATE runs SET failed_gate = 1"),
        lambda project: project.sql("UPDATE ramps SET closes_at = closes_at - 7200"),
    ],
    ids=["completed", "stopped", "blocked", "window closed"],
)
def test_the_ramp_ends_with_its_run_and_its_sessions_stay_until_a_rollback(project, end):
    ramp_up(project, "100%", window="1h")
    begin(project, ["before"])
    end(project)
    assert begin(project, ["before", "after"]) == {"before": V2, "after": V1}
    assert project.ok("rollback", "last")["rollback"]["born"] == 1
    assert project.prompts() == {V1}


def test_a_rollback_leaves_no_session_on_the_change(project):
    ramp_up(project, "50%")
    begin(project, [*CHOSEN[:3], *CONTROL])
    dry_run = project.ok("rollback", "last", "--dry-run")["rollback"]
    assert begin(project, CHOSEN[:1]) == {CHOSEN[0]: V2}

    done = project.ok("rollback", "last")
    assert done["rollback"] == dry_run
    assert (dry_run["born"], dry_run["ramp_ended"], dry_run["default"]) == (3, True, "untouched")
    assert {session["session_id"] for session in done["aftermath"]} == set(CHOSEN[:3])
    assert not on_the_change(begin(project, [*CHOSEN, *CONTROL]))
    assert project.ok("rollback", "last")["rollback"]["repeated"]
    assert_promises_kept(project)


@pytest.mark.parametrize(
    "damage", ["UPDATE migrations SET body = '{'", "UPDATE ramps SET changes = '{'", "DELETE FROM ramps"]
)
def test_damaged_records_stop_neither_a_turn_nor_the_rollback(project, damage):
    ramp_up(project, "100%")
    begin(project, ["before"])
    project.sql(damage)
    begin(project, ["after"])
    project.ok("rollback", "last")
    assert project.prompts() == {V1}


def test_a_rollback_does_not_trust_a_draw_that_names_other_instructions(project):
    ramp_up(project, "100%")
    begin(project, ["new"])
    project.sql("UPDATE ramp_draws SET prior_digest = (SELECT digest FROM pins WHERE session_id = 'new')")
    project.ok("rollback", "last")
    assert project.prompts() == {V1}


def test_the_sweep_moves_the_control_group_and_spares_a_session_that_was_rolled_back(project):
    ramp_up(project, "50%", {"migrate": "100%"}, "switch_default")
    begin(project, [*CHOSEN[:2], *CONTROL])
    assert project.ok("rollback", "last", "--session", CHOSEN[0])["rollback"]["born"] == 1
    approve(project)

    assert [session_id for session_id, prompt in project.pinned().items() if prompt == V1] == CHOSEN[:1]
    assert {row[0] for row in project.sql("SELECT session_id FROM moves")} == {"s-000", "s-001", *CONTROL}
    assert set(begin(project, ids_beyond(50, 1, "later")).values()) == {V2}
    assert_promises_kept(project)
    project.ok("rollback", "last")
    assert project.prompts() == {V1}
    assert_promises_kept(project)


def test_a_watch_replays_the_turns_of_sessions_that_began_on_the_ramp(project):
    ramp_up(project, "50%", {"watch": "1ms"}, replay={"sample": "100%"})
    begin(project, [CHOSEN[0], CONTROL[0]])
    project.ok("approve", "last")
    project.cli("resume", "last", "--foreground")
    assert project.sql("SELECT session_id, verdict FROM checks") == [(CHOSEN[0], "pass")]
    assert_promises_kept(project)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"new_sessions": "10%"}, {"new_sessions": "10%"}], "a ramp only rises"),
        ([{"new_sessions": "0%"}], "must be above 0%"),
        ([{"new_sessions": 10}], "expected a share"),
        (["switch_default", {"new_sessions": "10%"}], "has already given every new session"),
    ],
)
def test_impossible_ramps_are_refused(project, steps, message):
    done = project.cli("plan", project.runbook(steps))
    assert done.code == 2
    assert message in done.err


@pytest.mark.parametrize(
    ("steps", "sessions", "refused"),
    [
        ([{"new_sessions": "10%"}], {}, True),
        (["switch_default"], {"where": {"tenant": "acme"}}, True),
        ([{"migrate": "100%"}], {"where": {"tenant": "acme"}}, False),
        (["switch_default"], {}, False),
    ],
)
def test_a_released_hook_that_was_seen_lately_is_named(project, steps, sessions, refused):
    begin(project, ["s-000"], tenant="acme")
    project.sql("UPDATE turn_hooks SET version = 2, host = 'web-7'")
    obstacles = project.ok("plan", project.runbook(steps, sessions=sessions), code=2 * refused)["obstacles"]
    assert [text.startswith("The hook of version 2 on web-7") for text in obstacles] == [True] * refused


EDITS = {
    "UPDATE ramps SET percent = '90'": "The ramp of step 1 of run r-0001 was altered.",
    'UPDATE ramps SET cohort = \'{"ids": ["x"]}\'': "The ramp of step 1 of run r-0001 was altered.",
    "DELETE FROM ramps": "The ramp of step 1 of run r-0001 is missing.",
    "UPDATE ramps SET step = 7": "The ramp of step 8 of run r-0001 is not in the audit log.",
    "UPDATE ramp_draws SET chosen = 1": "is not one that its ramp makes",
    "UPDATE ramp_draws SET prior_run_id = 'r-0001'": "is not one that its ramp makes",
    "UPDATE pins SET (digest, run_id) = (SELECT digest, run_id FROM defaults)": "the ramp of run r-0001 gave it",
    **{
        f"""UPDATE pins SET (digest, run_id) = (SELECT digest, run_id FROM pins WHERE run_id IS NOT NULL)
            WHERE session_id = '{session_id}'""": f"The pin of session '{session_id}'"
        for session_id in (CONTROL[0], CHOSEN[1])
    },
}


@pytest.mark.parametrize(("edit", "problem"), EDITS.items(), ids=range(len(EDITS)))
def test_verify_finds_an_edited_ramp_and_a_pin_that_none_explains(project, edit, problem):
    begin(project, [CHOSEN[1]])
    ramp_up(project, "50%")
    begin(project, [CHOSEN[0], CONTROL[0]])
    project.sql(edit)
    assert problem in " ".join(project.ok("verify", code=3)["problems"])
