"""`switch_default` for part of a target's sessions, and how later runs and rollbacks compose with it."""

import itertools

import pytest

from tests.support.desk import V1, V2, V3
from tests.support.promises import assert_promises_kept
from tests.support.tenants import UNCHECKED, begin, ramp_up, say

TENANTS = ("acme", "globex", "initech")
_NUMBERS = itertools.count()


@pytest.fixture(autouse=True)
def _one_session_of_each_tenant(project):
    project.ok("adopt", "--instructions", "v1.md")
    new_sessions_get(project)


def new_sessions_get(project):
    with project.hook(timeout=60) as pins:
        return [say(pins, f"{tenant}-{next(_NUMBERS)}", tenant=tenant) for tenant in TENANTS]


def switch(project, old, new, tenant=None):
    sessions = {"where": {"tenant": tenant}} if tenant else {}
    return project.run(old=old, new=new, sessions=sessions, **UNCHECKED)["run"]


def assert_all_sessions_get(project, prompts):
    """Checks the new sessions of each tenant, and all those that it has had so far."""
    assert new_sessions_get(project) == prompts
    pinned = {(session_id.partition("-")[0], prompt) for session_id, prompt in project.pinned().items()}
    assert pinned == set(zip(TENANTS, prompts, strict=True))


def test_the_targets_default_stays_and_the_rule_outlives_the_run(project):
    default = project.sql("SELECT * FROM defaults")
    switch(project, "v1.md", "v2.md", "acme")
    assert project.sql("SELECT * FROM defaults") == default
    assert_all_sessions_get(project, [V2, V1, V1])
    assert_promises_kept(project)


def test_adopt_and_doctor_say_which_new_sessions_do_not_get_the_default(project):
    switch(project, "v1.md", "v2.md", "acme")
    rule = "r-0001 takes 100% of new sessions where tenant is acme"
    for command in (["adopt", "--instructions", "v1.md"], ["doctor"]):
        assert rule in " ".join(project.cli(*command).out.split())


def test_adopt_does_not_correct_a_default_that_a_rule_starts_from(project):
    project.run(["switch_default"], sessions={"ids": ["to-come"]}, code=4, **UNCHECKED)
    project.ok("approve", "last")  # no session has tried the change
    project.resume()
    done = project.cli("adopt", "--instructions", "v3.md")
    assert done.code == 2
    assert "run r-0001 has used it" in done.err


@pytest.mark.parametrize(("first", "then"), [(0, [V1, V3, V1]), (1, [V2, V1, V1])])
def test_the_runs_of_two_tenants_are_undone_in_either_order(project, first, then):
    runs = [switch(project, "v1.md", "v2.md", "acme"), switch(project, ["v1.md", "v2.md"], "v3.md", "globex")]
    assert_all_sessions_get(project, [V2, V3, V1])
    project.ok("rollback", runs.pop(first))
    assert_all_sessions_get(project, then)
    project.ok("rollback", runs.pop())
    assert_all_sessions_get(project, [V1, V1, V1])
    assert_promises_kept(project)


SECOND_RUNS = {
    "the same tenant": (("v2.md", "v3.md", "acme"), [V3, V1, V1]),
    "everyone from both": ((["v1.md", "v2.md"], "v3.md"), [V3, V3, V3]),
    "everyone from the tenant's": (("v2.md", "v3.md"), [V3, V1, V1]),
    "everyone from the default": (("v1.md", "v3.md"), [V2, V3, V3]),
    "everyone catches up": (("v1.md", "v2.md"), [V2, V2, V2]),
}


@pytest.mark.parametrize(("second", "prompts"), SECOND_RUNS.values(), ids=SECOND_RUNS)
def test_a_later_run_treats_new_sessions_as_it_does_the_others(project, second, prompts):
    runs = [switch(project, "v1.md", "v2.md", "acme"), switch(project, *second)]
    assert_all_sessions_get(project, prompts)
    assert_promises_kept(project)
    project.ok("rollback", runs[1])
    assert_all_sessions_get(project, [V2, V1, V1])
    project.ok("rollback", runs[0])
    assert_all_sessions_get(project, [V1, V1, V1])
    assert_promises_kept(project)


@pytest.mark.parametrize("first_tenant", ["acme", None])
@pytest.mark.parametrize("cascade", [True, False])
def test_a_run_that_a_tenants_rule_builds_on_is_blocked_by_it(project, first_tenant, cascade):
    first = switch(project, "v1.md", "v2.md", first_tenant)
    second = switch(project, "v2.md", "v3.md", "acme")
    new_sessions_get(project)
    if cascade:
        dry_run = project.ok("rollback", first, "--cascade", "--dry-run")["rollback"]
        assert project.ok("rollback", first, "--cascade")["rollback"] == dry_run
    else:
        assert project.ok("rollback", first, code=7)["rollback"]["blocked_by"] == {second: 2}
        assert new_sessions_get(project)[1:] == [V1, V1]
        assert_promises_kept(project)
        assert project.ok("rollback", second)["rollback"]["unfinished"] == [first]
        project.ok("rollback", first)
    assert_all_sessions_get(project, [V1, V1, V1])
    assert_promises_kept(project)


def test_a_ramp_that_has_drawn_nobody_yet_blocks_the_run_that_it_builds_on(project):
    first = switch(project, "v1.md", "v2.md")
    ramp_up(project, "10%", old="v2.md", new="v3.md")
    assert project.ok("rollback", first, code=7)["rollback"]["blocked_by"] == {"r-0002": 0}


def test_one_session_that_began_after_two_rules_goes_back_through_both(project):
    first = switch(project, "v1.md", "v2.md", "acme")
    second = switch(project, "v2.md", "v3.md", "acme")
    begin(project, ["new"], tenant="acme")
    blocked = project.ok("rollback", first, "--session", "new", code=7)
    assert blocked["rollback"]["blocked_by"] == {second: 1}
    project.ok("rollback", first, "--session", "new", "--cascade")
    assert begin(project, ["new", "next"], tenant="acme") == {"new": V1, "next": V3}
    assert_promises_kept(project)


def test_taking_a_tenant_back_to_the_default_reports_no_strays(project):
    switch(project, "v1.md", "v2.md", "acme")
    back = switch(project, "v2.md", "v1.md", "acme")
    assert_all_sessions_get(project, [V1, V1, V1])
    assert project.ok("rollback", back)["rollback"]["strays"] == []
    assert_all_sessions_get(project, [V2, V1, V1])


def test_the_plan_says_which_new_sessions_a_run_for_everyone_leaves(project):
    switch(project, "v1.md", "v2.md", "acme")
    notes = project.ok("plan", project.runbook(new="v3.md"))["warnings"]
    assert any("where tenant is acme on instructions that are not on `from`" in note for note in notes)
