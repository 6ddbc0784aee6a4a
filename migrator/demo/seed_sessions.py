"""The conversations that the fleet starts with, had with the same agent that serves its traffic."""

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

SESSIONS = 300
_WAITING = 4
_MODEL_SEED = 1


def session_id(number: int) -> str:
    return f"chat-{number:04}"


@dataclass(frozen=True, slots=True)
class Seeded:
    regulars: list[Chat]
    """Those whose customers will be back."""
    cases: list[Chat]
    """Those that deserve a person's eye. They stay quiet, so each is asked about once."""

    def write(self, path: Path, instructions: Instructions) -> None:
        """As OpenAI chat JSONL, which is what `migrator import` reads."""
        prompt = {"role": "system", "content": instructions.prompt}
        traces = (
            {
                "id": chat.id,
                "messages": [prompt, *(m.raw for m in chat.messages)],
                "tools": instructions.tools,
            }
            for chat in (*self.regulars, *self.cases)
        )
        path.write_text("".join(json.dumps(trace) + "\n" for trace in traces), "utf-8")


async def seed(instructions: Instructions, shop: Shop, random: Random) -> Seeded:
    agent = Agent(SimulatedModel(Random(_MODEL_SEED)), shop)
    customers = Customers(shop, random)

    async def talk(chat: Chat, visit: Visit, *, wait_for_carrier: bool = True) -> Chat:
        said: str | None = next(visit)
        while said is not None:
            await agent.take_turn(chat, instructions, Message.of("user", said))
            if call := chat.awaited:
                if not wait_for_carrier:
                    break
                await agent.take_turn(chat, instructions, agent.result_of(call))
            said = respond(visit, chat.messages[-1].text)
        return chat

    cases = {number: await talk(Chat(session_id(number)), visit) for number, visit in _cases(customers, shop)}
    regulars = [Chat(session_id(number)) for number in range(1, SESSIONS + 1) if number not in cases]
    for chat in regulars:
        for _ in range(random.choice((1, 1, 1, 1, 1, 2, 2, 3))):
            await talk(chat, customers.visit(first=not chat.messages))
    for chat in random.sample(regulars, _WAITING):
        lost = customers.errand(random.choice(phrases.TRACE), shop.order("shipped"))
        await talk(chat, lost, wait_for_carrier=False)
    return Seeded(regulars, list(cases.values()))


def _cases(customers: Customers, shop: Shop) -> list[tuple[int, Visit]]:
    """Their numbers put them in the good story's later waves, rather than in its rehearsal."""

    def was_quoted_the_window() -> Visit:
        yield "I'm buying a present. Is the hammock in stock?"
        yield phrases.RETURN_WINDOW
        yield "Good to know, thanks."

    def came_too_late() -> Visit:
        order = shop.order("delivered")
        order.days = 38
        yield from customers.errand("I was away all month, and now I'd like to return my {product}.", order)
        yield "That's a pity. Thanks anyway."

    def met_a_timeout() -> Visit:
        order = shop.order("delivered")
        order.gateway_down = True
        yield from customers.errand(phrases.DAMAGED[0], order)

    return [(57, was_quoted_the_window()), (142, came_too_late()), (213, met_a_timeout())]
