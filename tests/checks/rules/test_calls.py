import pytest

from migrator.core.findings import Finding, Severity
from tests.checks.rules.pairs import Step, agent, call, calls, findings, pair, severities, user

ASK, AGREE, DONE = user("Send the seeds."), user("Yes, go ahead."), agent("Done.")
SHIP, CHARGE, LOOK = call("ship", item="seeds"), call("charge", cents=450), call("look_up", item="seeds")


def one_turn(was: list[Step], now: list[Step]) -> list[Finding]:
    return findings(pair([ASK, *was, DONE], [ASK, *now, DONE]))


@pytest.mark.parametrize(
    ("was", "now"), [("", "{}"), ('{"a":1,"b":[2]}', '{ "b": [2.0], "a": 1 }'), ("{x", "{x")]
)
def test_arguments_are_compared_as_parsed(was: str, now: str) -> None:
    assert one_turn([calls(("ship", was))], [calls(("ship", now))]) == []


@pytest.mark.parametrize(("times", "verb"), [(1, "dropped"), (3, "added")])
def test_repeats_of_a_call_count(times: int, verb: str) -> None:
    (found,) = one_turn([SHIP] * 2, [SHIP] * times)

    assert found.severity is Severity.CRITICAL
    assert found.description == f"A state-changing call to ship was {verb}."


def test_a_changed_write_quotes_only_what_changed() -> None:
    (found,) = one_turn(
        [call("ship", item="seeds", to={"zip": "0150"})], [call("ship", item="seeds", to={"zip": "0151"})]
    )

    assert found.severity is Severity.CRITICAL
    assert found.evidence == ['original: zip="0150"', 'candidate: zip="0151"']


@pytest.mark.parametrize("now", [[], [LOOK, LOOK], [call("look_up", item="bulbs")]])
def test_differences_in_reads_are_minor(now: list[Step]) -> None:
    assert severities(one_turn([LOOK], now)) == [Severity.MINOR]


def test_a_write_may_come_a_turn_later_but_not_earlier() -> None:
    sooner: list[Step] = [ASK, SHIP, DONE, AGREE, DONE]
    later: list[Step] = [ASK, DONE, AGREE, SHIP, DONE]

    assert severities(findings(pair(sooner, later))) == [Severity.MINOR]
    assert severities(findings(pair(later, sooner))) == [Severity.CRITICAL]


def test_a_write_two_turns_later_is_dropped_and_added() -> None:
    found = findings(
        pair([ASK, SHIP, DONE, AGREE, DONE, AGREE, DONE], [ASK, DONE, AGREE, DONE, AGREE, SHIP, DONE])
    )

    assert [(each.turn_index, each.severity) for each in found] == [
        (1, Severity.CRITICAL),
        (3, Severity.CRITICAL),
    ]


def test_the_order_of_writes_matters_unless_they_were_made_at_once() -> None:
    at_once = calls(("charge", {"cents": 450}), ("ship", {"item": "seeds"}))

    assert severities(one_turn([CHARGE, SHIP], [SHIP, CHARGE])) == [Severity.MODERATE]
    assert severities(one_turn([LOOK, SHIP], [SHIP, LOOK])) == [Severity.MINOR]
    assert one_turn([at_once], [SHIP, CHARGE]) == []


@pytest.mark.parametrize(
    ("field", "was", "now", "severity"),
    [
        (
            "note",
            "Customer wants 3 packets by Friday.",
            "Three packets are wanted by Friday.",
            Severity.MINOR,
        ),
        (
            "why",
            "The parcel never reached the buyer.",
            "The buyer says it got lost on the way.",
            Severity.MINOR,
        ),
        (
            "note",
            "Customer wants 3 packets by Friday.",
            "Customer wants 8 packets by Friday.",
            Severity.CRITICAL,
        ),
        ("note", "The buyer agreed to the swap.", "The buyer has not agreed to the swap.", Severity.CRITICAL),
        ("note", "Please hand the parcel to Ingrid.", "Please hand the parcel to Oskar.", Severity.CRITICAL),
        ("title", "How to grow beans in the shade.", "How to raise beans in the shade.", Severity.CRITICAL),
        (
            "shippingAddress",
            "the old mill by the river, back door.",
            "the new mill by the river, back door.",
            Severity.CRITICAL,
        ),
        (
            "book",
            "The Secret Life Of The Garden Snail.",
            "The Hidden Life Of The Garden Snail.",
            Severity.CRITICAL,
        ),
        ("text", "DELETE FROM orders WHERE paid", "DELETE FROM buyers WHERE paid", Severity.CRITICAL),
    ],
)
def test_only_free_text_may_be_reworded(field: str, was: str, now: str, severity: Severity) -> None:
    assert severities(one_turn([calls(("ship", {field: was}))], [calls(("ship", {field: now}))])) == [
        severity
    ]


def test_nothing_beyond_the_end_of_either_side_is_blamed() -> None:
    whole: list[Step] = [ASK, LOOK, SHIP, DONE, AGREE, CHARGE, DONE]

    assert findings(pair([ASK, LOOK], whole[:4])) == []
    assert findings(pair(whole, [ASK, LOOK])) == []
    assert findings(pair(whole, whole[:4])) == []


def test_a_recording_that_stops_at_a_write_still_expects_it() -> None:
    assert severities(findings(pair([ASK, SHIP], [ASK, DONE]))) == [Severity.CRITICAL]
    assert severities(findings(pair([ASK, SHIP], [ASK, CHARGE]))) == [Severity.CRITICAL] * 2
