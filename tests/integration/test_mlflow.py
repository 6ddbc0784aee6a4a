"""Prompts in a real MLflow server, registered by MLflow's own client."""

import json
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support import desk
from tests.support.project import eventually
from tests.support.services import free_port, program, server

pytestmark = pytest.mark.integration

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
STEPS = [{"migrate": "100%"}, "switch_default", "move_label"]
GREETING = {"role": "system", "content": "Hello, {{ name }}."}
PROMPTS = [
    *({"name": name, "template": text} for name in ("desk", "edited") for text in (desk.V1, desk.V2)),
    {"name": "chat", "template": [GREETING], "model_config": {"model_name": "big", "temperature": 0}},
    {"name": "dialogue", "template": [GREETING, {"role": "user", "content": "{{question}}"}]},
    {"name": "jinja", "template": "{% if vip %}Dear{% endif %} {{ name }}"},
]
REGISTER = """
import json, sys, mlflow
mlflow.set_tracking_uri(sys.argv[1])
for prompt in json.loads(sys.argv[2]):
    mlflow.genai.register_prompt(**prompt)
for name in ("desk", "edited"):
    mlflow.genai.set_prompt_alias(name, "production", 1)
    mlflow.genai.set_prompt_alias(name, "staging", 2)
"""


@pytest.fixture(scope="module")
def mlflow_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    mlflow = Path(program("mlflow")).resolve()
    options = ("--host", "127.0.0.1", "--port", port, "--workers", 1, "--backend-store-uri", "sqlite:///m.db")
    with server([mlflow, "server", *options], port, folder, **QUIET):
        eventually(lambda: httpx.get(f"{url}/health", timeout=180, trust_env=False).is_success)
        client = [mlflow.with_name("python"), "-c", REGISTER, url, json.dumps(PROMPTS)]
        subprocess.run(client, check=True, cwd=folder, env=QUIET)
        yield url


@pytest.fixture
def mlflow(mlflow_url, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_url)
    with httpx.Client(base_url=f"{mlflow_url}/api/2.0/mlflow", timeout=60) as client:
        yield client


def production(mlflow, name):
    reply = mlflow.get("registered-models/alias", params={"name": name, "alias": "production"})
    return reply.json()["model_version"]["version"]


def test_a_migration_from_one_alias_to_another_runs_and_rolls_back(project, mlflow):
    project.load(desk.fleet(3))

    run = project.run(STEPS, old="mlflow:desk@production", new="mlflow:desk@staging")
    after_run = production(mlflow, "desk"), project.prompts(), project.say("new")
    rolled_back = project.ok("rollback", "last")

    assert (run["counts"], run["label"]["state"]) == ({"verified": 3}, "moved")
    assert after_run == ("2", {desk.V2}, desk.V2)
    assert rolled_back["label"]["state"] == "moved_back"
    assert (production(mlflow, "desk"), project.prompts()) == ("1", {desk.V1})
    assert project.ok("verify")["problems"] == []


def test_an_edited_version_and_a_deleted_alias_each_hold_the_run(project, mlflow):
    project.load(desk.fleet(1))
    steps = [STEPS[0], "approve", "move_label"]
    project.run(steps, old="mlflow:edited@production", new="mlflow:edited@2", code=4)
    project.ok("approve", "last")

    edit = {"name": "edited", "version": "2", "key": "_mlflow_prompt_model_config", "value": '{"top_p": 0.5}'}
    mlflow.post("model-versions/set-tag", json=edit).raise_for_status()
    [hold] = project.resume(code=4)["holds"]
    assert ("version 2 has been edited" in hold["detail"], production(mlflow, "edited")) == (True, "1")

    alias = {"name": "edited", "alias": "production"}
    mlflow.request("DELETE", "registered-models/alias", json=alias).raise_for_status()
    project.ok("review", "last", hold["id"], "--retry")
    [hold] = project.resume(code=4)["holds"]
    assert "it no longer exists" in hold["detail"]
    assert project.prompts() == {desk.V2}


def test_a_chat_prompt_of_one_system_message_is_read_with_its_slots(project, mlflow):
    valid = project.ok("validate", project.runbook(new="mlflow:chat@latest"))
    project.ok("adopt", "--instructions", "mlflow:chat@1")

    assert "has a model config (model_name, temperature)" in valid["warnings"][0]
    assert project.say("s-1", context={"name": "you"}) == "Hello, you."


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("dialogue@1", "message 2 is an extra message"),
        ("jinja@1", "a Jinja statement"),
        ("desk@nightly", "alias nightly not found"),
        ("desk@9", "answered 404"),
        ("nothing@production", "answered 404"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(project, mlflow, name, said):
    done = project.cli("validate", project.runbook(new=f"mlflow:{name}"))

    assert (done.code, said in done.err) == (2, True), done.err
