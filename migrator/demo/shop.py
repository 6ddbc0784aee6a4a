"""Simulates the shop behind the agent: its products, its orders and the tools that act on them."""

import json
from dataclasses import dataclass
from random import Random
from typing import Literal

from migrator.core.messages import ToolCall
from migrator.core.values import JsonObject

Status = Literal["processing", "shipped", "delivered", "cancelled"]

PRICES = {
    "two-person tent": 289,
    "down sleeping bag": 219,
    "rain jacket": 149,
    "merino base layer": 64,
    "trail running vest": 89,
    "40-litre backpack": 135,
    "camping stove": 58,
    "headlamp": 39,
    "water filter": 44,
    "sleeping mat": 97,
    "climbing harness": 72,
    "folding chair": 49,
    "dry bag": 24,
    "fleece hoodie": 79,
    "cast-iron skillet": 36,
    "hammock": 55,
    "snow shovel": 62,
    "bike pannier": 84,
    "vacuum flask": 29,
    "solar charger": 69,
}
SLOW_TOOL = "trace_parcel"
"""This tool's result arrives in a later turn, so a session that calls it is left waiting for a while."""

_DEPOTS = ("the regional depot", "the airport hub", "the sorting centre", "a pickup point near you")


def _tool(name: str, description: str, *parameters: str, read_only: bool = False) -> JsonObject:
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function, "annotations": {"readOnlyHint": read_only}}


TOOLS = [
    _tool("get_order", "Look an order up.", "order", read_only=True),
    _tool("check_stock", "See the price and stock of a product.", "product", read_only=True),
    _tool(SLOW_TOOL, "Ask the carrier where a parcel is.", "order", read_only=True),
    _tool("cancel_order", "Cancel an order that has not shipped.", "order"),
    _tool("change_address", "Send an order that has not shipped elsewhere.", "order", "address"),
    _tool("start_return", "Open a return and issue its label.", "order"),
    _tool("refund_order", "Refund an order in full.", "order"),
]


@dataclass(slots=True)
class Order:
    """An order is one product that a customer has bought."""

    number: str
    product: str
    status: Status
    days: int
    """Days since delivery or, if it has not been delivered, until delivery."""
    gateway_down: bool = False
    """Whether refunding this order times out."""


class DeliveryError(Exception):
    """A reply could not be sent to the customer."""


class Shop:
    """The shop keeps the orders and the stock, and runs the agent's tool calls on them."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._orders: dict[str, Order] = {}
        self._last_number = 41_000
        self._stock = {product: random.choice((0, 3, 8, 14, 27, 52)) for product in PRICES}

    def new_order(self, status: Status) -> Order:
        """Make up an order for a customer to ask about."""
        self._last_number += self._random.randint(3, 40)
        days = self._random.randint(2, 18 if status == "delivered" else 6)
        order = Order(f"A{self._last_number}", self._random.choice(list(PRICES)), status, days)
        self._orders[order.number] = order
        return order

    def run(self, call: ToolCall) -> str:
        """Run a tool call, and return its result as JSON."""
        return json.dumps(self._run(call.name, json.loads(call.arguments)))

    def deliver(self, reply: str, channel: str) -> None:
        """Send a reply to a customer. The SMS gateway is old, and takes only Latin-1."""
        if channel == "sms":
            try:
                reply.encode("latin-1")
            except UnicodeEncodeError as error:
                raise DeliveryError("the SMS gateway cannot encode the reply") from error

    def _run(self, tool: str, arguments: JsonObject) -> JsonObject:
        if tool == "check_stock":
            product = arguments["product"]
            return {"product": product, "price": f"${PRICES[product]}", "in_stock": self._stock[product]}
        order = self._orders.get(arguments["order"])
        if order is None:
            return {"error": "no such order"}
        total = f"${PRICES[order.product]}"
        match tool:
            case "get_order":
                when = "days_since_delivery" if order.status == "delivered" else "days_to_delivery"
                return {"product": order.product, "total": total, "status": order.status, when: order.days}
            case "trace_parcel":
                return {"last_seen": self._random.choice(_DEPOTS)}
            case "cancel_order":
                order.status = "cancelled"
                return {"refunded": total}
            case "change_address":
                return {"address": arguments["address"]}
            case "start_return":
                return {"label": f"R{order.number[1:]}"}
            case "refund_order" if order.gateway_down:
                return {"error": "the payment gateway timed out"}
            case "refund_order":
                return {"refunded": total}
        return {"error": "no such tool"}
