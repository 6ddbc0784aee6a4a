"""`run --failed-in` rehearses an edited runbook on the sessions that failed, and compares the causes."""

import json
import re

import pytest

from migrator.config.load_runbook import read_runbook
from migrator.config.prompt_files import new_prompt_files
from tests.support import desk
from tests.support.promises import assert_promises_kept

WAVES = [{"migrate": "50%"}, {"migrate": "100%"}]


def again(project, run_id="r-0001", code=0):
    done = project.cli("run", "runbook.yaml", "--failed-in", run_id, "--yes", "--foreground")
    assert done.code == code, done.out + done.err
    return done.out + done.err


def dearer(asked):
    if "Version 3" in asked.prompt and asked.said[-1].startswith("What does"):
        return f"Bike {desk.bike(asked)} costs $15 a day."
    return desk.desk(asked)


@pytest.fixture
def blocked(project):
    project.agent.behaviour = dearer
    project.load(desk.fleet(8))
    project.run(WAVES, new="refusing.md", code=3)
    return project


@pytest.mark.slow
def test_each_edit_is_compared_with_the_first_run(blocked):
    hint = "edit refusing.md, then: migrator run runbook.yaml --failed-in r-0001"
    assert hint in blocked.cli("status", "last").out
    assert re.search(r"stayed +c-\w+ +The agent refuses", again(blocked, code=4))

    blocked.write("refusing.md", desk.V3)
    assert re.search(r"(?s)new +c-\w+ +An amount.*gone +c-\w+ +The agent refuses", again(blocked, "last", 4))

    blocked.write("refusing.md", desk.V2)
    told = again(blocked, "last")
    assert re.search(r"(?s)SINCE r-0001: \d causes? gone\n.*To go on with the edited runbook", told)
    statuses = [run["status"] for run in reversed(blocked.ok("runs"))]
    assert statuses == ["rolled_back", "stopped", "stopped", "completed"]
    assert blocked.prompts() == {desk.V1}
    assert_promises_kept(blocked)


def test_a_cause_is_not_gone_until_each_of_its_sessions_has_a_verdict(blocked):
    [(session_id,), *_] = blocked.sql("SELECT session_id FROM cause_examples")
    blocked.ok(
        "run", blocked.runbook([{"migrate": 1}], sessions={"ids": [session_id]}), "--yes", "--foreground"
    )
    blocked.runbook(WAVES)
    told = again(blocked)
    assert re.search(r"unknown +c-\w+ +The agent refuses.*no verdict on 1 of its 4 sessions", told)


def test_sessions_that_are_still_on_the_change_must_be_rolled_back_first(project):
    project.agent.behaviour = dearer
    project.load(desk.fleet(4))
    project.run(new="v3.md", code=4)
    project.write("v3.md", desk.V2)
    assert "migrator rollback r-0001" in again(project, code=2)


def test_a_run_with_no_failure_has_nothing_to_rehearse(project):
    project.load(desk.fleet(2))
    project.run([{"rehearse": 2}])
    assert "No replay failed in r-0001" in again(project, code=2)


def test_a_repeat_is_no_pass_on_a_required_target(blocked):
    blocked.write("refusing.md", desk.V2)
    again(blocked)
    blocked.configure(target="[targets.live]")
    runbook = blocked.runbook(WAVES, new="refusing.md", target="live", requires={"target": "default"})
    assert "it has not run there" in blocked.cli("plan", runbook, "--json").out


def test_a_prompt_file_that_from_also_reads_is_not_for_editing(project):
    for name, prompt in (("old.json", "v1.md"), ("new.json", "v2.md")):
        project.write(name, json.dumps({"prompt_file": "v3.md", "agents": {"b": {"prompt_file": prompt}}}))
    runbook = read_runbook(project.folder / project.runbook(old="old.json", new="new.json"))
    assert [file.name for file in new_prompt_files(runbook, project.folder)] == ["v2.md", "new.json"]


def test_the_hint_to_rehearse_again_can_be_pasted(project):
    project.configure(target="[targets.staging]")
    project.ok("import", project.traces(desk.fleet(2)), "--target", "staging")
    project.runbook([{"rehearse": 2}], old="../v1.md", new="../refusing.md")
    moved = project.write("my runbooks/a.yaml", (project.folder / "runbook.yaml").read_text())
    project.cli("run", moved, "--target", "staging", "--yes", "--foreground")

    again = "migrator run 'my runbooks/a.yaml' --failed-in r-0001 --target staging"
    assert f"edit refusing.md, then: {again}" in project.cli("status", "last").out
    (project.folder / moved).unlink()
    assert "migrator run RUNBOOK --failed-in" in project.cli("status", "last").out
