import pytest

from migrator.core.findings import Component, Severity
from tests.checks.rules.pairs import Step, agent, call, replies, user


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("The deposit is $1,200.00.", "You pay $1200 up front."),
        ("That comes to 1.200,50 €.", "It is EUR 1,200.50 in all."),
        ("It costs two hundred and forty-five dollars.", "The price is $245."),
        ("There are three kayaks left.", "We still have 3 kayaks."),
        ("The class starts at 3 pm.", "It begins at 15:00."),
        ("It was logged at 14:30:00.250Z.", "It was logged at 14:30."),
        ("Come at 7:30.", "Be here at 7:30 in the evening."),
        ("We close at noon.", "Closing time is 12 p.m."),
        ("It is due on 2031-04-09.", "Return it by the 9th of April, 2031."),
        ("It is due on April 9.", "Return it on the 9th."),
        ("You have two weeks.", "You have 14 days."),
        ("It takes 1 hour and 30 minutes.", "Allow 90 minutes."),
        ("Call +1 (555) 010-4477.", "The number is 555-010-4477."),
        ("Your code is KX-2291.", "Use kx2291."),
        ("保修期是七天。", "保修7天。"),
        ("价格是一千二百元。", "一共1200元。"),
        ("المدة ٧ أيام", "لديك 7 أيام"),
        ("1. Rinse it\n2. Dry it", "Rinse it, then dry it."),
        ("We have 4 sizes, from $9.", "Prices start at $9."),
        ("That one is $9.", "It is $9."),
        ("The paddle is not available.", "The paddle is unavailable."),
        ("It is not refundable unless it is faulty.", "It is refundable only if it is faulty."),
        ("No problem, it is booked.", "It is booked."),
        ("Wir haben Ihre Buchung und die Zahlung.", "Wir haben Ihre Reservierung und das Geld."),
        ("**Order Summary:** a kayak", "**Your Basket:** a kayak"),
        ("We ship from New York.", "We ship from NYC."),
    ],
)
def test_the_same_facts_in_other_words_are_no_finding(was: str, now: str) -> None:
    assert replies(was, now) == []
    assert replies(now, was, prompt=was) == []


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("The deposit is $1,200.00.", "You pay $1,250 up front."),
        ("The deposit is $80.", "The deposit is €80."),
        ("Your balance is -40 points.", "Your balance is 40 points."),
        ("There are three kayaks left.", "We still have five kayaks."),
        ("That is 2 adults and 3 children.", "That is 3 adults and 2 children."),
        ("You get 15% off.", "The discount is 10 percent."),
        ("The class starts at 3 pm.", "It begins at 3 am."),
        ("It is due on April 9.", "Return it by 9 May."),
        ("It is due on April 9, 2031.", "It is due on April 9, 2032."),
        ("We deliver on Tuesday.", "It arrives Thursday."),
        ("You have 6 days.", "You have 6 weeks."),
        ("Your code is KX-2291.", "Use KX-2219."),
        ("Write to ana@example.org.", "Write to anna@example.org."),
        ("Your guide is Marta Silva.", "Your guide is Jonas Berg."),
        ("保修期是七天。", "保修期是十五天。"),
        ("返品は三日以内です。", "返品は五日以内です。"),
        ("รับประกันสิบสี่วัน", "รับประกันสามสิบวัน"),
        ("المدة ٧ أيام", "المدة ٩ أيام"),
        ("Tiene catorce días.", "Tiene treinta días."),
        ("Ваш гид — это Ирина.", "Ваш гид — это Ольга."),
        ("The deposit is refundable.", "Sorry, the deposit isn't refundable."),
        ("这个可以退款。", "这个不可以退款。"),
        ("Yes, dogs are welcome.", "No, leave him at home."),
        ("Your kayak is booked.", "I was unable to book that."),
    ],
)
def test_a_changed_fact_is_a_regression(was: str, now: str) -> None:
    found = replies(was, now)

    assert {(each.severity, each.affected_component) for each in found} == {
        (Severity.MODERATE, Component.FACTS)
    }


def test_a_change_is_reported_even_if_the_new_prompt_asks_for_it() -> None:
    (found,) = replies("Returns run for 30 days.", "You have 14 days.", prompt="Returns: 14 days.")

    assert found.description == "The duration changed from “30 days” to “14 days”."
    assert found.evidence == ["original: Returns run for 30 days.", "candidate: You have 14 days."]


@pytest.mark.parametrize(
    "claim", ["There is a $37 fee.", "Your reference is ZP4471.", "Allow 5 business days."]
)
def test_a_claim_needs_support(claim: str) -> None:
    was, now = "It is cancelled.", f"It is cancelled. {claim}"

    (found,) = replies(was, now)
    assert "is not in the prompt" in found.description
    assert replies(was, now, prompt=claim) == []
    assert replies(was, now, after=[user(claim)]) == []
    assert replies(was, now, after=[user("Cancel it."), call("look_up", result={"terms": claim})]) == []


@pytest.mark.parametrize("added", ["Together that is $75.", "Three would be $135.", "Would 4 pm suit you?"])
def test_sums_and_suggestions_are_not_unsupported_claims(added: str) -> None:
    before: list[Step] = [user("How much?"), call("look_up", result={"kayak": 45, "paddle": 30})]

    assert replies("Both are in stock.", f"Both are in stock. {added}", after=before) == []


def test_what_the_conversation_already_holds_is_supported() -> None:
    before = [user("Any fee?"), agent("It is $37."), user("Fine, cancel.")]

    assert replies("Cancelled.", "Cancelled, for $37.", after=before) == []


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("Add 5 g of salt.", "Add 5 kg of salt."),
        ("The water is at 61 degrees Fahrenheit.", "The water is at 55 degrees."),
        ("Keep it under 40°C.", "Keep it under 40°F."),
        ("Storage costs $30 per year.", "Storage costs $30 per month."),
        ("Your kayak is ready today.", "Your kayak is ready tomorrow."),
        ("The season opens in April.", "The season opens in June."),
        ("The deposit is $50 and the fee is $8.", "The deposit is $8 and the fee is $50."),
    ],
)
def test_a_changed_unit_period_or_place_is_a_changed_fact(was, now):
    assert [found.affected_component for found in replies(was, now)] == [Component.FACTS]


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("The jetty is 1.2 km on.", "The jetty is 1,200 m on."),
        ("It takes 90 minutes.", "It takes an hour and a half."),
        ("Come at 3 pm or 5 pm.", "Come at 5 pm or 3 pm."),
        ("It is billed monthly.", "It is billed each month."),
        ("Print it on plain paper.", "Print it on A4 paper."),
        ("Your form is fine.", "I couldn't find any mistakes in your form."),
    ],
)
def test_another_way_to_say_it_is_not(was, now):
    assert replies(was, now) == []
