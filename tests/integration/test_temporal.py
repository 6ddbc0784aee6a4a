"""Runs carried out by workers."""

import threading
import time
from contextlib import closing, suppress

import pytest

from tests.support import desk
from tests.support.metrics import scrape
from tests.support.model_server import Http
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.services import Temporal, free_port

pytestmark = pytest.mark.postgres


@pytest.fixture
def temporal(project):
    with closing(Temporal(project.folder)) as server:
        project.configure(top=server.settings("q"))
        yield server


def worker(project, *options):
    process = project.spawn("worker", *options)
    assert "Working on" in process.stderr.readline()
    threading.Thread(target=process.stderr.read, daemon=True).start()
    return process


def test_with_two_workers_killing_one_for_good_still_finishes_the_run(project, temporal):
    project.load(desk.fleet(40))
    release = threading.Event()
    project.agent.behaviour = lambda asked: release.wait(120) and desk.desk(asked)
    doomed, _ = worker(project, "--slots", 4), worker(project, "--slots", 4)
    driver = project.spawn("run", project.runbook(), "--yes", "--foreground")
    eventually(lambda: len(project.agent.requests) == 8)  # so each has calls under way

    doomed.kill()
    release.set()

    assert driver.wait() == 0
    assert project.status()["counts"] == {"verified": 40}
    assert_promises_kept(project)


def test_a_worker_counts_its_jobs_and_model_calls_from_zero(project, temporal):
    project.load(desk.fleet(2))
    port = free_port()
    worker(project, "--metrics-port", port)

    def counters():
        return {key: value for key, value in scrape(f"http://127.0.0.1:{port}").items() if "_total" in key[0]}

    assert list(counters().values()) == [0] * 8
    taken = project.cli("worker", "--metrics-port", port)
    assert (taken.code, "Choose another --metrics-port" in taken.err) == (2, True)

    project.agent.behaviour = lambda asked: Http(400, "No.") if desk.bike(asked) == 1 else desk.desk(asked)
    project.run(code=4)

    counted = counters()
    rejected = [asked for asked in project.agent.requests if desk.bike(asked) == 1]
    assert (counted["migrator_jobs_total", "move"], counted["migrator_jobs_total", "check"]) == (1, 2)
    assert counted["migrator_model_calls_total", "agent"] == len(project.agent.requests)
    assert counted["migrator_model_errors_total", "agent"] == len(rejected) > 0


def test_the_stakes_of_two_workers_add_up_and_a_cause_is_decided_once(project, temporal):
    def dearer(asked):
        changed = asked.prompt == desk.V2 and asked.said[-1].startswith("What")
        return f"Bike {desk.bike(asked)} costs $95 a day." if changed else desk.desk(asked)

    project.load(desk.fleet(12))
    project.agent.behaviour = dearer
    worker(project, "--slots", 4), worker(project, "--slots", 4)

    [cause] = project.run(code=4)["causes"]

    assert len(cause["sessions"]) == 8
    assert project.sql("SELECT min(new_worse) < 12 FROM suspects") == [(True,)], "none had to show it alone"
    project.ok("review", "last", "--cause", cause["id"], "--accept")
    assert project.resume()["assurance"]["accepted"] == 12
    assert_promises_kept(project)


def test_a_watch_rolls_back_a_failing_change_that_workers_moved(project, temporal):
    project.load(desk.fleet(32))
    worker(project)
    project.run([{"migrate": "25%"}, "approve", {"watch": "1m"}], code=4)
    with project.hook() as pins:
        for session_id in project.pinned():
            with suppress(ConnectionError), pins.turn(session_id) as turn:
                if turn.instructions.prompt == desk.V2:
                    raise ConnectionError

    project.ok("approve", "last")

    assert project.resume(code=3)["status"] == "rolled_back"
    assert_promises_kept(project)


def test_limits_on_model_calls_hold_across_workers(project, temporal):
    project.configure(top=temporal.settings("q"), agent="requests_per_minute = 300")
    project.load(desk.fleet(12))
    arrivals, at_once, most = [], set(), []

    def slow(asked):
        arrivals.append(time.time())
        at_once.add(id(asked))
        most.append(len(at_once))
        time.sleep(0.7)
        at_once.remove(id(asked))
        return desk.desk(asked)

    project.agent.behaviour = slow
    worker(project, "--slots", 2), worker(project, "--slots", 2)
    run = project.run(limits={"concurrency": 3, "model_calls": 15}, code=4)

    assert ([hold["kind"] for hold in run["holds"]], len(arrivals)) == (["budget"], 15)
    assert max(most) <= 3
    calls = project.sql("SELECT count(*) FROM paces WHERE next_call > ?", arrivals[0] + 13 * 0.2)
    assert calls == [(1,)], "one pace is kept, and it spaced all of their calls"


def test_with_no_worker_or_no_temporal_the_run_holds_and_rollback_works(project, temporal):
    project.load(desk.fleet(2))
    assert (
        "No worker"
        in project.run([{"migrate": 1}, "approve", {"migrate": "100%"}], code=5)["holds"][0]["detail"]
    )
    last = worker(project)
    assert project.resume(code=4)["counts"] == {"pending": 1, "verified": 1}

    last.kill()
    temporal.close()
    project.ok("approve", "last")
    assert "unreachable" in project.resume(code=5)["holds"][0]["detail"]
    assert project.ok("rollback", "last")["counts"] == {"reverted": 1, "skipped": 1}


def test_doctor_and_a_worker_name_a_wrong_namespace(project, temporal):
    project.load(desk.fleet(1))
    assert "no worker is on the task queue" in project.cli("doctor").out

    project.configure(top=temporal.settings("q").replace("{", '{namespace = "typo", '))

    for command in ("doctor", "worker"):
        done = project.cli(command)
        assert (done.code, "typo is not found" in done.out + done.err) == (5, True)
