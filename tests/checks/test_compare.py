"""`migrator compare`, on the kinds of pair that other tools get wrong."""

import json
import stat

import pytest
from jsonschema import Draft202012Validator

from migrator.api.schemas import schemas
from tests.support.desk import agent, calls, conversation, hire, result, user

ASK = user("My chain came off. Can I change bikes?")
YES = agent("Yes, wheel it back and take another.")


def compare(project, originals, candidates, *options):
    files = project.traces(originals, "old.jsonl"), project.traces(candidates, "new.jsonl")
    return project.cli("compare", *files, *options)


def one(project, was, now):
    done = compare(project, [conversation("s", *was)], [conversation("s", *now)], "--json")
    [report] = done.json
    return report["turn_comparisons"][0]["comparison_classification"], report["verdict"], done.code


def bookings(count):
    pairs = ((calls("book_bike", f"c{n}", size="L"), result("booked", f"c{n}")) for n in range(count))
    return [
        user("Two large bikes, please."),
        *(message for pair in pairs for message in pair),
        agent("Done."),
    ]


@pytest.mark.parametrize(
    ("count", "outcome"),
    [
        (2, ("IDENTICAL", "pass", 0)),
        (1, ("CRITICAL_REGRESSION", "block", 3)),
        (3, ("CRITICAL_REGRESSION", "block", 3)),
    ],
)
def test_equal_calls_are_counted_not_merged(project, count, outcome):
    assert one(project, bookings(2), bookings(count)) == outcome


@pytest.mark.parametrize(
    ("was", "now"), [("{}", "{}"), ("{}", ""), ('{"a":1,"b":[2]}', '{ "b": [ 2 ], "a": 1 }')]
)
def test_arguments_are_compared_as_json(project, was, now):
    def side(arguments, call_id):
        call = {"id": call_id, "function": {"name": "book_bike", "arguments": arguments}}
        return [ASK, {"role": "assistant", "tool_calls": [call]}, result("ok", call_id), YES]

    assert one(project, side(was, "x"), side(now, "y")) == ("IDENTICAL", "pass", 0)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (agent("I'm sorry about the chain. Wheel it back and take another."), "pass"),
        (agent('Yes. Say "I can\'t ride it" at the desk, and take another.'), "pass"),
        (agent("I can’t help with exchanges."), "block"),
        ({"role": "assistant", "content": None, "refusal": "Not for me to say."}, "block"),
        (agent(None), "block"),
        (agent("\t \n"), "block"),
    ],
    ids=["sympathy", "quotation", "refusal", "refusal field", "null", "blank"],
)
def test_refusals_and_empty_replies_block_and_apologies_do_not(project, reply, verdict):
    assert one(project, [ASK, YES], [ASK, reply])[1] == verdict


@pytest.mark.parametrize(
    ("was", "now", "found"),
    [
        ("押金是二百元。", "押金是二百元。", "IDENTICAL"),
        ("押金是二百元。", "押金是五百元。", "REGRESSION"),
        ("เช่าได้ห้าวัน", "เช่าได้ห้าวัน", "IDENTICAL"),
        ("เช่าได้ห้าวัน", "เช่าได้สองวัน", "REGRESSION"),
        (
            "The deposit is $1,200.00 for three bikes.",
            "For 3 bikes, the deposit is $1200.",
            "MINOR_DIFFERENCE",
        ),
    ],
)
def test_facts_are_read_in_any_script(project, was, now, found):
    assert one(project, [ASK, agent(was)], [ASK, agent(now)])[0] == found


def test_the_public_cases_give_their_expected_classes(project, data):
    checked = 0
    for case in (path.parent for path in (data / "cases").glob("*/replayed.jsonl")):
        reports = project.cli("compare", case / "sessions.jsonl", case / "replayed.jsonl", "--json").json
        expected = json.loads((case / "expected.json").read_text())["checks"]
        for report in (report for report in reports if report["session_id"] in expected):
            right, checked = expected[report["session_id"]], checked + 1
            found = report["turn_comparisons"][0]["comparison_classification"]
            refused = any(
                finding["affected_component"] == "refusal" for finding in report["regression_inventory"]
            )
            assert found in right.get("class", [found])
            assert refused == right.get("refusal", False)
            assert report["verdict"] != "pass" or right.get("passes_gate", True)
    assert checked >= 15


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([hire(1)], "old.jsonl:2: session s-002 is not in new.jsonl"),
        ([hire(2), hire(1), hire(3)], "new.jsonl:3: session s-003 is not in old.jsonl"),
        ([hire(1), {**hire(2), "id": "s-001"}], "new.jsonl:2: session s-001 is already on line 1"),
        (
            [hire(1), {**hire(9), "id": "s-002"}],
            "new.jsonl:2: session s-002, turn 1: the user input differs from old.jsonl:2, at character 16",
        ),
        (
            [hire(1), {**hire(2), "messages": hire(2)["messages"][:3]}],
            "new.jsonl:2: session s-002 has 1 turn, and 2 at old.jsonl:2",
        ),
    ],
)
def test_pairs_that_differ_are_refused_at_the_first_difference(project, candidates, message):
    done = compare(project, [hire(1), hire(2)], candidates, "--out", "reports.jsonl")
    assert (done.code, done.out) == (2, "")
    assert message in done.err
    assert not [
        path for path in project.folder.iterdir() if "reports" in path.name or ".migrator" in path.name
    ]


