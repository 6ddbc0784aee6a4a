"""Change one thing, and the manifest and the report show that one thing."""

import copy
import json

import pytest

from tests.support import desk

APP = {
    "commit": "a1",
    "permissions": ["hire"],
    "documents": [{"id": "prices", "text": "Bikes cost $12."}],
    "locale": "en",
}
TRACE = {**desk.hire(1), "model": "m-1", "provenance": APP}
CHANGES = [
    ("prompt", lambda trace: trace["messages"][0].update(content=desk.V2)),
    ("model", lambda trace: trace.update(model="m-2")),
    ("tools", lambda trace: trace["tools"][1]["function"]["parameters"].update(required=["bike"])),
    ("permissions", lambda trace: trace["provenance"].update(permissions=["hire", "refund"])),
    ("permissions", lambda trace: trace["tools"][0].pop("annotations")),
    ("documents", lambda trace: trace["provenance"]["documents"][0].update(text="Bikes cost $13.")),
    ("commit", lambda trace: trace["provenance"].update(commit="b2")),
]


@pytest.mark.parametrize(("fact", "change"), CHANGES)
def test_one_difference_between_two_recordings(project, fact, change):
    change(candidate := copy.deepcopy(TRACE))
    files = project.traces([TRACE], "a.jsonl"), project.traces([candidate], "b.jsonl")
    manifest = project.ok("compare", *files, "--report", "r.md")[0]["manifest"]

    assert manifest["changed"] == [fact]
    assert {name for name, _ in CHANGES} - {fact} <= set(manifest["stayed"])
    assert "clock" in manifest["unknown"]
    assert "$1" not in str(manifest)
    assert f"**Changed:** {fact}\n" in (project.folder / "r.md").read_text()
    assert ["Changed", fact] in [line.split() for line in project.cli("compare", *files).out.splitlines()]


@pytest.mark.parametrize(
    ("new", "said", "changed"),
    [
        (f"prompt: {desk.V2}", {}, ["prompt"]),
        ("model: m-2", {}, ["model"]),
        ("model: {seed: 1}", {"from": {"commit": "a1"}, "to": {"commit": "b2"}}, ["seed", "commit"]),
    ],
)
def test_what_a_run_changes(project, new, said, changed):
    project.load(desk.fleet(1))
    with project.hook() as pins, pins.turn("s-000", context={"provenance": APP}) as turn:
        turn.record([desk.user("Hello."), desk.agent("Noted.")])
    project.run(new=project.write("new.yaml", new), provenance=said)

    report = project.ok("diff", "last", "s-000")
    assert (report["manifest"]["changed"], report["manifest"]["after"]["returned_model"]) == (changed, "test")
    assert {"documents", "locale", "provider"} <= set(report["manifest"]["stayed"])
    assert (report["new_outcomes"]["state_changing_calls"], report["new_outcomes"]["tokens"]) == (1, 440)
    assert f"**Changed:** {', '.join(changed)}\n" in project.cli("report", "last").out


@pytest.mark.parametrize(
    ("said", "assumed"), [({}, ["provider", "api_version"]), ({"provider": "openai"}, ["api_version"])]
)
def test_what_only_the_config_says_is_not_reported_as_seen(project, said, assumed):
    project.load(desk.fleet(1))
    project.run(provenance={"from": said})

    assert project.ok("diff", "last", "s-000")["manifest"]["assumed"] == assumed
    lines = project.cli("report", "last").out.splitlines()
    [stayed] = [line for line in lines if "**Stayed:**" in line]
    assert ("provider" in stayed, "api version" in stayed) == (bool(said), False)
    assert any("api version: taken from the config, and not seen" in line for line in lines)


def test_a_runs_manifest_has_what_the_app_said_of_itself(project):
    project.load(desk.fleet(1))
    project.say("s-000", context={"provenance": {"commit": "9f2c1e", "flags": ["a"], "locale": "de"}})
    project.run()
    project.say("s-000", context={"provenance": {"commit": "41d07b", "flags": ["a"]}})

    project.ok("export", "last", "--out", "b")

    [manifest] = json.loads((project.folder / "b" / "manifest.json").read_text())
    assert manifest["changed"] == ["prompt", "commit"]
    assert ("flags" in manifest["stayed"], "locale" in manifest["unknown"]) == (True, True)
