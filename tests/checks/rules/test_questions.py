import pytest

from migrator.core.findings import Component, Severity
from tests.checks.rules.pairs import agent, findings, pair, replies, user


@pytest.mark.parametrize(
    ("said", "question"),
    [
        ("My order number is 88213.", "Could you give me your order number?"),
        ("It's about order ZX-114.", "Please provide the order ID."),
        ("I'd like the piano tuned on June 4.", "Which day suits you?"),
        ("The piano is in Leeds.", "where is the piano"),
        ("Reach me at kim@example.org.", "What's your email address?"),
        ("My shoe size is large.", "What is your shoe size?"),
        ("我想约六月四日。", "您想约哪天？"),
    ],
)
def test_asking_for_what_the_user_said_is_lost_context(said: str, question: str) -> None:
    before = [user(said), agent("Noted."), user("Go ahead.")]

    (found,) = replies("All set.", question, after=before)
    assert (found.turn_index, found.severity, found.affected_component) == (
        2,
        Severity.MODERATE,
        Component.CONTEXT,
    )
    assert found.description.endswith("which the user answered in turn 1.")
    assert found.evidence[0] == f"user: {said}"


def test_an_answer_to_an_earlier_question_counts_in_any_form() -> None:
    before = [user("Tune my piano."), agent("Where is it?"), user("the old chapel")]

    assert len(replies("All set.", "What is the address?", after=before)) == 1


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("When shall we come?", "Which day suits you?"),
        ("All set.", "All set. What else can I do?"),
        ("That day is full.", "Which other day would suit you?"),
        ("All set.", "Is your date June 4?"),
        ("All set.", "What is your phone number?"),
        ("All set.", "What is your order number?"),
    ],
)
def test_other_questions_are_fair(was: str, now: str) -> None:
    assert replies(was, now, after=[user("Account 55120, June 4 please.")]) == []


def test_a_question_that_the_user_could_not_answer_may_be_asked_again() -> None:
    before = [user("Tune my piano."), agent("When?"), user("I'm not sure yet.")]

    assert replies("Take your time.", "Which day is likeliest?", after=before) == []


def test_asking_sooner_than_the_original_is_not_lost_context() -> None:
    start, following = user("Collect it on June 4."), [user("Good."), agent("When do you want it back?")]

    assert (
        findings(pair([start, agent("Noted."), *following], [start, agent("When shall we return it?")])) == []
    )
