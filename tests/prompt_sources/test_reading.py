"""Naming instructions in a registry. Langfuse is a fake here; MLflow's real server is in tests/integration."""

import json
import threading

import pytest

from tests.support import desk
from tests.support.langfuse import SECRET_KEY
from tests.support.metrics import answering

ENDS = {"old": "langfuse:desk@production", "new": "langfuse:desk@staging"}


def validate(project, **keys):
    return project.cli("validate", project.runbook(**(ENDS | keys)))


def test_a_run_freezes_what_each_label_named_and_then_needs_no_registry(project, langfuse):
    project.load(desk.fleet(2))
    steps = ["approve", {"migrate": "100%"}, "switch_default"]
    planned = project.cli("plan", project.runbook(steps, **ENDS)).out
    langfuse.requests.clear()
    project.run(steps, **ENDS, code=4)
    langfuse.add(desk.V3, "staging")

    project.ok("approve", "last")
    run = project.resume()
    moved = project.prompts()
    project.ok("report", "last", "--out", "report.md")
    project.ok("rollback", "last")

    origin = (
        f"langfuse:desk@staging was version 2 in {langfuse.url}, with hash {run['prompts'][1]['hash'][:12]}"
    )
    assert origin in " ".join(planned.split())
    assert "was version 2 in" in (project.folder / "report.md").read_text()
    assert (run["from"], run["to"], moved, project.prompts()) == ("desk@1", "desk@2", {desk.V2}, {desk.V1})
    assert len(langfuse.requests) == 2
    assert SECRET_KEY not in str(project.sql("SELECT body FROM migrations"))


def test_from_may_mix_files_labels_and_numbers(project, langfuse):
    langfuse.add("Hello, {{ name }}.", name="team/desk @ night")

    done = validate(project, old=["v3.md", "langfuse:desk@1", "Langfuse:team/desk @ night@latest"])

    assert "v3 or desk@1 or desk @ night@1 to desk@2" in done.out


def test_the_same_text_twice_in_from_is_refused(project, langfuse):
    assert "contain the same instructions" in validate(project, old=["v1.md", ENDS["old"]]).err


def test_a_file_of_that_name_wins(project, langfuse):
    project.write(ENDS["new"], desk.V3)

    assert validate(project, old="v1.md").code == 0
    assert project.ok("adopt", "--instructions", ENDS["new"])
    assert (project.say("s-1"), langfuse.requests) == (desk.V3, [])


def test_commands_that_take_instructions_take_a_reference(project, langfuse):
    langfuse.add("Hello, {{ name }}.", name="greeting")
    traces = project.traces([desk.hire(0, prompt=None)])

    project.ok("adopt", "--instructions", "langfuse:greeting@1")
    replayed = project.cli("replay", traces, "--from", ENDS["old"], "--to", ENDS["new"])
    project.ok("import", traces, "--instructions", ENDS["old"])

    assert replayed.code == 0, replayed.err
    assert project.pinned() == {"s-000": desk.V1}
    assert project.say("new", context={"name": "you"}) == "Hello, you."


def test_a_model_config_is_reported_and_not_applied(project, langfuse, caplog):
    langfuse.add(desk.V3, "staging", config={"model": "big", "api_key": "not-for-the-store"})
    project.load(desk.fleet(1))
    warning = "langfuse:desk@staging has a model config (api_key, model), which is not applied"

    assert warning in validate(project).out
    assert warning in str(project.ok("plan", "runbook.yaml")["warnings"])
    project.run(**ENDS)
    project.ok("record", "s-000", "--to", ENDS["new"], "--out", "recording.json")

    assert warning in caplog.text
    assert project.ok("show", "s-000")["instructions"]["model"] == {}
    assert "not-for-the-store" not in str(project.sql("SELECT body FROM migrations"))


def test_an_instructions_file_adds_a_model_to_a_registrys_prompt(project, langfuse):
    project.write("new.yaml", f"prompt_file: {ENDS['new']}\nmodel: big\n")
    project.load(desk.fleet(1))

    project.run([{"migrate": "100%"}, "move_label"], old=ENDS["old"], new="new.yaml")

    served = project.ok("show", "s-000")["instructions"]
    assert (served["prompt"], served["model"], langfuse.at()) == (desk.V2, {"name": "big"}, 2)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ("langfuse:desk", "write langfuse:NAME@LABEL"),
        ("langfuse:@staging", "write langfuse:NAME@LABEL"),
        ("langfuse:desk@nightly", "answered 404: Prompt not found"),
        ("langfuse:desk@9", "answered 404"),
        ("langfuse:jinja@1", "it has a Jinja statement, {% if vip %}"),
        ("langfus:desk@staging", "Nor is `langfus` a prompt source"),
        ("mlflow:desk@staging", "set MLFLOW_TRACKING_URI"),
    ],
)
def test_a_reference_that_cannot_be_used_is_named_with_its_line(project, langfuse, new, said):
    langfuse.add("{% if vip %}Dear{% endif %}", name="jinja")

    done = validate(project, new=new)

    assert done.code == 2
    assert "runbook.yaml:5: to: " in done.err
    assert new in done.err
    assert said in done.err


