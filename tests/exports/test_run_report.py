"""A run's report opens with what a manager needs, and says the same in Markdown and in HTML."""

import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from migrator.exports.html import render as render_html
from migrator.exports.markdown import render as render_markdown
from migrator.exports.report_data import CauseRow, ReportData
from tests.rollout.test_canary import LONG, NO_REPLAY, REST, failing, go_on, healthy, start, talk
from tests.support import desk
from tests.support.desk import V1, V2, V3, agent, calls, result, user
from tests.support.planted import HOSTILE, SAID, SECRETS, assert_no_secret
from tests.support.project import eventually

OPENING = [
    "What changed",
    "Verdict",
    "Causes and decisions",
    "Customers served",
    "Live traffic",
    "What a rollback could not undo",
]
MARKUP = "</svg></p><script>x</script><img src=x> | [a](http://b.example) @all"


class Page(HTMLParser):
    """What a reader sees of some HTML: its elements, and the words under each heading."""

    def __init__(self, source):
        super().__init__()
        self.tags = []
        self.sections = {"": ""}
        self._title = ""
        self.feed(source.rpartition("</head>")[2])
        self.sections = {title: " ".join(text.split()) for title, text in self.sections.items()}

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag not in ("del", "ins"):
            self.sections[self._title] += " "

    def handle_data(self, data):
        if self.tags[-1:] == ["h2"] and data.strip():
            self._title = data
            self.sections[data] = ""
        else:
            self.sections[self._title] += data


def as_html(source):
    return MarkdownIt("commonmark").enable("table").render(source)


def figures(text):
    return set(re.findall(r"\d[\d,.:]*\d|\d", text))


def report(project, *options):
    """Returns the last run's sections, once it has made sure that both formats agree on them and are inert."""
    project.ok("report", "last", "--out", "r.md", "--out", "r.html", *options)
    markdown = Page(as_html((project.folder / "r.md").read_text()))
    page = Page((project.folder / "r.html").read_text())

    assert list(markdown.sections) == list(page.sections)
    assert list(page.sections)[1:7] == OPENING
    assert not {"script", "img", "a"} & {*markdown.tags, *page.tags}
    for title in page.sections.keys() - {"Checks, the worst first", "Live traffic"}:
        assert figures(markdown.sections[title]) == figures(page.sections[title]), title
    assert figures(markdown.sections["Live traffic"]) <= figures(page.sections["Live traffic"])
    for title in OPENING[1:3] + OPENING[5:]:
        assert markdown.sections[title].replace(":", "") == page.sections[title].replace(":", "")
    return page.sections


def book(project, session_id, **arguments):
    project.say(
        session_id, user("Book it."), calls("book_bike", **arguments), result("booked"), agent("Done.")
    )


def test_the_change_is_a_diff_of_each_part_from_each_of_the_old_instructions(project):
    project.load([desk.hire(0), desk.hire(1), desk.hire(2, V3)])
    described = desk.tool("book_bike")
    described["function"]["description"] = "Books a bike."
    new = {"prompt": V2, "tools": [described, desk.tool("refund")], "model": {"temperature": 0.2}}
    old = ["v1.md", "v3.md", "refusing.md"]
    project.run([{"migrate": "100%"}], old=old, new=project.write("new.json", json.dumps(new)), **NO_REPLAY)

    changed = report(project)["What changed"]

    for expected in (
        "From v1.md or v3.md or refusing.md To new.json",
        f"From v1 Prompt - {V1} + {V2}",
        f"From v3 Prompt - {V3} + {V2}",
        'Tool book_bike + description: "Books a bike."',
        "Tool find_bike, removed - annotations.readOnlyHint: true",
        "Tool refund, added",
        "Model settings + temperature: 0.2",
        "From refusing This diff is of the files alone",
    ):
        assert expected in changed
    assert "sha256" not in changed


def test_each_agent_has_its_own_diff(project):
    team = {
        "prompt": V1,
        "agents": {"billing": {"prompt": "Bill monthly."}, "repairs": {"prompt": "Fix it."}},
    }
    project.ok("adopt", "--instructions", project.write("old.json", json.dumps(team)))
    project.say("s-000")
    new = project.write("new.json", json.dumps({"agents": {"billing": {"prompt": "Bill weekly."}}}))
    project.run(old="old.json", new=new, **NO_REPLAY)

    changed = report(project)["What changed"]

    assert "Prompt of agent billing - Bill monthly. + Bill weekly." in changed
    assert "does not edit the main agent or agent repairs" in changed


