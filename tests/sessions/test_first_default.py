"""Which prompt an import makes the default, and correcting it."""

import pytest

import migrator
from tests.support import desk
from tests.support.desk import V1, V2, V3, conversation, user

ADOPT = "migrator adopt --instructions FILE"


def personal(number, customer=None):
    return desk.hire(number, f"{V1} The customer is number {customer or number}.")


def imported(project, conversations, *options):
    return project.ok("import", project.traces(conversations), *options)


@pytest.mark.parametrize(
    "conversations",
    [
        [personal(number) for number in range(1, 13)],
        [personal(1), personal(2, customer=1), *(personal(number) for number in range(3, 13))],
        [personal(1)],
    ],
    ids=["one each", "a customer with two sessions", "a single trace"],
)
def test_a_users_own_prompt_is_not_given_to_everyone(project, conversations):
    done = imported(project, [*conversations, conversation("bare", user("Hello."), prompt=None)])

    assert done["default"] is None
    assert any(ADOPT in warning for warning in done["warnings"])
    assert project.pinned()["bare"] is None
    with pytest.raises(migrator.MigratorError):
        project.say("new")

    project.ok("adopt", "--instructions", "v1.md")
    assert (project.say("new"), project.say("bare")) == (V1, V1)
    assert project.say("s-001").endswith("number 1.")


def test_sessions_are_counted_once_and_across_imports(project):
    for _ in range(2):
        assert imported(project, [desk.hire(1)])["default"] is None
    assert imported(project, [desk.hire(2)])["default"]
    assert project.say("new") == V1


def test_a_shared_prompt_counts_whatever_tools_each_session_has(project):
    imported(project, [conversation(name, user("Hello."), tools=[desk.tool(name)]) for name in "abc"])
    assert project.say("new") == V1


def test_a_prompt_that_a_person_gave_is_the_default_even_for_one_trace(project):
    imported(project, [conversation("bare", user("Hello."), prompt=None)], "--instructions", "v1.md")
    assert project.say("new") == V1


def test_a_single_trace_can_be_migrated_and_rolled_back_at_once(project):
    imported(project, [desk.hire(1)])
    assert "first adopts v1.md" in project.cli("plan", project.runbook()).out

    assert project.run()["counts"] == {"verified": 1}
    assert project.say("born") == V2

    project.ok("rollback", "last")
    assert {project.say(session_id) for session_id in ("s-001", "born", "new")} == {V1}


def test_with_no_default_sessions_can_move_but_there_is_nothing_to_switch(project):
    imported(project, [desk.hire(1), personal(2)])

    refused = project.cli("run", project.runbook(), "--yes")
    assert (refused.code, "migrator adopt --instructions v1.md" in refused.out + refused.err) == (2, True)

    assert project.run([{"migrate": "100%"}])["counts"] == {"verified": 1}
    assert project.sql("SELECT * FROM defaults") == []


def test_a_wrong_default_is_corrected_and_no_session_moves(project):
    imported(project, [personal(1), personal(2, customer=1)])
    wrong = project.say("born")

    done = project.cli("adopt", "--instructions", "v1.md")

    assert (done.code, "still the pin of 3 sessions" in done.err) == (0, True)
    assert (project.say("new"), project.say("born")) == (V1, wrong)
    assert project.ok("show", "new")["instructions"]["tools"] == desk.TOOLS
    assert project.ok("verify")["intact"]


@pytest.mark.parametrize(
    ("steps", "run_exit", "adopt_exit"),
    [
        ([{"rehearse": 1}], 0, 0),
        (["approve", {"migrate": 1}], 4, 2),
        ([{"migrate": 1}], 0, 2),
        ([{"migrate": "100%"}, "switch_default"], 0, 2),
    ],
    ids=["only rehearsed", "open", "moved a session", "switched"],
)
def test_a_default_that_a_run_has_used_is_not_corrected(project, steps, run_exit, adopt_exit):
    project.load(desk.fleet(2))
    project.run(steps, code=run_exit)

    assert project.cli("adopt", "--instructions", "v3.md").code == adopt_exit
    assert (project.say("new") == V3) == (adopt_exit == 0)
