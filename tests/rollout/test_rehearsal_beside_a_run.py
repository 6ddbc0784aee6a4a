"""Tests a rehearsal that is open on a target together with the run that owns it."""

import pytest

from tests.support import desk

ROLLOUT = [{"migrate": 1}, "approve", {"migrate": "100%"}]
REHEARSAL = [{"rehearse": 1}, "approve"]


@pytest.fixture
def both(project):
    """r-0001 has moved one session and waits. r-0002 has rehearsed another change, and waits too."""
    project.load(desk.fleet(3))
    project.run(ROLLOUT, code=4)
    project.run(REHEARSAL, new="v3.md", code=4)
    return project


def statuses(project):
    return dict(project.sql("SELECT id, status FROM runs"))


def test_a_rehearsal_keeps_no_run_from_starting_and_a_rollout_still_does(project):
    project.load(desk.fleet(2))
    project.run(REHEARSAL, code=4)
    project.run(ROLLOUT, code=4)
    second = project.cli("run", project.runbook(ROLLOUT), "--yes")
    assert (second.code, "Run r-0002" in second.err) == (6, True)


def test_both_finish(both):
    for run_id in ("r-0001", "r-0002"):
        both.ok("approve", run_id)
        assert both.ok("resume", run_id, "--foreground")["status"] == "completed"
    assert both.prompts() == {desk.V2}
    assert both.ok("verify")["intact"]


def test_pause_and_rollback_of_last_reach_the_rollout(both):
    assert both.status()["to"] == "v3"
    both.ok("pause", "last")
    assert statuses(both) == {"r-0001": "paused", "r-0002": "waiting"}
    both.ok("rollback", "last", "--dry-run")
    both.ok("rollback", "last")
    assert statuses(both) == {"r-0001": "rolled_back", "r-0002": "waiting"}
    assert both.prompts() == {desk.V1}
    assert both.ok("verify")["intact"]


def test_last_is_refused_where_a_wrong_guess_would_do_harm(both):
    for command in (["approve"], ["resume"], ["stop"], ["review", "--kind", "approval", "--accept"]):
        done = both.cli(*command, "last")
        assert (done.code, "could mean the rehearsal r-0002, or r-0001" in done.err) == (2, True)


def test_rolling_back_the_rehearsal_leaves_the_rollout_alone(both):
    before = both.pinned()
    both.ok("rollback", "r-0002", "--cascade")
    assert (both.pinned(), statuses(both)["r-0001"]) == (before, "waiting")


def test_erase_is_refused_for_any_open_run(both):
    session_id = next(session_id for session_id, prompt in both.pinned().items() if prompt == desk.V1)
    both.ok("rollback", "r-0001", "--session", session_id)
    assert "Run r-0002 is open" in both.cli("erase", session_id, "--yes").err


def test_verify_finds_a_rollout_that_was_marked_as_a_rehearsal(both):
    both.edited = True
    both.sql("INSERT INTO rehearsals (run_id) VALUES ('r-0001')")
    assert both.ok("verify", code=3)["problems"] == [
        "Run r-0001 is marked as a rehearsal, and its runbook is not one."
    ]
