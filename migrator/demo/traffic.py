"""Simulates live traffic. Each turn goes through the hook and the model's API, as a real app's would."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from random import Random

from migrator import Pins
from migrator.core.messages import Message
from migrator.demo.agent import Agent, Chat
from migrator.demo.customers import Customers, respond
from migrator.demo.seed_sessions import SEEDED_SESSIONS, format_session_id
from migrator.demo.shop import DeliveryError

# A short watch step needs many turns, but a console that is left open must not pile them up.
_BUSY_VISITS_PER_SECOND = 6.0
_QUIET_VISITS_PER_SECOND = 0.7
_NEW_SESSION_SHARE = 0.08
_MAX_TURNS = 14
# Each delay is a range in seconds.
_MODEL_DELAY = (0.1, 0.4)
_TYPING_DELAY = (0.5, 2.0)
_CARRIER_DELAY = (1.5, 3.0)


@dataclass(slots=True)
class SentTurn:
    """A sent turn is the messages of one turn, as the shop's app saw them."""

    session_id: str
    messages: list[Message]


class Traffic:
    """Keeps customers talking to the agent in background tasks, from `start` until `stop`."""

    def __init__(self, pins: Pins, agent: Agent, chats: list[Chat], random: Random) -> None:
        self.busy = False
        """Whether customers arrive at the higher rate, as they do while a run is running."""
        self.sent: list[SentTurn] = []
        """The app's own record of every turn, which the audit compares with the store."""
        self._pins = pins
        self._agent = agent
        self._random = random
        self._customers = Customers(agent.shop, random)
        self._idle_chats = list(chats)
        self._new_ids = map(format_session_id, count(SEEDED_SESSIONS + 1))
        self._visits: set[asyncio.Task[None]] = set()
        self._arrivals: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    def start(self) -> None:
        self._closing.clear()
        for chat in [chat for chat in self._idle_chats if chat.pending_call]:
            self._idle_chats.remove(chat)
            self._visits.add(asyncio.create_task(self._visit(chat)))
        self._arrivals = asyncio.create_task(self._start_visits())

    async def stop(self) -> None:
        """Let open turns end, and raise the error of any visit that failed."""
        self._closing.set()
        if self._arrivals:
            await self._arrivals
        visits = self._visits
        self._visits = set()
        for outcome in await asyncio.gather(*visits, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def ask(self, text: str) -> tuple[str, str]:
        """Have the idle customer with the lowest id say `text`. Return the session's id and the agent's reply."""
        chat = min(self._idle_chats, key=lambda chat: chat.id)
        self._idle_chats.remove(chat)
        await self._serve_turn(chat, Message.of("user", text))
        return chat.id, chat.messages[-1].text

    @property
    def _visits_per_second(self) -> float:
        return _BUSY_VISITS_PER_SECOND if self.busy else _QUIET_VISITS_PER_SECOND

    async def _start_visits(self) -> None:
        """Start visits at a steady rate, mostly by returning customers."""
        while await self._pause(1 / self._visits_per_second):
            if self._random.random() < _NEW_SESSION_SHARE or len(self._idle_chats) < SEEDED_SESSIONS // 2:
                chat = Chat(next(self._new_ids))
            else:
                chat = self._idle_chats.pop(self._random.randrange(len(self._idle_chats)))
            # Failed visits are kept, so that `stop` can raise their errors.
            self._visits = {visit for visit in self._visits if not visit.done() or visit.exception()}
            self._visits.add(asyncio.create_task(self._visit(chat)))

    async def _visit(self, chat: Chat) -> None:
        """Play one visit. A chat that is waiting for the slow tool only gets that tool's result."""
        visit = self._customers.visit(first=not chat.messages)
        said = None if chat.pending_call else next(visit)
        while said is not None:
            delivered = await self._serve_turn(chat, Message.of("user", said))
            if chat.pending_call or not delivered:
                break
            said = respond(visit, chat.messages[-1].text)
            if said is not None and not await self._pause(self._random.uniform(*_TYPING_DELAY)):
                return
        if call := chat.pending_call:
            if not await self._pause(self._random.uniform(*_CARRIER_DELAY)):
                return
            await self._serve_turn(chat, self._agent.run_tool(call))
        if chat.turns < _MAX_TURNS:
            self._idle_chats.append(chat)

    async def _serve_turn(self, chat: Chat, incoming: Message) -> bool:
        """Serve one turn, and return whether its reply reached the customer."""
        try:
            await self._answer(chat, incoming)
        except DeliveryError:
            return False
        return True

    async def _answer(self, chat: Chat, incoming: Message) -> None:
        sent = SentTurn(chat.id, [incoming])
        self.sent.append(sent)
        async with self._pins.turn(chat.id, attributes=chat.attributes) as turn:
            await self._pause(self._random.uniform(*_MODEL_DELAY))  # the time that a real model would take
            sent.messages = await self._agent.take_turn(chat, turn.instructions, incoming)
            turn.record(message.raw for message in sent.messages)
            self._agent.shop.deliver(sent.messages[-1].text, chat.attributes["channel"])

    async def _pause(self, seconds: float) -> bool:
        """Sleep, and return True. If the traffic is stopping, return False at once."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), seconds)
        return not self._closing.is_set()
