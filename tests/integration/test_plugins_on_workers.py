"""A check from a plug-in, on Temporal workers that have it and that do not."""

import os
from contextlib import closing

import pytest

from tests.support import desk
from tests.support.plugins import install_example, promising
from tests.support.services import Temporal

pytestmark = pytest.mark.postgres


def start_worker(project, site=""):
    process = project.spawn("worker", env=os.environ | {"PYTHONPATH": str(site)})
    assert "Working on" in process.stderr.readline()
    return process


def test_a_worker_that_lacks_a_check_holds_the_run_and_one_that_has_it_stops_the_harm(project, monkeypatch):
    site = install_example(project.folder / "example")
    monkeypatch.syspath_prepend(site)
    with closing(Temporal(project.folder)) as temporal:
        project.configure(top=temporal.settings("q"))
        project.load(desk.fleet(3))
        project.agent.behaviour = promising(desk.V2)
        lacking = start_worker(project)

        [hold] = project.run(checks=["no-promises"], code=5)["holds"]

        assert "`no-promises` is not installed" in hold["detail"]
        assert (project.prompts(), project.agent.requests) == ({desk.V1}, [])
        lacking.terminate()
        lacking.wait()
        start_worker(project, site)

        [cause] = project.resume(code=3)["causes"]

        assert cause["summary"] == "The check `no-promises` fails (critical)"
        assert project.prompts() == {desk.V1}