@pytest.mark.parametrize("variable", ["LANGFUSE_HOST", "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY"])
def test_a_missing_variable_is_named_and_nothing_is_called(project, langfuse, monkeypatch, variable):
    monkeypatch.delenv(variable)

    done = validate(project)

    assert (done.code, langfuse.requests) == (2, [])
    assert f"set {variable}" in done.err


def test_the_address_in_the_config_comes_before_the_variable(project, langfuse, monkeypatch):
    monkeypatch.setenv("LANGFUSE_HOST", "not an address")
    assert "LANGFUSE_HOST must be the http:// or https:// address" in validate(project).err

    project.configure(top=f'[prompt_sources.langfuse]\nurl = "{langfuse.url}/"')

    assert validate(project).code == 0


def test_a_misspelt_section_does_not_leave_the_variable_in_charge(project, langfuse):
    project.configure(top=f'[prompt_sources.langfus]\nurl = "{langfuse.url}"')

    assert "[prompt_sources.langfus], which is unknown" in validate(project).err


@pytest.mark.parametrize(
    ("status", "reply", "code", "said"),
    [
        (401, {"message": SECRET_KEY}, 2, "check LANGFUSE_PUBLIC_KEY, LANGFUSE_SECRET_KEY"),
        (400, {"message": f"bad {SECRET_KEY}\x1b"}, 2, "answered 400: bad [key]\\x1b"),
        (302, b" ", 2, "redirects are not followed"),
        (200, b"<html>Sign in</html>", 2, "not JSON"),
        (200, {"version": 1}, 2, "did not answer with the prompt"),
        (429, b" ", 5, "answered 429"),
        (503, b" ", 5, "answered 503"),
        pytest.param(200, b" " * 6_000_000, 5, "cannot be used", id="too large"),
    ],
)
def test_a_bad_answer_is_explained_without_the_key(project, langfuse, status, reply, code, said):
    langfuse.fail(status, reply=reply)

    done = validate(project)

    assert done.code == code
    assert said in done.err
    assert SECRET_KEY not in done.err


def test_a_registry_that_never_answers_is_given_up_on(project, langfuse):
    project.configure(top="[prompt_sources.langfuse]\ntimeout = 0.1")
    release = threading.Event()
    langfuse.around = lambda method, carry_out: release.wait(60) and carry_out()

    done = validate(project)
    release.set()

    assert done.code == 5
    assert "0.1 s" in done.err


@pytest.mark.parametrize(
    ("variables", "header", "sent"),
    [
        ({}, "authorization", None),
        ({"MLFLOW_TRACKING_TOKEN": "t0ken\n"}, "authorization", "Bearer t0ken"),
        ({"MLFLOW_TRACKING_USERNAME": "a", "MLFLOW_TRACKING_PASSWORD": "b"}, "authorization", "Basic YTpi"),
        ({"MLFLOW_WORKSPACE": "team"}, "x-mlflow-workspace", "team"),
    ],
)
def test_mlflow_is_sent_what_its_own_client_would_send(project, monkeypatch, variables, header, sent):
    tags = [{"key": "mlflow.prompt.text", "value": desk.V2}]
    with answering({"model_version": {"version": "2", "tags": tags}}) as server:
        for name, value in {"MLFLOW_TRACKING_URI": f"{server.url}/under", **variables}.items():
            monkeypatch.setenv(name, value)
        done = validate(project, old="v1.md", new="mlflow:desk@staging")

    [(path, headers, _)] = server.requests
    assert (done.code, headers.get(header)) == (0, sent)
    assert path == "/under/api/2.0/mlflow/registered-models/alias?name=desk&alias=staging"


def test_a_password_in_the_address_is_not_shown(project, monkeypatch):
    tags = [{"key": "mlflow.prompt.text", "value": desk.V2}]
    with answering({"model_version": {"version": "2", "tags": tags}}) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url.replace("//", "//me:hunter2@"))
        valid = project.ok("validate", project.runbook(new="mlflow:desk@2"))

    assert valid["prompts"][0]["address"] == server.url
    assert "hunter2" not in json.dumps(valid)
