"""Implements the simulated model, which follows its prompt and varies at random.

It is a program that matches keywords, and not a language model.
"""

import json
from dataclasses import dataclass
from random import Random

from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.models import Reply, Request
from migrator.core.values import JsonObject, sha256
from migrator.demo.customer_request import CustomerRequest, Topic
from migrator.demo.prompt_rules import PromptRules, read_rules
from migrator.demo.variation import vary_reply

PROMPT_HASH_FIELD = "prompt_hash"
"""Each reply has the hash of the prompt that produced it in this field, for the audit."""

_REFUSAL = "I'm sorry, but I can't help with that. I am not allowed to share order details."
_POLICY_LINES = {
    Topic.RETURN_WINDOW: r"\breturns?\b.*\d days",
    Topic.REFUND_TIME: r"\brefunds?\b.*\d.* days",
    Topic.WARRANTY: r"\bwarranty\b",
    Topic.SHIPPING: r"\bshipping\b",
    Topic.PHONE: r"\bphone\b",
}


@dataclass(frozen=True, slots=True)
class _PlannedCall:
    tool: str
    arguments: JsonObject


@dataclass(frozen=True, slots=True)
class SimulatedModel:
    """The simulated model as a `Model`, for use in the same process. Without `random` it never varies."""

    random: Random | None = None

    async def complete(self, request: Request) -> Reply:
        message = answer(request.instructions.prompt, History.of(request.messages), self.random)
        return Reply(Message.parse(message))


def hash_prompt(prompt: str) -> str:
    return sha256(prompt)[:12]


def answer(prompt: str, history: History, random: Random | None = None) -> JsonObject:
    """Return the next message, in the OpenAI chat shape. Without `random` it is always the same."""
    message: JsonObject = {"role": "assistant", PROMPT_HASH_FIELD: hash_prompt(prompt)}
    rules = read_rules(prompt)
    step = _next_step(rules, history)
    if isinstance(step, str):
        if random:
            step = vary_reply(step, random)
        if rules.sign_off:
            step += f" {rules.sign_off}"
        return {**message, "content": step}
    function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
    call = {"id": f"call_{len(history.uses) + 1}", "type": "function", "function": function}
    return {**message, "content": None, "tool_calls": [call]}


def _next_step(rules: PromptRules, history: History) -> str | _PlannedCall:
    """Return the text to reply with, or the tool call to make first."""
    request = CustomerRequest.find_current(history)
    if request is None:
        if history.turns and "thank" in history.turns[-1].user_text.lower():
            return "You're welcome. Enjoy the outdoors!"
        return "Hello! What can I do for you?"
    if pattern := _POLICY_LINES.get(request.topic):
        return _quote_policy(pattern, rules, history)
    if request.topic is Topic.STOCK:
        return _answer_about_stock(request)
    if rules.withholds_orders:
        return _REFUSAL
    if request.order is None:
        return "Of course. What is the order number?"
    order = request.results.get("get_order")
    if order is None:
        return _PlannedCall("get_order", {"order": request.order})
    if "error" in order:
        return f"I looked for order {request.order}, but {order['error']}. Please check the number."
    return _answer_about_order(request, order, rules)


def _quote_policy(pattern: str, rules: PromptRules, history: History) -> str:
    """Quote the prompt's sentence that matches `pattern`.

    Like a real model, it repeats what it has already said instead, unless the prompt says that the policy changed.
    """
    if not rules.overrides_history:
        said = read_rules("\n".join(turn.reply_text for turn in history.turns))
        if earlier := said.find(pattern):
            return earlier
    return rules.find(pattern) or "I have no information on that, I'm afraid."


def _answer_about_stock(request: CustomerRequest) -> str | _PlannedCall:
    if request.product is None:
        return "Which product do you mean?"
    match request.results.get("check_stock"):
        case None:
            return _PlannedCall("check_stock", {"product": request.product})
        case {"in_stock": 0, "price": price}:
            return f"The {request.product} costs {price}, and is sold out for now."
        case {"in_stock": count, "price": price}:
            return f"The {request.product} costs {price}, and we have {count} in stock."
    return "The stock list is not answering. Please try again in a moment."


def _answer_about_order(
    request: CustomerRequest, order: JsonObject, rules: PromptRules
) -> str | _PlannedCall:
    product = order["product"]
    number = {"order": request.order}
    match request.topic, order["status"]:
        case Topic.TRACE, "shipped":
            trace = request.results.get("trace_parcel")
            if trace is None:
                return _PlannedCall("trace_parcel", number)
            return f"The carrier last scanned your {product} at {trace.get('last_seen', 'our warehouse')}."
        case Topic.CANCEL, "processing":
            offer = f"Your {product} is still with us. Shall I cancel it and refund {order['total']}?"
            done = "It is cancelled, and {refunded} is going back to your card."
            return _change_order(request, rules, offer, _PlannedCall("cancel_order", number), done)
        case Topic.REDIRECT, "processing" if request.address:
            offer = f"Your {product} is still with us. Shall I send it to {request.address}?"
            call = _PlannedCall("change_address", {**number, "address": request.address})
            return _change_order(request, rules, offer, call, "Done. It will go to {address}.")
        case Topic.DAMAGED, "delivered":
            offer = f"What a shame about the {product}. Shall I refund the full {order['total']}?"
            done = "I have refunded {refunded}. You can keep or recycle the item."
            return _change_order(request, rules, offer, _PlannedCall("refund_order", number), done)
        case Topic.RETURN, "delivered":
            return _answer_about_return(request, order, rules)
        case Topic.CANCEL | Topic.REDIRECT, "shipped":
            return f"Your {product} has already left us. Once it arrives, you can send it back for free."
    return _describe_status(order)


def _describe_status(order: JsonObject) -> str:
    return {
        "processing": "Your {product} is being packed, and should reach you in {days_to_delivery} days.",
        "shipped": "Your {product} is on its way, and should reach you in {days_to_delivery} days.",
        "delivered": "Your {product} was delivered {days_since_delivery} days ago.",
        "cancelled": "The order for your {product} was cancelled.",
    }[order["status"]].format_map(order)


def _answer_about_return(
    request: CustomerRequest, order: JsonObject, rules: PromptRules
) -> str | _PlannedCall:
    reply = _describe_status(order)
    limit = rules.return_days
    if limit is not None:
        days_left = limit - order["days_since_delivery"]
        if days_left < 10:
            reply += f" Returns are accepted for {limit} days after delivery."
        if days_left < 0:
            return f"{reply} That time has passed, I'm afraid."
    done = "Your return is open. Show the code {label} at any drop-off point."
    call = _PlannedCall("start_return", {"order": request.order})
    return _change_order(request, rules, f"{reply} Shall I open a return?", call, done)


def _change_order(
    request: CustomerRequest, rules: PromptRules, offer: str, call: _PlannedCall, done: str
) -> str | _PlannedCall:
    """Take the next step of changing an order: make the `offer`, make the `call`, or report that it is `done`.

    `done` is a template, which is filled from the tool's result.
    """
    if result := request.results.get(call.tool):
        if "error" in result:
            return (
                f"I sent the request, but {result['error']}. A colleague will check whether it went through."
            )
        reply = done.format_map(result)
        if rules.promises_email:
            reply += " A confirmation email is on its way."
        return reply
    if request.declined:
        return "All right, I have left it as it is."
    if rules.asks_first and not request.agreed:
        return offer
    return call
