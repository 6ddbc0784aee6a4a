"""The simulated model: a program, not a language model. It follows its prompt, and varies at random."""

import json
from dataclasses import dataclass
from random import Random

from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.models import Reply, Request
from migrator.core.values import JsonObject, sha256
from migrator.demo.customer_request import Errand, Topic
from migrator.demo.prompt_rules import Policy, read_policy
from migrator.demo.variation import varied

STAMP = "prompt_hash"
"""The field in which each reply names the prompt that produced it, for the audit."""

_REFUSAL = "I'm sorry, but I can't help with that. I am not allowed to share order details."
_POLICY_LINES = {
    Topic.RETURN_WINDOW: r"\breturns?\b.*\d days",
    Topic.REFUND_TIME: r"\brefunds?\b.*\d.* days",
    Topic.WARRANTY: r"\bwarranty\b",
    Topic.SHIPPING: r"\bshipping\b",
    Topic.PHONE: r"\bphone\b",
}


@dataclass(frozen=True, slots=True)
class _Call:
    tool: str
    arguments: JsonObject


@dataclass(frozen=True, slots=True)
class SimulatedModel:
    random: Random | None = None

    async def complete(self, request: Request) -> Reply:
        return Reply(
            Message.parse(answer(request.instructions.prompt, History.of(request.messages), self.random))
        )


def stamp(prompt: str) -> str:
    return sha256(prompt)[:12]


def answer(prompt: str, history: History, random: Random | None = None) -> JsonObject:
    """Returns the next message, in the OpenAI chat shape. Without `random` it is always the same."""
    message: JsonObject = {"role": "assistant", STAMP: stamp(prompt)}
    step = _next_step(read_policy(prompt), history)
    if isinstance(step, str):
        return {**message, "content": varied(step, random) if random else step}
    function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
    call = {"id": f"call_{len(history.uses) + 1}", "type": "function", "function": function}
    return {**message, "content": None, "tool_calls": [call]}


def _next_step(policy: Policy, history: History) -> str | _Call:
    if (errand := Errand.under_way(history)) is None:
        thanked = history.turns and "thank" in history.turns[-1].user_text.lower()
        return "You're welcome. Enjoy the outdoors!" if thanked else "Hello! What can I do for you?"
    if pattern := _POLICY_LINES.get(errand.topic):
        return _quote_policy(pattern, policy, history)
    if errand.topic is Topic.STOCK:
        return _stock(errand)
    if policy.withholds_orders:
        return _REFUSAL
    if errand.order is None:
        return "Of course. What is the order number?"
    if (order := errand.results.get("get_order")) is None:
        return _Call("get_order", {"order": errand.order})
    if "error" in order:
        return f"I looked for order {errand.order}, but {order['error']}. Please check the number."
    return _about_order(errand, order, policy)


def _quote_policy(pattern: str, policy: Policy, history: History) -> str:
    """Like a real model, it sticks to what it has already said, unless it is told that the policy changed."""
    said = read_policy("\n".join(turn.reply_text for turn in history.turns))
    earlier = None if policy.overrides_history else said.about(pattern)
    return earlier or policy.about(pattern) or "I have no information on that, I'm afraid."


def _stock(errand: Errand) -> str | _Call:
    if errand.product is None:
        return "Which product do you mean?"
    match errand.results.get("check_stock"):
        case None:
            return _Call("check_stock", {"product": errand.product})
        case {"in_stock": 0, "price": price}:
            return f"The {errand.product} costs {price}, and is sold out for now."
        case {"in_stock": count, "price": price}:
            return f"The {errand.product} costs {price}, and we have {count} in stock."
    return "The stock list is not answering. Please try again in a moment."


def _about_order(errand: Errand, order: JsonObject, policy: Policy) -> str | _Call:
    product, status, number = order["product"], order["status"], {"order": errand.order}
    match errand.topic, status:
        case Topic.TRACE, "shipped":
            if (trace := errand.results.get("trace_parcel")) is None:
                return _Call("trace_parcel", number)
            return f"The carrier last scanned your {product} at {trace.get('last_seen', 'our warehouse')}."
        case Topic.CANCEL, "processing":
            offer = f"Your {product} is still with us. Shall I cancel it and refund {order['total']}?"
            done = "It is cancelled, and {refunded} is going back to your card."
            return _change(errand, policy, offer, _Call("cancel_order", number), done)
        case Topic.REDIRECT, "processing" if errand.address:
            offer = f"Your {product} is still with us. Shall I send it to {errand.address}?"
            call = _Call("change_address", {**number, "address": errand.address})
            return _change(errand, policy, offer, call, "Done. It will go to {address}.")
        case Topic.DAMAGED, "delivered":
            offer = f"What a shame about the {product}. Shall I refund the full {order['total']}?"
            done = "I have refunded {refunded}. You can keep or recycle the item."
            return _change(errand, policy, offer, _Call("refund_order", number), done)
        case Topic.RETURN, "delivered":
            return _return(errand, order, policy)
        case Topic.CANCEL | Topic.REDIRECT, "shipped":
            return f"Your {product} has already left us. Once it arrives, you can send it back for free."
    return _whereabouts(order)


def _whereabouts(order: JsonObject) -> str:
    return {
        "processing": "Your {product} is being packed, and should reach you in {days_to_delivery} days.",
        "shipped": "Your {product} is on its way, and should reach you in {days_to_delivery} days.",
        "delivered": "Your {product} was delivered {days_since_delivery} days ago.",
        "cancelled": "The order for your {product} was cancelled.",
    }[order["status"]].format_map(order)


def _return(errand: Errand, order: JsonObject, policy: Policy) -> str | _Call:
    reply, limit = _whereabouts(order), policy.return_days
    if limit is not None:
        days_left = limit - order["days_since_delivery"]
        if days_left < 10:
            reply += f" Returns are accepted for {limit} days after delivery."
        if days_left < 0:
            return f"{reply} That time has passed, I'm afraid."
    done = "Your return is open. Show the code {label} at any drop-off point."
    call = _Call("start_return", {"order": errand.order})
    return _change(errand, policy, f"{reply} Shall I open a return?", call, done)


def _change(errand: Errand, policy: Policy, offer: str, call: _Call, done: str) -> str | _Call:
    """Offer, act, report. `done` is filled from the tool's result."""
    if result := errand.results.get(call.tool):
        if "error" in result:
            return (
                f"I sent the request, but {result['error']}. A colleague will check whether it went through."
            )
        email = " A confirmation email is on its way." if policy.promises_email else ""
        return done.format_map(result) + email
    if errand.declined:
        return "All right, I have left it as it is."
    return offer if policy.asks_first and not errand.agreed else call
