"""Tests that files are read as people save them, and refused past their limits."""

import gzip
import json
import subprocess
import sys
import unicodedata

import pytest

from tests.support import desk

FLEET = [desk.conversation(f"s-{number}", desk.user("Grüße\u2028梯子")) for number in range(3)]
LINES = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in FLEET)
INDENTED = json.dumps(FLEET, indent=2)
SAVED = {
    "an array": json.dumps(FLEET).encode(),
    "an indented array": INDENTED.replace("\n", "\r\n").encode("utf-16"),
    "an item a line": ("[" + ",\n".join(map(json.dumps, FLEET)) + "]").encode(),
    "indented objects": "\n".join(json.dumps(one, indent=1) for one in FLEET).encode(),
    "old line ends": LINES.replace("\n", "\r \r").encode(),
    "joined files": b"".join(f"{json.dumps(one)}\n".encode("utf-8-sig") for one in FLEET),
    "gzip": gzip.compress(LINES.encode("utf-16")),
    "UTF-32": LINES.encode("utf-32"),
    "UTF-32 with no byte-order mark": LINES.encode("utf-32-le"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_each_reads_as_the_clean_file_does(project, content):
    assert project.ok("import", project.write("saved.jsonl", content))["added"] == 3
    assert project.ok("show", "s-2")["messages"] == FLEET[2]["messages"][1:]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-be"])
def test_a_runbook_a_prompt_and_a_config_read_the_same_too(project, encoding):
    project.load([desk.hire(1, "Grüße.\nBe brief.")])
    project.write("v1.md", unicodedata.normalize("NFD", "Grüße.\nBe brief.\n"))
    clean = project.ok("plan", project.runbook())
    for name in ("runbook.yaml", "v1.md", "v2.md", "migrator.toml"):
        text = (project.folder / name).read_text("utf-8")
        project.write(name, f"\n{text}\n".replace("\n", "\r\n").encode(encoding))
    assert project.ok("plan", "runbook.yaml") == clean
    assert clean["sessions"] == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_empty_and_very_short_files_are_read_in_any_utf(project, encoding):
    project.write("migrator.toml", "".encode(encoding))
    empty = project.write("empty.md", "".encode(encoding))
    assert "the prompt is empty" in project.cli("adopt", "--instructions", empty).err
    assert "no conversations in this file" in project.cli("import", empty).err

    project.configure()  # the empty config does not name the store that the hook uses
    project.ok("adopt", "--instructions", project.write("short.md", "A".encode(encoding)))
    project.say("s")
    assert project.ok("show", "s")["instructions"]["prompt"] == "A"


@pytest.mark.parametrize(
    "command", [["import"], ["validate"], ["adopt", "--instructions"], ["sessions", "--config"]], ids=" ".join
)
def test_another_encoding_is_refused_with_its_line(project, command):
    done = project.cli(*command, project.write("saved", "\nGrüße\n".encode("cp1252")))
    assert done.code == 2
    assert "saved:2: this is not UTF-8" in done.err


def test_a_space_that_cannot_be_seen_is_pointed_to(project):
    project.write("migrator.toml", '\nstore =\u00a0"sqlite:///a.db"')
    assert "Line 2 has a no-break" in project.cli("sessions").err


def test_a_folder_is_its_json_files(project):
    project.write("export/day 1/a.jsonl.gz", gzip.compress(LINES.encode()))
    project.write("export/b.JSON", json.dumps(desk.hire(7)))
    project.write("export/._b.json", b"\0\5\x16")
    project.write("export/README.txt", "Not a trace.")
    assert project.ok("import", "export")["sessions"] == 4


def test_stdin(project):
    command = [sys.executable, "-m", "migrator", "import", "-", "--json"]
    done = subprocess.run(command, cwd=project.folder, input=SAVED["gzip"], capture_output=True)
    assert json.loads(done.stdout)["added"] == 3


def test_skip_invalid_names_each_bad_line_and_takes_the_rest(project):
    project.load([desk.hire(5)])
    bad = ['{"cut": "sho', '{"messages": [5]}', json.dumps(desk.conversation("s-005", desk.user("Other.")))]
    name = project.write("t.jsonl", "\n".join([bad[0], LINES, *bad[1:]]))
    assert "t.jsonl:1: not valid JSON" in project.cli("import", name).err

    done = project.ok("import", name, "--skip-invalid")

    assert (done["added"], done["skipped"]) == (3, 3)
    assert [warning.split(": ")[0] for warning in done["warnings"]] == [
        f"skipped t.jsonl:{n}" for n in (1, 6, 7)
    ]


REFUSED = {
    "t:3: the key `id` is given twice": b'\n\n{"id": "a", "id": "b", "messages": []}',
    "t:2: session s is already on line 1": "\n".join(
        json.dumps(desk.conversation("s", desk.user(t))) for t in "ab"
    ).encode(),
    "t:4: message 1: `role`": b'[\n {"messages": []},\n\n {"messages": [{}]}\n]',
    "t:3: not valid JSON": b'[\n {"messages": []}\n {"messages": []}\n]',
    "the limit is 100 levels": b'{"messages": [], "a": ' + b"[" * 150 + b"]" * 150 + b"}",
    "damaged or cut short": SAVED["gzip"][:-20],
    "more than 500 times its size": gzip.compress(b" " * 40_000_000),
    "zip archive": b"PK\x03\x04",
    "not its request": b'{"choices": []}',
    "capture the content": b'{"name": "GET /", "span_id": "a", "attributes": {}}',
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_read_says_why(project, cause, content):
    done = project.cli("import", project.write("t", content))
    assert (done.code, cause in done.err) == (2, True), done.err
    assert not project.store.exists()
