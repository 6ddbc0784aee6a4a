"""A run recovers from a crash at any point, by the same path that it always takes."""

import itertools
import shutil
import threading
import time

import pytest

from tests.support import desk
from tests.support.crash import killed_at
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

STEPS = [{"rehearse": 1}, {"migrate": 1}, {"migrate": "100%"}, "switch_default"]


def end_state(project):
    return (
        project.sql("SELECT status, step FROM runs"),
        project.sql("SELECT session_id, state, step FROM moves ORDER BY 1"),
        project.sql("SELECT session_id, digest, run_id, epoch FROM pins ORDER BY 1"),
        project.sql("SELECT * FROM defaults"),
        project.sql("SELECT session_id, step, verdict, score FROM checks ORDER BY 1, 2"),
        project.sql("SELECT session_id, count(*) FROM snapshots GROUP BY 1"),
    )


def each_crash(project, *arguments):
    """Yields once for every commit of the command, with the store as a kill just before that commit leaves it."""
    before = shutil.copytree(project.store.parent, project.folder / "before")
    for commit in itertools.count(1):
        shutil.rmtree(project.store.parent)
        shutil.copytree(before, project.store.parent)
        project.agent.requests.clear()
        if not killed_at(project, commit, *arguments):
            return
        assert_promises_kept(project)
        yield commit


@pytest.mark.sqlite
def test_a_kill_at_every_commit_then_resume_ends_the_same(project):
    project.load(desk.fleet(2))
    runbook = project.runbook(STEPS, limits={"concurrency": 1})
    ends = []
    calls = []
    for _ in each_crash(project, "run", runbook, "--yes", "--foreground"):
        if project.ok("runs"):
            assert project.resume()["counts"] == {"verified": 2}
            assert_promises_kept(project)
            ends.append(end_state(project))
            calls.append(len(project.agent.requests))

    assert len(ends) > 30
    assert all(end == end_state(project) for end in ends)
    assert max(calls) <= len(project.agent.requests) + 1, "only the call in flight is paid for twice"


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_kill_at_every_commit_of_a_bad_change_ends_rolled_back_on_the_same_stakes(project):
    project.load(desk.conversation(f"s-{n}", desk.user("Hello."), desk.agent("Noted.")) for n in range(3))
    runbook = project.runbook(
        [{"migrate": 2}, {"migrate": "100%"}], new="refusing.md", limits={"concurrency": 1}
    )
    stakes = set()
    calls = []
    for _ in each_crash(project, "run", runbook, "--yes", "--foreground"):
        if project.ok("runs"):
            run = project.resume(code=3)
            assert (run["status"], run["counts"]) == ("rolled_back", {"reverted": 2, "skipped": 1})
            stakes.add(
                tuple(project.sql("SELECT new_worse, old_worse, ties, confirmed FROM suspects ORDER BY 1"))
            )
            calls.append(len(project.agent.requests))

    assert project.prompts() == {desk.V1}
    assert stakes == {((3, 0, 0, 1), (12, 0, 0, 1))}
    assert max(calls) <= len(project.agent.requests) + 1, "only the call in flight is paid for twice"


@pytest.mark.sqlite
def test_a_killed_rollback_is_all_or_nothing(project):
    project.load(desk.fleet(3))
    project.run()
    project.say("s-000")
    seen = [(project.status()["status"], project.prompts()) for _ in each_crash(project, "rollback", "last")]

    assert seen[0] == ("completed", {desk.V2})
    assert seen[1:]
    assert all(state == ("rolled_back", {desk.V1}) for state in seen[1:])


def stall(project):
    """Blocks every model call until the returned event is set."""
    release = threading.Event()
    project.agent.behaviour = lambda asked: release.wait(120) and desk.desk(asked)
    return release


def test_resume_takes_over_from_a_killed_driver_that_was_never_reaped(project):
    project.load(desk.fleet(20))
    release = stall(project)
    driver = project.spawn("run", project.runbook(), "--yes", "--foreground")
    eventually(lambda: project.agent.requests)

    driver.kill()
    eventually(lambda: not project.status()["driver"]["alive"])
    assert project.sql("SELECT expires_at > ? FROM leases", time.time()) == [(1,)], (
        "it did not wait for the lease"
    )
    release.set()

    assert project.resume()["counts"] == {"verified": 20}


def test_resume_waits_out_the_lease_of_a_driver_on_another_host(project):
    project.load(desk.fleet(2))
    project.run(["approve", {"migrate": "100%"}], code=4)
    project.ok("approve", "last")
    project.sql(
        "INSERT INTO leases VALUES ('r-0001', 'd-1', 'elsewhere', 1, ?, ?)", time.time(), time.time() + 2
    )
    [(expires_at,)] = project.sql("SELECT expires_at FROM leases")

    assert project.resume()["status"] == "completed"
    assert project.sql("SELECT min(applied_at) FROM moves")[0][0] >= expires_at


@pytest.mark.slow
def test_two_operators_cannot_run_one_target_at_once(project):
    project.load(desk.fleet(3))
    runbook = project.runbook(["approve", {"migrate": "100%"}])
    racers = [project.spawn("run", runbook, "--yes", "--foreground") for _ in range(3)]

    assert sorted(racer.wait() for racer in racers) == [4, 6, 6]
    assert len(project.ok("runs")) == 1


@pytest.mark.slow
def test_a_detached_driver_waits_at_a_hold_and_goes_on_when_it_is_approved(project):
    project.load(desk.fleet(3))
    assert (
        project.spawn("run", project.runbook(["approve", {"migrate": "100%"}]), "--yes", "--detach").wait()
        == 0
    )
    eventually(lambda: project.status()["status"] == "waiting")
    assert project.status()["driver"]["alive"]

    project.ok("approve", "last")

    eventually(lambda: project.status()["status"] == "completed")
    eventually(lambda: project.status()["driver"] is None)
    assert project.prompts() == {desk.V2}


@pytest.mark.slow
def test_pause_stops_a_live_driver_and_resume_starts_another(project):
    project.load(desk.fleet(4))
    release = stall(project)
    driver = project.spawn(
        "run", project.runbook([{"migrate": 1}, {"migrate": "100%"}]), "--yes", "--foreground"
    )
    eventually(lambda: project.agent.requests)

    assert project.ok("pause", "last")["status"] == "paused"
    assert driver.wait() == 4
    assert project.status()["counts"] == {"pending": 3, "applied": 1}

    release.set()
    project.ok("resume", "last")
    eventually(lambda: project.status()["status"] == "completed")


def test_nothing_moves_after_a_rollback_that_races_the_driver(project):
    project.load(desk.fleet(400))
    driver = project.spawn("run", project.runbook(), "--yes", "--foreground")
    eventually(lambda: project.agent.requests)

    project.ok("rollback", "last")

    assert driver.wait() == 3
    assert set(project.status()["counts"]) <= {"reverted", "skipped"}
    assert project.prompts() == {desk.V1}
    assert_promises_kept(project)
