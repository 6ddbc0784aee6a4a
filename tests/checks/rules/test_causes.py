"""Each finding above minor has a kind and a subject, by which the gate groups it."""

from dataclasses import replace
from uuid import uuid4

import pytest

from migrator.checks.rule_input import STUB, HistoryPair
from migrator.checks.rules import equivalent, same_call
from migrator.core.findings import Severity
from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall
from tests.checks.rules.pairs import Step, agent, call, findings, pair, user

ASK = user("Send the seeds.")
DONE = agent("Done.")
SHIP = call("ship", item="seeds")
FAILED = call("ship", result={"error": "no such item"}, item="seed")


def causes(compared: HistoryPair) -> list[tuple[str, str]]:
    return [
        (str(each.kind), each.about) for each in findings(compared) if each.severity is not Severity.MINOR
    ]


def turn(was: list[Step], now: list[Step]) -> HistoryPair:
    return pair([ASK, *was], [ASK, *now])


def stubbed(tool: str, **arguments: object) -> list[Message]:
    return [call(tool, **arguments)[0], Message.of("tool", STUB, tool_call_id="c0")]


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ([FAILED, SHIP, DONE], [SHIP, DONE], []),
        ([FAILED, DONE], [SHIP, DONE], []),
        ([SHIP, DONE], [FAILED, SHIP, DONE], []),
        ([FAILED, SHIP, DONE], [FAILED, DONE], [("write_dropped", "ship")]),
        ([SHIP, DONE], [stubbed("look_up"), agent("I can't help with that.")], []),
        (
            [SHIP, DONE],
            [stubbed("ship", item="bulbs", n=2), agent("")],
            [("write_changed", "ship.item"), ("write_changed", "ship.n")],
        ),
        ([SHIP, DONE], [call("ship", item="seeds", note=None), DONE], []),
        (
            [call("look_up"), DONE],
            [agent('<tool_call>{"name": "look_up"}</tool_call>')],
            [("call_as_text", "look_up")],
        ),
    ],
)
def test_only_effective_calls_count(
    was: list[Step], now: list[Step], expected: list[tuple[str, str]]
) -> None:
    assert causes(turn(was, now)) == expected


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ('{"a": true, "b": 1}', '{"a": 1, "b": 1}', [("field_changed", "a")]),
        ('{"a": 1}', '```json\n{"a": 1}\n```', [("unparseable_reply", "")]),
        ("Done.", "<think>Let me see", [("empty_reply", "")]),
        ("Refund $200, fee $15.", "Refund $15, fee $200.", [("fact_changed", "an amount changed")]),
        ("Refund $200, fee $15.", "The fee is $200.", [("fact_changed", "an amount changed")]),
        (
            "|Kale|$3|\n|Leek|$4|\n|Pea|$5|",
            "|Kale|$4|\n|Leek|$5|\n|Pea|$3|",
            [("fact_changed", "an amount changed")],
        ),
        ("|Kale|$3|\n|Leek|$4|\n|Pea|$5|", "|Pea|$5|\n|Kale|$3|\n|Leek|$4|", []),
        ("It is booked.", "Lorem ipsum dolor sit amet.", [("unrelated_reply", "")]),
        ("It is booked.", "The weather is lovely today.", [("unrelated_reply", "")]),
        ("It is booked.", "Done, all set.", []),
    ],
)
def test_replies_give_these_causes(was: str, now: str, expected: list[tuple[str, str]]) -> None:
    assert causes(turn([agent(was)], [agent(now)])) == expected


@pytest.mark.parametrize(
    "now", ["You have two weeks.", "There is a 14-day window.", "Send it back within fourteen days."]
)
def test_a_change_of_policy_is_one_cause_in_any_words(now: str) -> None:
    compared = turn([agent("Returns run for thirty days.")], [agent(now)])
    compared = replace(compared, old=Instructions("Returns: 30 days."), new=Instructions("Returns: 14 days."))

    assert causes(compared) == [("fact_changed", "30 days became 14 days")]


def test_a_removed_tool_is_flagged_even_if_the_call_is_the_same() -> None:
    compared = replace(
        turn([SHIP, DONE], [SHIP, DONE]), old=Instructions("", [{"function": {"name": "ship"}}])
    )

    assert causes(compared) == [("tool_not_offered", "ship")]
    assert causes(replace(compared, only=frozenset({2}))) == []


def test_ids_match_only_if_the_model_made_both_up() -> None:
    was, now = (ToolCall("", "ship", f'{{"request": "{uuid4()}"}}') for _ in range(2))

    assert same_call(was, now, lambda: "")
    assert not same_call(was, now, lambda: was.arguments)


def test_json_is_equivalent_in_any_order_but_not_in_a_fence() -> None:
    assert equivalent('{"a": 1, "b": 2}', '{"b":2,"a":1}')
    assert not equivalent('{"a": 1}', '```json\n{"a": 1}\n```')
