"""Customers who keep coming. Each turn goes through the hook and the model's API, as a real app's would."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from random import Random

from migrator import Pins
from migrator.core.messages import Message
from migrator.demo.agent import Agent, Chat
from migrator.demo.customers import Customers, respond
from migrator.demo.seed_sessions import SESSIONS, session_id

_VISITS_A_SECOND = {True: 6.0, False: 0.7}
"""By `brisk`. A short watch needs many turns, and a console left open must not pile them up."""
_NEW_SESSIONS = 0.08
_LONGEST_CHAT = 14
# In seconds, from and to.
_ANSWERING = (0.1, 0.4)
_TYPING = (0.5, 2.0)
_CARRIER = (1.5, 3.0)


@dataclass(slots=True)
class SentTurn:
    session_id: str
    messages: list[Message]


class Traffic:
    def __init__(self, pins: Pins, agent: Agent, chats: list[Chat], random: Random) -> None:
        self.brisk = False
        self.sent: list[SentTurn] = []
        """The app's own record, which the audit holds the store to."""
        self._pins = pins
        self._agent = agent
        self._random = random
        self._customers = Customers(agent.shop, random)
        self._away = list(chats)
        self._new_ids = map(session_id, count(SESSIONS + 1))
        self._visits: set[asyncio.Task[None]] = set()
        self._arrivals: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    def start(self) -> None:
        for chat in [chat for chat in self._away if chat.awaited]:
            self._away.remove(chat)
            self._visits.add(asyncio.create_task(self._visit(chat)))
        self._arrivals = asyncio.create_task(self._arrive())

    async def stop(self) -> None:
        """Lets open turns end, and raises whatever made one fail."""
        self._closing.set()
        if self._arrivals:
            await self._arrivals
        visits, self._visits = self._visits, set()
        for outcome in await asyncio.gather(*visits, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def ask(self, text: str) -> tuple[str, str]:
        """Has one of the first customers say `text`. Returns their session and the agent's reply."""
        chat = min(self._away, key=lambda chat: chat.id)
        self._away.remove(chat)
        await self._turn(chat, Message.of("user", text))
        return chat.id, chat.messages[-1].text

    async def _arrive(self) -> None:
        while await self._pause(1 / _VISITS_A_SECOND[self.brisk]):
            if self._random.random() < _NEW_SESSIONS or len(self._away) < SESSIONS // 2:
                chat = Chat(next(self._new_ids))
            else:
                chat = self._away.pop(self._random.randrange(len(self._away)))
            self._visits = {visit for visit in self._visits if not visit.done() or visit.exception()}
            self._visits.add(asyncio.create_task(self._visit(chat)))

    async def _visit(self, chat: Chat) -> None:
        visit = self._customers.visit(first=not chat.messages)
        said = None if chat.awaited else next(visit)
        while said is not None:
            await self._turn(chat, Message.of("user", said))
            said = None if chat.awaited else respond(visit, chat.messages[-1].text)
            if said is not None and not await self._pause(self._random.uniform(*_TYPING)):
                return
        if call := chat.awaited:
            if not await self._pause(self._random.uniform(*_CARRIER)):
                return
            await self._turn(chat, self._agent.result_of(call))
        if chat.turns < _LONGEST_CHAT:
            self._away.append(chat)

    async def _turn(self, chat: Chat, incoming: Message) -> None:
        self.sent.append(sent := SentTurn(chat.id, [incoming]))
        async with self._pins.turn(chat.id) as turn:
            await self._pause(self._random.uniform(*_ANSWERING))  # the time that a real model would take
            sent.messages = await self._agent.take_turn(chat, turn.instructions, incoming)
            turn.record(message.raw for message in sent.messages)

    async def _pause(self, seconds: float) -> bool:
        """False if the traffic is stopping."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), seconds)
        return not self._closing.is_set()