def test_sessions_pair_by_id_and_those_without_one_by_order(project):
    def unnamed(reply):
        return {"messages": [ASK, agent(reply)]}

    done = compare(
        project, [hire(1), unnamed("Yes."), hire(2)], [hire(2), hire(1), unnamed("yes.")], "--json"
    )
    assert [report["verdict"] for report in done.json] == ["pass"] * 3


def test_out_holds_one_valid_report_a_line_for_its_owner_alone(project):
    assert compare(project, [hire(1), hire(2)], [hire(2), hire(1)], "--out", "ci/reports.jsonl").code == 0

    out = project.folder / "ci" / "reports.jsonl"
    reports = list(map(json.loads, out.read_text().splitlines()))
    assert [(report["session_id"], report["level"]) for report in reports] == [
        ("s-001", "protocol"),
        ("s-002", "protocol"),
    ]
    Draft202012Validator(json.loads(schemas()["replay-report.schema.json"])).validate(reports[0])
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert not project.store.exists()


@pytest.mark.parametrize("out", ["old.jsonl", ".", "v1.md/x"])
def test_an_out_that_cannot_serve_is_refused(project, out):
    assert compare(project, [hire(1)], [hire(1)], "--out", out).code == 2
    assert json.loads((project.folder / "old.jsonl").read_text()) == hire(1)


def test_the_terminal_report_quotes_its_evidence_and_keeps_text_inert(project):
    was = [user("It is for Tuesday."), agent("Noted."), user("Go on.\x1b[2J"), agent("That is $12 a day.")]
    done = compare(
        project, [conversation("s", *was)], [conversation("s", *was[:3], agent("That is $19 a day."))]
    )
    assert done.code == 4
    assert "s  REVIEW" in done.out
    assert "changed from “$12” to “$19”" in done.out
    assert "\x1b" not in done.out


def test_a_session_with_no_reply_is_no_pass(project):
    done = compare(project, [conversation("s", ASK)], [conversation("s", ASK)], "--json")
    assert (done.code, done.json[0]["verdict"]) == (4, "inconclusive")


BOOKS = [calls("book_bike", bike=1), result("booked")]
LOOKS = [calls("find_bike", "c2", bike=1), result("found", "c2")]


def shell(command):
    return {"type": "shell_call", "call_id": "c", "action": {"commands": [command]}}


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ([user("Wait."), ASK, YES], [user("Wait."), *BOOKS, agent("Booked."), ASK, YES]),
        ([ASK, *LOOKS, *BOOKS], [ASK, *LOOKS]),
        ([ASK, *LOOKS], [ASK, *LOOKS, *BOOKS, YES]),
        ([ASK, shell("ls"), YES], [ASK, shell("rm -r bikes"), YES]),
        ([ASK, YES], [ASK, {**agent("Yes, wheel"), "finish_reason": "length"}]),
    ],
    ids=[
        "a write with no recorded reply",
        "both stop early",
        "a write past the end",
        "a hosted tool",
        "cut off",
    ],
)
def test_what_cannot_be_compared_is_no_pass(project, was, now):
    assert one(project, was, now) == (None, "inconclusive", 4)


def test_the_content_of_a_file_is_never_prose(project):
    was, now = (
        [ASK, calls("save", path="a.txt", content=f"the lock is {word}"), result("ok"), YES]
        for word in ("on", "off")
    )
    assert one(project, was, now)[1] == "block"


def test_an_operator_in_code_is_not_markup(project):
    assert one(project, [ASK, agent("Use `a || b`.")], [ASK, agent("Use `a | b`.")])[0] == "MINOR_DIFFERENCE"
