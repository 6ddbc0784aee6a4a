"""Tests how summaries are scored: lines that describe their turns earn credit, and filler does not."""

import json

import pytest

from tests.support import desk
from tests.support.desk import agent, conversation, user

TALK = [
    ("Do you have a tandem for Saturday morning?", "Yes, a blue tandem is free from nine."),
    ("How much would that be with two helmets?", "It is $40 for the day, and helmets are included."),
    ("Can I return it at the harbour branch?", "The harbour branch takes returns until six."),
    ("Yes.", "Done."),
]
LINES = [
    "The user wants a tandem on Saturday; the agent confirms availability.",
    "Price enquiry: $40, including helmets.",
    "The user checks that returning it at the harbour is possible.",
    "The user agrees.",
]
NUMBERED = [f"Turn {number}: {line}" for number, line in enumerate(LINES, 1)]


def take(project, serve, talk, **changes):
    project.configure(analyst=serve(lambda asked: desk.summary(asked, **changes)))
    project.load([conversation("s", *[m for said, reply in talk for m in (user(said), agent(reply))])])
    return project.cli("snapshot", "take", "s", "--json").json


def detail(snapshot, name):
    return next(check["detail"] for check in snapshot["validation"]["checks"] if check["name"] == name)


@pytest.mark.parametrize(
    ("lines", "covered"),
    [
        (NUMBERED, 4),
        (LINES, 4),
        (NUMBERED[::-1], 4),
        ([NUMBERED[0], NUMBERED[2]], 2),
        ([NUMBERED[0]] * 4, 1),
        ([f"Turn 9: {line}" for line in LINES], 0),
        ([LINES[1], LINES[2], LINES[0]], 2.25),
        (["x"] * 50, 0),
        (["xxx xx", "...", "1234", "-"], 0),
        ([f"Turn {number} happened." for number in range(1, 5)], 3),
        (["Lorem ipsum dolor sit amet."] * 3, 0.75),
    ],
)
def test_a_line_counts_for_the_turn_that_it_describes(project, serve, lines, covered):
    snapshot = take(project, serve, TALK, conversation_context=lines)
    assert detail(snapshot, "turns covered") == f"{covered} of 4"


def test_a_line_keeps_its_turns_number_where_others_are_missing(project, serve):
    take(project, serve, TALK, conversation_context=[f"3. {LINES[2]}"])
    assert project.ok("snapshot", "show", "s")["summary"]["conversation_context"] == [NUMBERED[2]]
    assert "3. The user checks" in project.cli("snapshot", "show", "s").out


def test_one_vague_line_does_not_cover_many_turns(project, serve):
    talk = [(f"Is bike {number} free?", "It is out on hire until noon.") for number in range(100, 150)]
    lines = ["A remark on bike hire."] * 50
    assert detail(take(project, serve, talk, conversation_context=lines), "turns covered") == "1 of 50"


def test_filler_earns_nothing_as_an_intent_or_a_constraint_and_halts(project, serve):
    talk = [*TALK, ("Never charge my card before noon.", "Understood.")]
    filler = {"conversation_context": ["x"] * 50, "user_intent": "x", "active_constraints": ["x"]}
    validation = take(project, serve, talk, **filler)["validation"]
    assert (validation["score"], validation["outcome"]) == (0.25, "halt")


def test_a_summary_in_another_language_scores_lower_and_still_moves(project, serve):
    talk = [("Haben Sie am Samstag ein Fahrrad frei?", "Ja, ein blaues steht ab neun Uhr bereit.")]
    line = "The user wants to hire a bike at the weekend."
    validation = take(project, serve, talk, conversation_context=[line], user_intent=line)["validation"]
    assert (validation["score"], validation["outcome"]) == (0.85, "proceed")


def test_a_summary_in_a_script_with_no_spaces_is_read(project, serve):
    talk = [("土曜日に自転車を予約したいです。", "青い自転車が空いています。")]
    line = "利用者は土曜日の自転車予約を希望。"
    snapshot = take(project, serve, talk, conversation_context=[line], user_intent=line)
    assert snapshot["validation"]["score"] == 1


@pytest.mark.parametrize("with_analyst", [False, True])
def test_a_blank_session_scores_low_and_still_moves(project, serve, with_analyst):
    project.configure(analyst=serve(desk.summary) if with_analyst else None)
    project.load([conversation("s", user(" "), agent(""))])
    snapshot = project.ok("snapshot", "take", "s")
    assert (snapshot["summary"]["completeness_score"], snapshot["validation"]["extracted"]) == (0.4, True)


def test_screens_say_extracted_in_place_of_a_score(project):
    project.load(desk.fleet(1))
    project.run()
    for command in (["snapshot", "show", "s-000"], ["snapshot", "validate", "s-000"], ["log", "last"]):
        shown = project.cli(*command).out
        assert ", extracted" in shown
        assert "completeness" not in shown


def test_a_turn_that_the_hook_began_and_the_copy_lacks_is_named(project):
    project.ok("adopt", "--instructions", "v1.md")
    project.say("s")
    assert project.ok("snapshot", "take", "s")["validation"]["warnings"] == []
    with project.hook() as pins, pins.turn("s"):
        pass
    warnings = project.ok("snapshot", "take", "s")["validation"]["warnings"]
    assert warnings == ["the hook began 2 turns, and the exact copy has 1"]


def test_a_snapshot_from_before_lines_were_read_validates_as_it_did(project, serve):
    snapshot = take(project, serve, TALK)
    validation = {
        key: value for key, value in snapshot["validation"].items() if key not in ("scoring", "extracted")
    }
    summary = snapshot["summary"] | {"conversation_context": ["They talk."] * 4}
    project.sql("UPDATE snapshots SET validation = ?", json.dumps(validation))
    project.sql("UPDATE snapshot_contents SET summary = ?", json.dumps(summary))
    assert project.ok("snapshot", "validate", "s")["score"] == 1
