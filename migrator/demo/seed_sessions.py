"""Makes the conversations that the demo starts with, using the same agent that serves its live traffic."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.demo import phrases
from migrator.demo.agent import Agent, Chat
from migrator.demo.customers import Customers, Visit, respond
from migrator.demo.model import SimulatedModel
from migrator.demo.shop import Shop

SEEDED_SESSIONS = 300
_WAITING_SESSIONS = 4
"""This many sessions start out waiting for the slow tool's result."""
_MODEL_SEED = 1


def format_session_id(number: int) -> str:
    return f"chat-{number:04}"


@dataclass(frozen=True, slots=True)
class SeedChats:
    """The chats that exist before any live traffic starts."""

    regulars: list[Chat]
    """Chats whose customers come back during the live traffic."""
    review_cases: list[Chat]
    """Chats that are written to need a person's review. They get no traffic, so each is reviewed only once."""

    def write(self, path: Path, instructions: Instructions) -> None:
        """Write the chats as OpenAI chat JSONL, which `migrator import` reads."""
        prompt = {"role": "system", "content": instructions.prompt}
        lines = []
        for chat in (*self.regulars, *self.review_cases):
            messages = [prompt, *(message.raw for message in chat.messages)]
            trace = {
                "id": chat.id,
                "messages": messages,
                "tools": instructions.tools,
                "metadata": chat.attributes,
            }
            lines.append(json.dumps(trace) + "\n")
        path.write_text("".join(lines), "utf-8")


async def make_seed_chats(instructions: Instructions, shop: Shop, random: Random) -> SeedChats:
    """Have the agent talk with simulated customers, and return the chats."""
    agent = Agent(SimulatedModel(Random(_MODEL_SEED)), shop)
    customers = Customers(shop, random)

    async def talk(chat: Chat, visit: Visit, *, wait_for_carrier: bool = True) -> Chat:
        said: str | None = next(visit)
        while said is not None:
            await agent.take_turn(chat, instructions, Message.of("user", said))
            if call := chat.pending_call:
                if not wait_for_carrier:
                    break
                await agent.take_turn(chat, instructions, agent.run_tool(call))
            said = respond(visit, chat.messages[-1].text)
        return chat

    review_cases = {}
    for number, visit in _review_cases(customers, shop):
        review_cases[number] = await talk(Chat(format_session_id(number)), visit)
    regulars = [
        Chat(format_session_id(number))
        for number in range(1, SEEDED_SESSIONS + 1)
        if number not in review_cases
    ]
    for chat in regulars:
        for _ in range(random.choice((1, 1, 1, 1, 1, 2, 2, 3))):
            await talk(chat, customers.visit(first=not chat.messages))
    for chat in random.sample(regulars, _WAITING_SESSIONS):
        lost = customers.make_request(random.choice(phrases.TRACE), shop.new_order("shipped"))
        await talk(chat, lost, wait_for_carrier=False)
    return SeedChats(regulars, list(review_cases.values()))


def _review_cases(customers: Customers, shop: Shop) -> list[tuple[int, Visit]]:
    """Return the visits that will need a review, each with its session's number.

    The numbers are chosen to put them in the good runbook's later waves, and not in its rehearsal. The last is a
    business account's, which keeps its ticket out of the third runbook.
    """

    def was_told_the_return_window() -> Visit:
        yield "I'm buying a present. Is the hammock in stock?"
        yield phrases.RETURN_WINDOW
        yield "Good to know, thanks."

    def came_too_late() -> Visit:
        order = shop.new_order("delivered")
        order.days = 38
        yield from customers.make_request(
            "I was away all month, and now I'd like to return my {product}.", order
        )
        yield "That's a pity. Thanks anyway."

    def met_a_timeout() -> Visit:
        order = shop.new_order("delivered")
        order.gateway_down = True
        yield from customers.make_request(phrases.DAMAGED[0], order)

    return [(57, was_told_the_return_window()), (142, came_too_late()), (213, met_a_timeout())]
