"""Tests replaying a bundle on a live model, and importing it into a staging target."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from migrator.core.instructions import Instructions
from migrator.store.tables.attributes import AttributeTable
from tests.exports.test_bundles import reseal
from tests.support import desk
from tests.support.planted import SECRETS
from tests.support.project import Project, eventually

STAGING = "[targets.staging]"
ONE_SESSION = ("--session", "s-001")
UNRECORDED = desk.calls("book_bike", bike=99)


@pytest.fixture
def there(tmp_path_factory, serve):
    """Returns another project, whose model has its own address and another name."""
    with closing(Project(tmp_path_factory.mktemp("there"), serve(desk.desk))) as other:
        other.configure(top=STAGING)
        other.write("migrator.toml", (other.folder / "migrator.toml").read_text().replace('"m"', '"today"'))
        yield other


def export(project, there, *subject, redacted=False):
    project.ok("export", *subject, "--out", there.folder / "b", *([] if redacted else ["--unredacted"]))
    return there.folder / "b"


@pytest.fixture
def bundle(project, there):
    project.load(desk.fleet(3))
    project.run()
    return export(project, there, "last")


def edit(bundle, name, change):
    document = json.loads((bundle / name).read_text())
    change(document)
    (bundle / name).write_text(json.dumps(document))
    reseal(bundle)


def asked(server):
    return {(request.body["model"], request.prompt) for request in server.requests}


def staged(project):
    return {one["id"]: one["instructions"] for one in project.ok("sessions", "--target", "staging")}


@pytest.mark.parametrize("subject", [("last",), ("last", *ONE_SESSION), ONE_SESSION], ids=" ".join)
def test_it_replays_on_its_own_instructions_and_model_or_on_others(project, there, subject):
    project.load(desk.fleet(2))
    project.run()
    export(project, there, *subject)
    project.agent.requests.clear()

    reports = there.ok("replay", "b", "--live")
    assert (len(reports), asked(there.agent)) == (2 if subject == ("last",) else 1, {("m", desk.V2)})
    assert {report["verdict"] for report in there.ok("replay", "b", "--to", "refusing.md", code=3)} == {
        "block"
    }
    trials = there.ok("replay", "b", "--trials", "3")[0]["trials"]
    assert (trials["scores"], trials["control_scores"]) == ([0, 0, 0], [0, 0, 0])
    assert (project.agent.requests, there.store.exists()) == ([], False)


def test_the_runbook_applies_to_its_own_change_and_its_fixtures_to_any(project, there):
    def looks_up(request):
        if request.said[-1] == "Hello." and request.messages[-1]["role"] == "user":
            return desk.calls("find_bike")
        return request.messages[-1]["content"] if request.said[-1] == "Hello." else desk.desk(request)

    project.agent.behaviour = there.agent.behaviour = looks_up
    project.load(desk.fleet(1))
    probes = [{"ask": "Hello.", "includes": ["Two left"]}]
    fixtures = {"fixtures": [{"tool": "find_bike", "result": "Two left."}]}
    project.run(
        [{"rehearse": "100%"}], handover="Be kind.", probes=probes, tools=fixtures, replay={"trials": 2}
    )
    bundle = export(project, there, "last")

    [own] = there.ok("replay", "b", "--live")
    assert (own["level"], own["probes"][0]["passed"], own["fixture_tools"]) == (
        "evaluation",
        True,
        ["find_bike"],
    )
    assert asked(there.agent) == {("m", f"{desk.V2}\n\nBe kind."), ("m", desk.V1)}
    there.agent.requests.clear()
    [other] = there.ok("replay", "b", "--to", "v3.md", "--trials", "1")
    assert (other["probes"], asked(there.agent)) == ([], {("m", desk.V3)})
    assert "find_bike" in other["manifest"]["goal"]["tools"]["fixtures"]

    edit(bundle, "runbook.json", lambda run: run["runbook"]["tools"].update(fixtures=[]))
    assert "lacks the fixture for find_bike" in there.cli("replay", "b", "--live").err


def test_a_missing_or_malformed_part_stops_a_live_replay_and_an_import(bundle, there):
    names = [path.relative_to(bundle) for path in bundle.glob("instructions/*/*")]
    names += ["runbook.json", "run.json", "sessions/000003/move.json", "sessions/000003/snapshot.json"]
    for name in names:
        content = (bundle / name).read_bytes()
        for damage in (Path.unlink, lambda path: path.write_text("[1]")):
            damage(bundle / name)
            reseal(bundle)
            for done in there.cli("replay", "b", "--live"), there.cli("import", "b", "--target", "staging"):
                assert (done.code, str(name).rpartition("/")[0] in done.err) == (2, True), name
        (bundle / name).write_bytes(content)
    assert (there.agent.requests, there.store.exists()) == ([], False)


def test_the_configs_model_never_stands_in(bundle, there):
    edit(bundle, "runbook.json", lambda run: run["agent"].update(model=None))
    done = there.cli("replay", "b", "--live")
    assert (done.code, "names no model" in done.err, there.agent.requests) == (2, True, [])
    there.ok("replay", "b", "--to", there.write("named.yaml", "model: m-2"), "--trials", "2")
    assert asked(there.agent) == {("m-2", desk.V1)}


def test_a_session_with_no_prompt_or_no_tool_definitions_needs_them_given(project, there):
    project.load([{**desk.hire(1, prompt=""), "tools": [], "model": "m-1"}])
    export(project, there, *ONE_SESSION)
    for command in (["replay", "b", "--live"], ["import", "b"]):
        assert "no prompt for session s-001" in there.cli(*command).err
    [report] = there.ok("replay", "b", "--to", "v2.md", code=4)
    assert ("no definition of the tools" in report["verdict_reason"], there.agent.requests) == (True, [])

    there.ok(
        "replay", "b", "--to", there.write("all.json", json.dumps({"prompt": desk.V2, "tools": desk.TOOLS}))
    )
    assert asked(there.agent) == {("m-1", desk.V2)}


def test_a_bundle_chooses_no_host_key_or_program(bundle, there, serve, monkeypatch):
    decoy = serve(desk.desk)
    monkeypatch.setenv("OTHER_KEY", "not-for-this")
    edit(bundle, "runbook.json", lambda run: run["agent"].update(base_url=decoy.url, api_key_env="OTHER_KEY"))
    there.ok("replay", "b", "--live")
    assert not any("authorization" in request.headers for request in there.agent.requests)

    live = [{"tools": ["book_bike"], "http_url": decoy.url, "api_key_env": "OTHER_KEY"}]
    edit(bundle, "runbook.json", lambda run: run["runbook"]["tools"].update(live=live))
    done = there.cli("replay", "b", "--live")
    assert (done.code, "ran book_bike live" in done.err) == (2, True)
    there.agent.behaviour = lambda request: (
        desk.desk(request) if request.messages[-1]["role"] == "tool" else UNRECORDED
    )
    done = there.cli("replay", "b", "--live", "--tools", there.write("none.yaml", "tools: {}"), "--json")
    [call] = done.json[0]["turn_comparisons"][0]["tool_call_comparison"]["new_tool_calls"]
    assert (call["result_source"], decoy.requests) == ("stub", [])


@pytest.mark.parametrize("setting", ["api_base", "extra_body"])
def test_a_setting_that_a_gateway_could_obey_is_refused(project, there, setting):
    value = {"api_base": project.agent.url, "extra_body": {"providers": [{"key": "k"}]}}[setting]
    project.load(desk.fleet(2))
    project.run(new=project.write("new.json", json.dumps({"model": {"top_k": 3, setting: value}})))
    export(project, there, "last")
    for command in (["replay", "b", "--live"], ["import", "b"]):
        assert f"the setting `{setting}`" in there.cli(*command).err
    assert (there.agent.requests, len(there.ok("replay", "b"))) == ([], 2)


def test_a_redacted_bundle_replays_live_and_imports_with_a_warning(finished, there):
    export(finished, there, "last", redacted=True)
    reports = there.cli("replay", "b", "--live", "--json").json
    assert len(reports) == 4
    assert all("placeholders" in report["warnings"][0] for report in reports)
    assert SECRETS["email"] not in str([request.body for request in there.agent.requests])
    assert "placeholders" in there.ok("import", "b", "--target", "staging")["warnings"][0]


def test_a_prompt_that_redaction_changed_is_said_to_be(project, there):
    project.load(desk.fleet(2, prompt=f"Write to {SECRETS['email']}."))
    export(project, there, *ONE_SESSION, redacted=True)
    assert "changed its instructions" in there.ok("import", "b")["warnings"][1]


def test_what_the_bundle_lacks_is_named_and_erased_content_is_no_pass(project, there):
    project.load(desk.fleet(4))
    project.run([{"migrate": 3}])
    erased = next(id_ for id_, prompt in project.pinned().items() if prompt == desk.V2)
    project.ok("erase", erased, "--yes")
    export(project, there, "last")

    done = there.cli("replay", "b", "--live")
    assert (done.code, "erased on request" in done.err, "no transcript of 1 session" in done.out) == (
        4,
        True,
        True,
    )
    imported = there.ok("import", "b", "--target", "staging")
    assert (imported["added"], len(imported["warnings"]), erased in staged(there)) == (2, 2, False)


def test_expired_content_is_refused_with_that_reason(finished, there):
    eventually(lambda: finished.ok("prune")["snapshots"])
    export(finished, there, "last")
    assert "has expired" in there.cli("replay", "b", "--live").err


def test_a_bundle_of_the_first_format_replays_live_and_imports(there):
    shutil.copytree(Path(__file__).with_name("format-1"), there.folder / "b")
    reports = there.cli("replay", "b", "--live", "--judge", "rules", "--json").json
    assert there.ok("import", "b")["added"] == len(reports) > 0
    assert "No analyst" in there.cli("replay", "b", "--live").err


def test_an_import_lets_the_runbook_be_rehearsed_as_it_ran(project, there):
    template = f"{desk.V1} The customer is {{{{name}}}}."
    project.ok("adopt", "--instructions", project.write("old.md", template))
    for name in ("Ada", "Bo"):
        project.say(name, context={"name": name}, attributes={"tenant": name})
    project.run(old="old.md", new=project.write("mid.md", f"{template} Mid."), handover="An earlier note.")
    project.agent.requests.clear()
    project.run(old="mid.md", new=project.write("new.md", f"{template} New."), target="default")
    export(project, there, "last")

    imported = there.ok("import", "b", "--target", "staging")
    for name in ("mid.md", "new.md"):
        shutil.copy(project.folder / name, there.folder)
    steps = [{"rehearse": "100%"}, {"migrate": "100%"}]
    there.run(steps, old="mid.md", new="new.md", target="staging", sessions={"where": {"tenant": "Ada"}})

    assert (imported["added"], imported["default"]) == (2, Instructions(f"{template} Mid.").digest)
    [prompt] = {request.prompt for request in there.agent.requests}
    assert prompt in {request.prompt for request in project.agent.requests}
    assert prompt.endswith("Ada. New.\n\nAn earlier note.")
    assert there.ok("verify")["intact"]
    again = there.ok("import", "b", "--target", "staging")
    assert (again["added"], "on other instructions" in again["warnings"][0]) == (0, True)


def test_an_import_and_a_copy_keep_the_recorded_settings_and_erase_names_both(project):
    project.configure(top=f"{STAGING}\n[targets.copies]")
    project.load([{**desk.hire(number), "temperature": 0.2} for number in range(2)])
    project.ok("export", *ONE_SESSION, "--out", "b")
    project.ok("import", "b", "--target", "staging")
    project.ok("copy", "--from", "default", "--target", "copies")
    for target in ("staging", "copies"):
        project.run([{"rehearse": "100%"}], target=target)

    assert [request.body["temperature"] for request in project.agent.requests] == [0.2] * 9
    assert len(project.ok("erase", "s-001", "--yes")["copies_elsewhere"]) == 2
    assert project.ok("verify")["intact"]


def test_it_is_not_imported_into_production_or_into_a_target_in_use_by_accident(bundle, there):
    there.configure(target="production = true")
    assert "is in production" in there.cli("import", "b").err
    assert not there.store.exists()

    there.configure()
    there.load([desk.hire(8), desk.hire(9)])
    assert "Add --target" in there.cli("import", "b").err
    assert "imported alone" in there.cli("import", "b", "traces.jsonl", "--target", "default").err
    assert len(there.ok("sessions")) == 2
    assert there.ok("import", "b", "--target", "default")["added"] == 3


def test_an_import_is_whole_or_not_at_all(project, monkeypatch):
    project.configure(top=f"{STAGING}\n[targets.taken]")
    project.load(desk.fleet(3))
    project.run()
    project.ok("export", "last", "--out", "b", "--unredacted")
    project.ok("import", project.traces([{**desk.hire(7), "id": "s-002"}]), "--target", "taken")
    assert "already has a session s-002" in project.cli("import", "b", "--target", "taken").err
    assert len(project.ok("sessions", "--target", "taken")) == 1

    def interrupt(*_):
        raise RuntimeError("after the transcripts and pins were written")

    monkeypatch.setattr(AttributeTable, "set_each", interrupt)
    with pytest.raises(RuntimeError, match="were written"):
        project.cli("import", "b", "--target", "staging")
    assert staged(project) == {}
