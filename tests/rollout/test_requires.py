"""Tests a runbook that requires its change to have passed on staging."""

import asyncio

import pytest

from migrator.api import Migrator
from migrator.core.errors import InputError
from tests.support import desk
from tests.support.staging import CONFIG, COPY

KEYS = {"target": "default", "requires": {"target": "staging"}, "replay": {"judge": "rules"}}
WAVE = [{"migrate": "100%"}]


@pytest.fixture
def project(project):
    project.configure(target=CONFIG)
    project.load(desk.fleet(2))
    project.ok(*COPY)
    return project


def stage(project, steps=WAVE, code=0, **keys):
    runbook = project.runbook(steps, **KEYS | keys)
    return project.ok("run", runbook, "--target", "staging", "--yes", "--foreground", code=code)


def _plan(project, keys):
    done = project.cli("plan", project.runbook(WAVE, **KEYS | keys), "--json")
    assert done.code == (2 if done.json["obstacles"] else 0)
    return done.json


def obstacle(project, **keys):
    return "".join(_plan(project, keys)["obstacles"])


def test_one_file_runs_on_staging_and_only_then_in_production(project):
    refused = project.cli("run", project.runbook(WAVE, **KEYS), "--yes")
    assert (refused.code, project.ok("runs")) == (2, [])
    assert "`migrator run runbook.yaml --target staging`" in refused.err

    stage(project)
    assert project.prompts() == {desk.V1}
    assert project.run(WAVE, **KEYS)["status"] == "completed"
    assert project.prompts() == {desk.V2}


def test_the_change_is_compared_by_content_and_the_difference_is_named(project):
    stage(project)
    assert obstacle(project, new=project.write("renamed.md", desk.V2), name="other") == ""
    assert "r-0001, differs in `handover`" in obstacle(project, handover="Prices changed.")
    assert "differs in `from`" in obstacle(project, old=["v1.md", "v3.md"])
    project.write("v2.md", desk.V2 + " Edited.")
    assert "differs in `to`" in obstacle(project)


def test_a_run_that_checked_nothing_is_no_pass(project):
    stage(project, replay={"sample": "0%"})
    assert "completed with no evidence" in obstacle(project)
    assert "`migrator rollback r-0001`, then" in obstacle(project)


def test_only_the_latest_attempt_counts_and_a_rehearsal_does_not_make_up_for_a_rollout(project):
    stage(project, [{"rehearse": 2}])
    assert obstacle(project) == ""
    stage(project, [*WAVE, "approve"], code=4)
    assert "r-0002, is still waiting" in obstacle(project)
    project.ok("rollback", "r-0002")
    stage(project, [{"rehearse": 2}])
    assert "r-0002, was rolled back" in obstacle(project)


def test_a_pass_that_is_undone_after_the_plan_does_not_start_a_run(project):
    stage(project)

    async def plan_undo_start():
        async with Migrator(project.folder / "migrator.toml") as opened:
            plan = await opened.runs.plan(opened.load(project.folder / "runbook.yaml"))
            await opened.runs.rollback("r-0001")
            await opened.runs.start(plan)

    with pytest.raises(InputError, match="was rolled back"):
        asyncio.run(plan_undo_start())


def test_production_takes_over_the_causes_that_were_accepted(project):
    held = stage(project, new="refusing.md", on_block="pause", code=3)
    for cause in held["causes"]:
        project.ok("review", "last", "--cause", cause["id"], "--accept")
    accepted = project.resume()["causes"]

    plan = project.cli("plan", "runbook.yaml").out
    run = project.run(WAVE, new="refusing.md", **KEYS)

    assert accepted
    assert run["status"] == "completed"
    for cause, there in zip(run["causes"], accepted, strict=True):
        assert cause["decided_by"] == f"{there['decided_by']} in r-0001"
        assert f"{cause['id']}, accepted by {cause['decided_by']}" in plan
    assert project.ok("verify")["intact"]
    project.edited = True
    project.sql("UPDATE causes SET decided_by = 'nobody in r-0001' WHERE run_id = 'r-0002'")
    assert project.ok("verify", code=3)["problems"]


def test_a_firm_cause_that_nobody_accepted_is_no_pass(project):
    held = stage(project, [{"rehearse": 2}], new="refusing.md", code=4)
    project.ok("review", "last", "--kind", "rehearsal", "--accept")
    project.cli("resume", "last", "--foreground")
    assert "a cause that nobody accepted" in obstacle(project, new="refusing.md")
    assert obstacle(project, new="refusing.md", accept=[cause["id"] for cause in held["causes"]]) == ""


@pytest.mark.parametrize(("target", "error"), [("stagin", "unknown target"), ("default", "its own")])
def test_a_requirement_that_cannot_work_is_refused(project, target, error):
    done = project.cli("validate", project.runbook(**KEYS | {"requires": {"target": target}}))
    assert (done.code, error in done.err) == (2, True)
