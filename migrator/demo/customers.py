"""Customers, who come with an errand and answer whatever the agent asks them."""

from collections.abc import Generator
from random import Random

from migrator.demo import phrases
from migrator.demo.shop import Order, Shop, Status

Visit = Generator[str, str, None]
"""Yields what the customer says, and is sent the agent's reply."""

# Openings, the states that the order may be in, and how common the errand is.
_ERRANDS: list[tuple[tuple[str, ...], tuple[Status, ...], int]] = [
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
    def __init__(self, shop: Shop, random: Random) -> None:
        self._shop = shop
        self._random = random

    def visit(self, *, first: bool) -> Visit:
        random = self._random
        [(openings, statuses, _)] = random.choices(_ERRANDS, [weight for *_, weight in _ERRANDS])
        if first and random.random() < 0.12:
            yield random.choice(phrases.GREETING)
        opening = f"{'' if first else random.choice(phrases.AGAIN)} {random.choice(openings)}".strip()
        yield from self.errand(
            opening, self._shop.order(random.choice(statuses)), agrees=random.random() < 0.92
        )
        if random.random() < 0.12:
            yield random.choice(phrases.POLICY)
        if random.random() < 0.4:
            yield random.choice(phrases.THANKS)

    def errand(self, opening: str, order: Order, *, agrees: bool = True) -> Visit:
        pick = self._random.choice
        address = f"{self._random.randint(2, 180)} {pick(phrases.STREETS)}"
        reply = yield opening.format(order=order.number, product=order.product, address=address)
        if "order number?" in reply:
            reply = yield pick(phrases.NUMBER).format(order=order.number)
        if "Shall I" in reply:
            yield pick(phrases.YES if agrees else phrases.NO)


def respond(visit: Visit, reply: str) -> str | None:
    """What the customer says to `reply`, or None if they leave."""
    try:
        return visit.send(reply)
    except StopIteration:
        return None
