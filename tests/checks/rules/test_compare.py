"""What must be true of the rules for any input."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrator.checks.rules import apply_rules, describe_trend, equivalent
from migrator.core.findings import Severity
from tests.checks.rules.pairs import Step, agent, call, calls, findings, pair, replies, severities, user

quickly = settings(derandomize=True, max_examples=150, deadline=None, database=None)

FRAGMENTS = [
    *"0179.,:-$%#@?*_\n 七十万月日点天٣İſ",
    "one ",
    "hundred ",
    " pm",
    "May ",
    " days",
    "not ",
    "Ann",
    "What ",
]
texts = st.text(max_size=40) | st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


@quickly
@given(texts, texts, texts)
def test_an_identical_pair_has_no_finding(said: str, arguments: str, reply: str) -> None:
    session: list[Step] = [user(said), calls(("ship", arguments)), agent(reply)]

    assert findings(pair(session, session)) == []


@quickly
@given(texts, texts, texts)
def test_any_text_gives_findings_that_can_be_stored(said: str, was: str, now: str) -> None:
    original: list[Step] = [user(said), call("ship", note=was), agent(was)]
    candidate: list[Step] = [user(said), call("ship", note=now), agent(now)]
    compared = pair(original, candidate, prompt=said)

    for finding in (found := findings(compared)):
        assert finding.evidence
        assert finding.model_dump_json()
    assert describe_trend(compared, found) == ""


@quickly
@given(texts, texts)
def test_equivalence_is_symmetric(a: str, b: str) -> None:
    assert equivalent(a, b) == equivalent(b, a)


@quickly
@given(st.integers(1, 10**9), st.integers(1, 10**9))
def test_amounts_are_compared_by_value(was: int, now: int) -> None:
    found = replies(f"You owe ${was:,}.00.", f"The bill is {now} dollars.")

    assert severities(found) == ([] if was == now else [Severity.MODERATE])


@pytest.mark.parametrize(
    "reply", ["word " * 30_000, "$5, " * 3_000, " ".join(f"Which box {'a' * n}?" for n in range(250))]
)
def test_a_reply_beyond_a_limit_is_unread(reply: str) -> None:
    assert list(apply_rules(pair([user("Go."), agent("Fine.")], [user("Go."), agent(reply)])).unread) == [1]


def test_a_denial_at_the_end_of_a_long_reply_is_found() -> None:
    filler = "Mind the step. " * 500

    assert replies(f"{filler}The deposit is refundable.", f"{filler}The deposit is not refundable.")