def test_a_session_that_is_only_pinned_is_not_served(project):
    project.load(desk.fleet(3))
    project.say("s-002")
    project.run()
    for session_id in ("s-000", "s-000", "new"):
        project.say(session_id)

    sections = report(project)

    assert (
        "Sessions switched 4 Only pinned 2 Sessions served 2 Turns served 3" in sections["Customers served"]
    )
    assert sections["Verdict"].startswith("Completed. Sessions: 3 of 3 moved.")
    assert "has not been rolled back" in sections["What a rollback could not undo"]


def test_calls_that_outlast_a_rollback_are_listed_and_never_said_to_be_none_once_expired(project):
    project.load(desk.fleet(2))
    project.run(keep="0.01s")
    book(project, "s-000", bike=7)
    book(project, "s-001", bike=8)
    project.ok("rollback", "last", "--reason", "Too dear.")

    sections = report(project)
    assert "Too dear." in sections["Verdict"]
    assert "Still on this run's instructions: 0 sessions" in sections["Customers served"]
    assert "2 to book_bike. Session Turn Call s-000 3 book_bike(bike=7)" in sections[OPENING[-1]]

    project.ok("export", "last", "--session", "s-000", "--out", "bundle")
    alone = (project.folder / "bundle" / "report.md").read_text()
    assert ("bike=7" in alone, "s-001" in alone, "**Turns served:** 1\n" in alone) == (True, False, True)

    eventually(lambda: project.ok("prune")["reports"])
    sections = report(project)
    assert "Expired for 2 checks" in sections["Verdict"]
    assert "Calls may be missing for 2 sessions" in sections[OPENING[-1]]
    assert "None" not in sections[OPENING[-1]]


def test_a_cause_has_who_decided_it_and_why(project):
    project.load(desk.fleet(12))
    [cause, *_] = project.run([{"rehearse": "100%"}], new="refusing.md", code=4)["causes"]
    sections = report(project)
    assert "undecided" in sections["Causes and decisions"]
    assert sections["Verdict"].startswith("A rehearsal, waiting. Its checks flagged the change.")
    assert "Safety Not safe: " in sections["Verdict"]
    assert "serves nobody" in sections["Customers served"]
    assert "book_bike is no longer called" in sections["Causes and decisions"]
    assert "`" not in sections["Causes and decisions"] + sections["Timeline"]

    reason = f"Agreed with {SECRETS['email']} {MARKUP}"
    project.ok("review", "last", "--cause", cause["id"], "--accept", "--reason", reason)

    [decided_by] = [one["decided_by"] for one in project.status()["causes"] if one["decision"]]
    assert (
        f"accepted by {decided_by} Agreed with [EMAIL-1] {MARKUP}" in report(project)["Causes and decisions"]
    )


@pytest.mark.parametrize("name", [MARKUP, "a` <img src=x> `b", "a\\|<img src=x>", "a``b"])
def test_a_name_in_a_cause_stays_text(name):
    cause = CauseRow("c-1", f"`{name}` is no longer called.", "firm", "1", "undecided")
    data = ReportData("Title", {"Said": "`as typed`"}, [], [], redacted=False, causes=[cause])

    for source in (render_html(data), as_html(render_markdown(data))):
        page = Page(source)
        assert not {"script", "img", "a"} & set(page.tags)
        assert name.replace("`", "") in page.sections["Causes"].replace("`", "")
        assert "`as typed`" in page.sections[""]


@pytest.mark.parametrize(
    ("command", "headline"),
    [
        ("status", "Waiting. There is no final verdict yet. Sessions: 1 of 4 moved."),
        ("stop", "Stopped. The run did not finish"),
        ("approve", "Completed. No replay reached a verdict."),
    ],
)
def test_a_run_that_checked_nothing_does_not_read_as_a_pass(project, command, headline):
    start(project, {"migrate": "100%"}, size=4)
    project.cli(command, "last")
    if command == "approve":
        project.resume()

    sections = report(project)

    assert sections["Verdict"].startswith(headline)
    assert "moved with no verdict" in sections["Verdict"]
    assert "Replays rule out Nothing" in sections["Verdict"]
    assert "No check has reached a verdict" in sections["Causes and decisions"]
    assert "headline pass" not in (project.folder / "r.html").read_text()


