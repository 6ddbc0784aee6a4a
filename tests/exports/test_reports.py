"""Tests the Markdown, HTML and JUnit reports."""

import html
import json
import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support import desk
from tests.support.planted import HOSTILE, SECRETS, assert_no_secret
from tests.support.services import program

NAMES = ("r.md", "r.xml", "r.html")
PROBE = """<script>
document.title += '|' + document.querySelectorAll('script, img').length + '|' + document.body.innerText
</script>"""


def junit(project):
    suite = ElementTree.parse(project.folder / "r.xml").find("testsuite")
    return [int(suite.get(count)) for count in ("tests", "failures", "errors", "skipped")]


@pytest.mark.parametrize("of", ["run", "replay"])
def test_each_format_is_redacted_unless_asked_and_keeps_text_inert(finished, of):
    command = ["report", "last"] if of == "run" else ["replay", "traces.jsonl", "--to", "v2.md"]
    files = [word for name in NAMES for word in ("--out" if of == "run" else "--report", name)]
    finished.cli(*command, *files)
    markdown, xml, page = ((finished.folder / name).read_text() for name in NAMES)

    assert_no_secret(markdown + xml + page)
    assert junit(finished) == ([8, 2, 0, 0] if of == "run" else [4, 1, 0, 0])
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<img|[\x00\x1b]", page + xml)
    assert not re.search(r"(?<!\\)(<|\[|@)|[\x00\x1b]", markdown)
    assert ("Agreed with" in markdown) == (of == "run")

    finished.cli(*command, *files, "--unredacted")
    assert SECRETS["key"] in (finished.folder / "r.html").read_text()


def test_junit_parses_with_control_characters_and_passes_nothing_that_did_not_run(project):
    odd = desk.conversation("s\x01\ufffe", desk.user("Price?"), desk.agent("It is $12. \x00\x08\x0b\uffff"))
    changed = {**odd, "messages": [*odd["messages"][:2], desk.agent(f"It is $13. \x02 {HOSTILE}")]}
    empty = desk.conversation("empty", desk.user("Hello."), desk.agent(""))
    project.cli(
        "compare",
        project.traces([odd, empty]),
        project.traces([changed, empty], "b.jsonl"),
        "--report",
        "r.xml",
    )
    assert junit(project) == [2, 1, 1, 0]

    project.load(desk.fleet(2))
    project.run(replay={"sample": "0%"})
    project.cli("report", "last", "--out", "r.xml")
    assert junit(project) == [1, 0, 0, 1]
    project.ok("rollback", "last")
    project.cli("report", "last", "--out", "r.xml")
    assert junit(project) == [2, 1, 0, 1]


def test_a_greedy_pattern_breaks_no_report(finished):
    finished.configure(top="redact = ['[A-Za-z0-9]+']")
    assert finished.cli("report", "last", *(word for name in NAMES for word in ("--out", name))).code == 0
    assert junit(finished) == [8, 2, 0, 0]


def test_an_unknown_suffix_is_refused_before_any_call_is_paid_for(private):
    assert private.cli("replay", "traces.jsonl", "--to", "v2.md", "--report", "r.pdf").code == 2
    assert not private.agent.requests


@pytest.mark.integration
def test_a_browser_shows_markup_in_a_conversation_as_text(finished, tmp_path):
    finished.cli("report", "last", "--out", "r.html")
    page = finished.folder / "r.html"
    # Without its policy, so that the escaping alone has to work; and with a script of ours that says what is shown.
    page.write_text(page.read_text().replace("Content-Security-Policy", "none") + PROBE)
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    options = ["--headless", "--no-first-run", *(f"--disable-{what}" for what in quiet)]
    options += [f"--user-data-dir={tmp_path / 'browser'}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [
        program("chromium"),
        *options,
        *["--no-sandbox"] * (os.geteuid() == 0),
        "--dump-dom",
        page.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True).stdout

    title, elements, shown = html.unescape(re.search(r"<title>(.*?)</title>", dom, re.DOTALL)[1]).split(
        "|", 2
    )
    assert (title, elements) == ("Run r-0001: change", "1")
    assert HOSTILE.partition(" ]]>")[0] in shown
    assert all(heading in shown for heading in ("Timeline", "Regression scores", "What changed"))


def test_logs_are_json_and_contain_no_secret(private, monkeypatch):
    monkeypatch.setenv("MIGRATOR_LOG", "1")
    err = private.spawn("run", private.runbook(), "--yes", "--foreground").communicate()[1]
    lines = [line for line in err.splitlines() if line.startswith("{")]

    assert_no_secret("".join(lines))
    checked = [record for record in map(json.loads, lines) if record["message"] == "checked"]
    assert sorted(record["verdict"] for record in checked) == ["pass"] * 3 + ["review"]
    assert {"time", "level", "from", "to", "score", "session"} <= checked[0].keys()
