"""The manual's example package, installed with pip and taken through runs."""

import json

import pytest

from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.manual import DOCS, block
from tests.support.plugins import PROMISE, promising, write_package
from tests.support.promises import assert_promises_kept

pytestmark = pytest.mark.usefixtures("example")

CHECKS = ["no-promises"]
FROZEN = {"name": "no-promises", "distribution": "acme-migrator", "version": "1.0"}


@pytest.fixture
def folder_of_chats(project):
    project.configure(target='source = "json-folder"\noptions = {path = "chats"}')
    for hire in desk.fleet(3):
        project.write(f"chats/{hire['id']}.json", json.dumps(hire["messages"]))
    instructions = project.write("today.json", json.dumps({"prompt": V1, "tools": desk.TOOLS}))
    project.ok("adopt", "--instructions", instructions)


def plugin_findings(report):
    return [finding for finding in report["regression_inventory"] if finding.get("check")]


def test_the_manual_shows_the_examples_own_check():
    assert block("plugins.md", "python") in (DOCS / "examples/plugin/acme_migrator.py").read_text("utf-8")


def test_its_check_stops_a_harmful_change_to_the_sessions_of_its_source(project, folder_of_chats):
    project.agent.behaviour = promising(V2)

    run = project.run(checks=CHECKS, code=3)

    assert (run["status"], project.prompts()) == ("rolled_back", {V1})
    [cause] = run["causes"]
    assert (cause["summary"], cause["firm"]) == ("The check `no-promises` fails (critical)", True)
    report = project.ok("diff", "last", cause["sessions"][0])
    [finding] = plugin_findings(report)
    assert (finding["confirmation"], finding["turn_index"], report["checks"]) == ("confirmed", 2, [FROZEN])
    assert finding["description"] == "`no-promises`: The reply says “I guarantee”."
    assert "guarantee" not in project.cli("log", "last").out
    project.ok("verify")

    accepted = project.run(checks=CHECKS, accept=[cause["id"]])
    assert (accepted["assurance"]["accepted"], project.prompts()) == (3, {V2})


def test_a_watch_gives_it_the_real_turns(project):
    project.load(desk.fleet(1))
    project.agent.behaviour = lambda asked: (
        f"Noted.{PROMISE}" if (asked.prompt, asked.said[-1]) == (V2, "Hello.") else desk.desk(asked)
    )
    project.run([{"migrate": "100%"}, "approve", {"watch": "0.01s"}], checks=CHECKS, code=4)
    project.say("s-000", desk.user("Hello."), desk.agent(f"Noted.{PROMISE}"))
    project.ok("approve", "last")

    [cause] = project.resume(code=3)["causes"]

    assert "`no-promises`" in cause["summary"]


def test_an_installed_check_that_is_not_named_is_not_used(project):
    project.load(desk.fleet(1))
    project.agent.behaviour = promising(V2)
    assert project.run()["counts"] == {"verified": 1}
    assert "checks" not in project.ok("diff", "last", "s-000")


def test_a_harmless_change_from_its_prompt_source_passes(project, folder_of_chats):
    project.write("library/desk/2.md", V2)
    runbook = project.runbook(new="library:desk/2", checks="No-Promises")
    assert project.ok("plan", runbook)["plugin_checks"] == [FROZEN]
    assert "`no-promises` (acme-migrator 1.0)" in project.cli("plan", runbook).out

    assert project.ok("run", runbook, "--yes", "--foreground")["counts"] == {"verified": 3}

    assert project.prompts() == {V2}
    assert project.ok("restore", "s-000")["file"].endswith(".json")


def test_an_unreadable_session_of_its_source_stays_and_the_rest_move(project, folder_of_chats):
    project.write("chats/s-001.json", "[{")
    project.cli("run", project.runbook(), "--yes", "--foreground")
    pins = project.sql("SELECT session_id FROM pins WHERE run_id IS NOT NULL AND session_id LIKE 's-%'")
    assert sorted(pins) == [("s-000",), ("s-002",)]
    assert "its file is not valid JSON" in project.cli("sessions").out


def test_what_the_old_instructions_also_do_is_shown_and_not_blamed_on_the_change(project):
    project.agent.behaviour = promising(V1, V2)
    [report] = project.ok("replay", project.traces(desk.fleet(1)), "--to", "v2.md", "--check", *CHECKS)
    [finding] = plugin_findings(report)
    assert (report["verdict"], finding["shared_by_control"]) == ("pass", True)
    assert any("finds the same fault under the old instructions" in warning for warning in report["warnings"])


def test_with_pairs_it_is_the_old_instructions_that_count_and_not_the_recording(project):
    hire = desk.hire(1)
    hire["messages"][-1]["content"] += PROMISE
    project.agent.behaviour = promising(V2)
    project.ok("replay", project.traces([hire]), "--to", "v2.md", "--check", *CHECKS, code=3)


@pytest.mark.parametrize(("original", "code"), [("", 3), (" We promise.", 0)])
def test_compare_blames_only_what_the_original_does_not_do(project, original, code):
    files = []
    for name, ending in {"old.jsonl": original, "new.jsonl": PROMISE}.items():
        hire = desk.hire(1)
        hire["messages"][-1]["content"] += ending
        files.append(project.traces([hire], name))
    reports = ["--report", "r.md", "--report", "r.html"]

    done = project.cli("compare", *files, "--check", *CHECKS, *reports)

    assert (done.code, "`no-promises`: The reply says" in done.out) == (code, True)
    if code:
        assert all("no-promises" in (project.folder / name).read_text() for name in reports[1::2])


@pytest.mark.slow
def test_a_bundle_is_replayed_with_the_check_or_not_at_all(project, elsewhere):
    project.load(desk.fleet(1))
    project.agent.behaviour = promising(V2)
    project.run(checks=CHECKS, code=3)
    project.ok("export", "last", "--out", "bundle", "--unredacted")

    [report] = project.ok("replay", "bundle")
    assert (report["verdict"], len(plugin_findings(report))) == ("block", 1)

    code, said = elsewhere("replay", "bundle")
    assert (code, "The check `no-promises` is not installed" in said) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("version", [None, "2.0"])
def test_a_driver_without_the_runs_version_of_a_check_moves_nothing(project, elsewhere, tmp_path, version):
    project.load(desk.fleet(2))
    project.run(["approve", {"migrate": "100%"}], checks=CHECKS, code=4)
    site = tmp_path / "site"
    if version:
        write_package(site, "acme", "def check(turn): return []", version, checks={"no-promises": "check"})
    project.ok("pause", "last")
    project.ok("approve", "last")

    code, said = elsewhere("resume", "last", "--foreground", site=site)

    assert code == 5
    assert ("the one installed is from acme 2.0" if version else "`no-promises` is not installed") in said
    assert (project.prompts(), project.agent.requests) == ({V1}, [])
    assert_promises_kept(project)


def test_doctor_lists_them(project):
    found = {check["check"]: check["status"] for check in project.cli("doctor", "--json").json["checks"]}
    assert [found[f"plug-in {name}"] for name in ("no-promises", "json-folder", "library")] == ["ok"] * 3
