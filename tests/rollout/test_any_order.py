"""Whatever operators and users do, in whatever order, the promises are kept and every run can be undone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrator.core.moves import IN_FORCE, TRANSITIONS, MoveState
from tests.support import desk
from tests.support.promises import assert_promises_kept

VERSIONS = st.sampled_from([("v1.md", "v2.md"), ("v2.md", "v3.md"), ("v2.md", "v1.md"), ("v1.md", "v3.md")])
STEPS = st.sampled_from(
    [
        [{"migrate": "100%"}, "switch_default"],
        [{"migrate": 1}],
        [{"migrate": 1}, "approve", {"migrate": "100%"}, "switch_default"],
    ]
)
RUN = st.sampled_from(["last", "r-0001", "r-0002"])
SESSION = st.sampled_from(["s-000", "s-001", "born-1", "born-2"])
START = st.tuples(st.just("run"), VERSIONS, STEPS, st.sampled_from(["normal", "normal", "high"]))
ACTIONS = st.one_of(
    START,
    st.tuples(st.just("say"), SESSION),
    st.tuples(st.sampled_from(["approve", "pause", "stop"]), st.just("last")),
    st.just(("resume", "last", "--foreground")),
    st.tuples(
        st.just("review"),
        st.just("last"),
        st.just("--kind=sign_off"),
        st.sampled_from(["--accept", "--retry", "--skip"]),
    ),
    st.tuples(st.just("rollback"), RUN, st.sampled_from(["--cascade", "--json", "--dry-run"])),
    st.tuples(
        st.just("rollback"), RUN, SESSION.map("--session={}".format), st.sampled_from(["--cascade", "--json"])
    ),
)
FIRST = ("run", ("v1.md", "v2.md"), [{"migrate": "100%"}, "switch_default"], "normal")


@pytest.mark.parametrize("orders", [8, pytest.param(40, marks=pytest.mark.slow)])
def test_any_order_of_commands_can_be_undone(project, orders):
    @settings(max_examples=orders)
    @given(first=st.just(FIRST) | START, actions=st.lists(ACTIONS, min_size=5, max_size=14))
    def check(first, actions):
        play_and_undo(project, first, actions)

    check()


def play_and_undo(project, first, actions):
    project.empty_the_store()
    project.load(desk.fleet(2))
    turns = {"s-000": 2, "s-001": 2}
    epochs = {}
    for action in (first, *actions):
        match action:
            case "run", (old, new), steps, risk:
                project.cli(
                    "run",
                    project.runbook(steps, old=old, new=new, risk=risk, replay={"sample": "0%"}),
                    "--yes",
                )
            case "say", session:
                project.say(session)
                turns[session] = turns.get(session, 0) + 1
            case _:
                assert project.cli(*action).code in (0, 2, 3, 4, 6, 7)
        assert_promises_kept(project)
        now = dict(project.sql("SELECT session_id, epoch FROM pins"))
        assert all(now[session] >= epoch for session, epoch in epochs.items())
        epochs = now

    for run in reversed(project.ok("runs")):
        project.ok("rollback", run["run"], "--cascade")

    assert project.pinned() == dict.fromkeys(turns, desk.V1)
    assert {session["id"]: session["turns"] for session in project.ok("sessions")} == turns
    assert project.say("new") == desk.V1
    assert_promises_kept(project)


def test_no_path_reaches_the_new_instructions_except_through_ready():
    reached = set()
    frontier = {MoveState.PENDING}
    while frontier:
        reached |= frontier
        frontier = {after for state in frontier - {MoveState.READY} for after in TRANSITIONS[state]} - reached
    assert not reached & IN_FORCE