def test_the_canary_is_drawn_against_its_control(project):
    start(project, LONG, *REST)
    talk(project, new=failing)
    go_on(project, 3)

    sections = report(project)

    assert sections["Verdict"].startswith("Blocked and rolled back. Live traffic showed harm.")
    assert "Of the turns served, 10 failed" in sections["Customers served"]
    chart = re.search("<svg.*?</svg>", (project.folder / "r.html").read_text())[0]
    heights = {
        side: set(re.findall('cy="(.*?)"', dots))
        for side, dots in re.findall('<g class="(.*?)"(.*?)</g>', chart)
    }
    assert heights == {"changed": {"10.0"}, "control": {"128.0"}}
    markdown = (project.folder / "r.md").read_text()
    assert re.search(r"`[·█]{10}` On the change, on a scale up to 100%\n- `[·▁]{10}` Unmoved", markdown)
    assert re.search(
        r"\| On the change \|( (100%|no turn) \|){10}\n\| Unmoved \|( (0%|no turn) \|){10}", markdown
    )


def test_secrets_and_markup_in_the_instructions_and_the_calls_are_redacted_and_stay_text(project):
    project.configure(top="redact = ['MEMBER-\\d+']")
    project.load(desk.fleet(1))
    tool = desk.tool("book_bike")
    tool["function"]["description"] = SAID
    prompt = f"{V2}\n```\n````\n## Verdict\n{MARKUP}\n{HOSTILE.replace(chr(0), '')}\n{SAID}"
    new = {"prompt": prompt, "tools": [tool], "model": {"extra_body": {"password": "plain words"}}}
    project.run(new=project.write("new.json", json.dumps(new)), handover=SAID, reason=SAID, **NO_REPLAY)
    book(project, "s-000", note=SAID, markup=MARKUP, password="plain words")
    project.ok("rollback", "last", "--reason", SAID)

    sections = report(project)

    written = (project.folder / "r.md").read_text() + (project.folder / "r.html").read_text()
    assert_no_secret(written)
    assert "plain words" not in written
    assert "\x1b" not in written
    assert MARKUP in sections["What changed"]
    assert SECRETS["key"] in report(project, "--unredacted")["What changed"]


def test_a_change_that_redaction_hides_is_still_reported(project):
    old = f"Write to {SECRETS['email']}"
    project.load(desk.fleet(1, old))
    project.run(
        old=project.write("a.md", old), new=project.write("b.md", old.replace("osei", "Osei")), **NO_REPLAY
    )

    assert "Prompt: changed, but only in what is redacted" in report(project)["What changed"]


def test_a_signals_name_is_redacted_in_its_chart(project):
    name = "vip_77341"

    def unhappy(turn):
        healthy(turn)
        turn.signal(name, turn.instructions.prompt == V2)

    project.configure(top="redact = ['vip_\\d+']")
    project.load(desk.fleet(2))
    talk(project, ["earlier"], old=unhappy)
    start(project, LONG, *REST, signals={name: {}})
    talk(project, new=unhappy, old=unhappy)
    go_on(project, 3)

    assert "[PRIVATE-1], share of turns" in report(project)["Live traffic"]
    assert "77341" not in (project.folder / "r.html").read_text() + (project.folder / "r.md").read_text()


@pytest.mark.parametrize(("reason", "why"), [("Too curt", "Too curt"), ("", "No reason was given.")])
def test_who_rolled_a_run_back_is_said_without_repeating_the_status(project, reason, why):
    project.load(desk.fleet(2))
    project.run()
    project.ok("rollback", "last", "--reason", reason)
    report = project.cli("report", "last").out
    assert f"**Decided by:** ops1\n- **Why:** {why}\n" in report
    assert "**Status:** rolled back by ops1" in report
    assert "ROLLED BACK by ops1" in project.cli("status", "last").out


def test_a_rollback_does_not_hide_the_moves_that_had_no_verdict(project):
    project.load(desk.fleet(3))
    project.ok("erase", "s-002", "--yes")  # which leaves it nothing to replay
    project.run()
    unchecked = "**Not checked:** 1 session moved with no verdict"
    assert unchecked in project.cli("report", "last").out
    project.ok("rollback", "last")
    assert unchecked in project.cli("report", "last").out
