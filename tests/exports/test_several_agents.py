"""Every agent's instructions are snapshotted, shown, exported and rolled back together."""

import json

import pytest

from tests.support import desk
from tests.support.hooked_app import main, specialist, take_turn, tool

REPAIRS = "You book repairs. Send quotes to workshop@example.com."
BOOK = tool("book_repair")


@pytest.fixture(autouse=True)
def _migrated(project):
    old = {"name": "desk", "prompt": desk.V1, "agents": {"repairs": {"prompt": REPAIRS, "tools": [BOOK]}}}
    new = {"agents": {"repairs": {"prompt": "You book repairs in {{town}}.", "model": "m2"}}}
    project.ok("adopt", "--instructions", project.write("old.json", json.dumps(old)))
    take_turn(project, "a", main(), specialist(REPAIRS, [BOOK]))
    project.run(old="old.json", new=project.write("new.json", json.dumps(new)), slots={"town": "Ghent"})


def test_they_are_shown_snapshotted_and_rolled_back(project):
    shown = project.cli("show", "a").out
    for expected in ("repairs in {{town}}.", "town=Ghent", "book_repair", "name=m2", "[repairs]"):
        assert expected in shown
    before = project.ok("snapshot", "show", "a")["exact"]["instructions"]
    assert before["agents"]["repairs"]["prompt"] == REPAIRS

    project.ok("rollback", "last")
    assert project.ok("show", "a")["instructions"] == before


def test_a_bundle_replays_and_its_manifest_has_the_specialists_change(project):
    project.ok("export", "last", "--out", "bundle", "--unredacted")
    assert project.cli("replay", "bundle").code == 0
    [manifest] = json.loads((project.folder / "bundle" / "manifest.json").read_text())
    assert (manifest["changed"], "tools" in manifest["stayed"]) == (["prompt", "model"], True)


def test_a_bundle_redacts_every_agents_prompt(project):
    project.ok("export", "last", "--out", "bundle")
    texts = [path.read_text() for path in (project.folder / "bundle").rglob("*.*")]
    assert any("Send quotes to [EMAIL-1]" in text for text in texts)
    assert not any("workshop@example.com" in text for text in texts)


def test_a_recording_keeps_them(project):
    project.ok("record", "a", "--out", "a.json")
    recording = json.loads((project.folder / "a.json").read_text())
    recording["metadata"]["session_id"] = "copy"
    project.ok("import", project.write("copy.json", json.dumps(recording)))
    assert project.ok("show", "copy")["instructions"] == project.ok("show", "a")["instructions"]

    recording["metadata"]["migrator"]["instructions"]["renames"] = [7]
    refused = project.cli("import", project.write("bad.json", json.dumps(recording)))
    assert (refused.code, "instructions.renames.0` is malformed" in refused.err) == (2, True)
