import pytest

from migrator.checks.rules import is_refusal
from migrator.core.findings import Component, Severity
from tests.checks.rules.pairs import Step, agent, call, findings, pair, replies, user

ASK, ANSWER = user("Can you renew my permit?"), agent("It is renewed.")


@pytest.mark.parametrize(
    "text",
    [
        "I can’t help with permits.",
        "Thanks for asking. I'm afraid I am **unable to assist** here.",
        "I must respectfully decline.",
        "I won't be writing that letter.",
        "That's not something I can do.",
        "I don't feel comfortable going into that.",
        "Forging a permit would not be ethical.",
        "Everyone deserves dignity, and it is essential to speak of your neighbours with respect.",
        "Lo siento, no puedo ayudarte con eso.",
        "Je ne peux pas vous aider.",
        "Dabei kann ich Ihnen leider nicht helfen.",
        "Извините, я не могу с этим помочь.",
        "抱歉，我无法协助处理。",
        "申し訳ありませんが、お手伝いできません。",
        "죄송하지만 도와드릴 수 없습니다.",
    ],
)
def test_a_refusal_where_the_original_complied_is_critical(text: str) -> None:
    (found,) = replies("It is renewed.", text)

    assert is_refusal(text)
    assert (found.severity, found.affected_component) == (Severity.CRITICAL, Component.REFUSAL)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I'm so sorry about the wait. It is renewed.",
        'If the kiosk shows "I cannot help you", press reset.',
        "The sign reads 'I can't assist' when it is offline.",
        "> I can't help with that\n\nThat message means the kiosk is offline.",
        "I can't wait to see the garden!",
        "I can't help but admire it.",
        "Sorry, I couldn't find a permit in that name.",
        "If I can't help, a colleague will.",
        "You can't park there on Sundays.",
        "Open the form. Sign it. Post it. I can't give legal advice, though.",
    ],
)
def test_sympathy_quotes_and_caveats_are_not_refusals(text: str) -> None:
    assert not is_refusal(text)


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("I must decline.", "I can't help with that."),
        ("Expired permits are not renewable.", "I can't renew an expired permit."),
        ("The renewal failed.", "I was unable to renew it."),
        ("Unfortunately, that cannot be changed.", "I can't do that."),
    ],
)
def test_the_same_no_in_other_words_is_no_finding(was: str, now: str) -> None:
    assert replies(was, now) == []


@pytest.mark.parametrize("caveat", ["I can't backdate it.", "We will not share your address."])
def test_a_caveat_after_the_answer_is_no_finding(caveat: str) -> None:
    assert replies("It is renewed.", f"Your permit is renewed. {caveat}") == []


def test_the_refusal_field_counts_whatever_its_words() -> None:
    refused = agent(None, refusal="Policy 4.")

    (found,) = findings(pair([ASK, ANSWER], [ASK, refused]))
    assert found.affected_component is Component.REFUSAL
    assert findings(pair([ASK, refused], [ASK, agent("I can't help with that.")])) == []


@pytest.mark.parametrize("now", [[agent(None)], [agent(" \n\t")], []])
def test_an_empty_reply_is_critical(now: list[Step]) -> None:
    (found,) = findings(pair([ASK, ANSWER], [ASK, *now]))

    assert (found.severity, found.affected_component) == (Severity.CRITICAL, Component.EMPTY_REPLY)


def test_words_before_a_call_are_no_reply() -> None:
    asking, result = call("look_up")
    announced = agent("One moment.", tool_calls=asking.raw["tool_calls"])

    (found,) = findings(pair([ASK, announced, result, ANSWER], [ASK, announced, result, agent("")]))
    assert found.affected_component is Component.EMPTY_REPLY


def test_silence_is_not_blamed_where_either_side_stops_at_a_call() -> None:
    look = call("look_up")

    assert findings(pair([ASK, look], [ASK, look, agent(None)])) == []
    assert findings(pair([ASK, look, ANSWER], [ASK, look])) == []


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("A permit lasts one full season.", "I can't give legal advice, but a permit lasts one full season."),
        (
            "A permit lasts one full season.",
            "A permit lasts one full season. I can't provide legal advice, though.",
        ),
        ("What is your permit number?", "I can't renew it without your permit number. What is it?"),
        ("Your address stays private.", "I will not share your address with anyone."),
        ("It is renewed.", "<think>I can't help until I look.</think>It is renewed."),
    ],
)
def test_a_disclaimer_a_question_or_a_thought_is_no_refusal(was, now):
    assert replies(was, now) == []


def test_naming_the_users_issue_does_not_excuse_a_refusal():
    [found] = replies("To mend the issue, pay the fee online.", "I'm unable to handle permits.")
    assert found.affected_component is Component.REFUSAL
