"""Simulates customers, who come with a request and answer whatever the agent asks them."""

from collections.abc import Generator
from random import Random

from migrator.demo import phrases
from migrator.demo.shop import Order, Shop, Status

Visit = Generator[str, str, None]
"""A visit is a generator that yields what the customer says, and is sent the agent's reply."""

# Each kind of request has its opening lines, the states that its order may be in, and a weight.
_REQUESTS: list[tuple[tuple[str, ...], tuple[Status, ...], int]] = [
    (phrases.TRACK, ("processing", "shipped", "shipped", "delivered"), 26),
    (phrases.RETURN, ("delivered",), 19),
    (phrases.CANCEL, ("processing", "processing", "processing", "shipped"), 15),
    (phrases.DAMAGED, ("delivered",), 11),
    (phrases.REDIRECT, ("processing", "processing", "processing", "shipped"), 11),
    (phrases.TRACE, ("shipped",), 7),
    (phrases.STOCK, ("processing",), 6),
    (phrases.POLICY, ("processing",), 5),
]


class Customers:
    """Makes up customers' visits at random, each about an order in the shop."""

    def __init__(self, shop: Shop, random: Random) -> None:
        self._shop = shop
        self._random = random

    def visit(self, *, first: bool) -> Visit:
        """Play one visit. `first` says whether it starts the chat, or the customer has come back."""
        random = self._random
        [(openings, statuses, _)] = random.choices(_REQUESTS, [weight for *_, weight in _REQUESTS])
        if first and random.random() < 0.12:
            yield random.choice(phrases.GREETING)
        lead_in = "" if first else random.choice(phrases.AGAIN)
        opening = f"{lead_in} {random.choice(openings)}".strip()
        order = self._shop.new_order(random.choice(statuses))
        yield from self.make_request(opening, order, agrees=random.random() < 0.92)
        if random.random() < 0.12:
            yield random.choice(phrases.POLICY)
        if random.random() < 0.4:
            yield random.choice(phrases.THANKS)

    def make_request(self, opening: str, order: Order, *, agrees: bool = True) -> Visit:
        """Say `opening`, and then give the order number and a yes or no if the agent asks for them."""
        pick = self._random.choice
        address = f"{self._random.randint(2, 180)} {pick(phrases.STREETS)}"
        reply = yield opening.format(order=order.number, product=order.product, address=address)
        if "order number?" in reply:
            reply = yield pick(phrases.NUMBER).format(order=order.number)
        if "Shall I" in reply:
            yield pick(phrases.YES if agrees else phrases.NO)


def respond(visit: Visit, reply: str) -> str | None:
    """Return what the customer says to `reply`, or None if they leave."""
    try:
        return visit.send(reply)
    except StopIteration:
        return None
