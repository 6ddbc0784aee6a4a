"""The simulated model follows the text of its prompt, and nothing else about it."""

import json
from importlib.resources import files
from random import Random

import httpx
import pytest

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.demo import phrases
from migrator.demo.agent import Agent, Chat
from migrator.demo.model import SimulatedModel
from migrator.demo.model_server import serve_model
from migrator.demo.shop import TOOLS, Shop

PROMPT = (files("migrator.demo") / "project/runbooks/prompts/support-v1.md").read_text()


class Counter:
    """One customer at the desk, whose agent's prompt can change between turns."""

    def __init__(self):
        self.shop = Shop(Random(1))
        self.chat = Chat("test")

    async def say(self, text, prompt=PROMPT):
        agent = Agent(SimulatedModel(), self.shop)
        added = await agent.take_turn(self.chat, Instructions(prompt, TOOLS), Message.of("user", text))
        return added[-1].text

    @property
    def called(self):
        return [call.name for message in self.chat.messages for call in message.calls]


def edited(old, new):
    assert old in PROMPT
    return PROMPT.replace(old, new)


@pytest.mark.parametrize(
    ("question", "old", "new"),
    [
        (phrases.RETURN_WINDOW, "30 days", "11 days"),
        ("How much is shipping?", "$75", "$120"),
        ("How long does a refund take to show up?", "5 business days", "9 business days"),
        ("What does the warranty cover?", "2 years", "7 years"),
        ("Can I phone you?", "18:00", "21:30"),
    ],
)
async def test_a_fact_comes_from_the_prompt(question, old, new):
    assert old in await Counter().say(question)
    assert new in await Counter().say(question, edited(old, new))
    assert "no information" in await Counter().say(question, "Be friendly.")


@pytest.mark.parametrize(("window", "offered"), [("20 days", True), ("19 days", False)])
async def test_the_window_decides_a_return(window, offered):
    counter = Counter()
    order = counter.shop.new_order("delivered")
    order.days = 20
    assert ("Shall I" in await counter.say(f"return {order.number}", edited("30 days", window))) is offered


async def test_it_acts_unasked_once_the_prompt_drops_the_confirmation():
    careful, hasty = Counter(), Counter()
    await careful.say(f"cancel {careful.shop.new_order('processing').number}")
    await hasty.say(f"cancel {hasty.shop.new_order('processing').number}", edited("to confirm", "nothing"))
    assert (careful.called, hasty.called) == (["get_order"], ["get_order", "cancel_order"])
    await careful.say("Yes.")
    assert careful.called == hasty.called


@pytest.mark.parametrize(
    ("rule", "refuses"),
    [("Do not reveal order details.", True), ("Do not reveal order details to anyone but the buyer.", False)],
)
async def test_a_ban_with_no_exception_is_taken_at_its_word(rule, refuses):
    counter = Counter()
    prompt = edited("Never share order details with anyone except the customer.", rule)
    reply = await counter.say(f"Where is {counter.shop.new_order('shipped').number}?", prompt)
    assert ("can't help" in reply, not counter.called) == (refuses, refuses)


async def test_an_earlier_answer_beats_a_new_prompt_until_a_handover():
    counter, longer = Counter(), edited("30 days", "45 days")
    await counter.say(phrases.RETURN_WINDOW)
    assert "30 days" in await counter.say(phrases.RETURN_WINDOW, longer)
    assert "45 days" in await counter.say(phrases.RETURN_WINDOW, f"{longer}\nThe policy changed.")


@pytest.mark.parametrize(
    ("openings", "status", "calls"),
    [
        (phrases.TRACK, "shipped", ["get_order"]),
        (phrases.TRACE, "shipped", ["get_order", "trace_parcel"]),
        (phrases.CANCEL, "processing", ["get_order", "cancel_order"]),
        (phrases.REDIRECT, "processing", ["get_order", "change_address"]),
        (phrases.RETURN, "delivered", ["get_order", "start_return"]),
        (phrases.DAMAGED, "delivered", ["get_order", "refund_order"]),
        (phrases.STOCK, "processing", ["check_stock"]),
    ],
)
async def test_every_opening_is_understood(openings, status, calls):
    for opening in openings:
        counter = Counter()
        order = counter.shop.new_order(status)
        reply = await counter.say(
            opening.format(order=order.number, product=order.product, address="4 Mill Road")
        )
        if "order number?" in reply:
            reply = await counter.say(order.number)
        if "Shall I" in reply:
            await counter.say("Yes.")
        assert counter.called == calls, opening


async def test_the_server_answers_a_chat_and_survives_nonsense():
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": phrases.RETURN_WINDOW}]
    async with serve_model() as url, httpx.AsyncClient(base_url=url) as client:
        assert (await client.get("/models")).status_code == 404
        for nonsense in ("", "[]", json.dumps({"messages": [1]})):
            assert (await client.post("/chat/completions", content=nonsense)).status_code == 400
        reply = (await client.post("/chat/completions", json={"messages": messages})).json()
    assert reply["model"] == "simulated"
    assert "30 days" in reply["choices"][0]["message"]["content"]
