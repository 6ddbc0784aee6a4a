"""Implements the shop's support agent, as the usual loop of model calls and tool calls."""

from dataclasses import dataclass, field

from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall
from migrator.core.models import Model, Request
from migrator.demo.shop import SLOW_TOOL, Shop


@dataclass(slots=True)
class Chat:
    """A chat is the shop's own record of one session, kept apart from migrator's."""

    id: str
    messages: list[Message] = field(default_factory=list)

    @property
    def pending_call(self) -> ToolCall | None:
        """Return the tool call whose result the chat is waiting for, if any."""
        if self.messages and self.messages[-1].calls:
            return self.messages[-1].calls[0]
        return None

    @property
    def attributes(self) -> dict[str, str]:
        """Return what the shop knows about the customer. Half of them write by SMS, and a tenth are businesses."""
        number = int(self.id.rpartition("-")[2])
        return {
            "channel": "web" if number % 2 else "sms",
            "account": "business" if number % 10 == 3 else "personal",
        }

    @property
    def turns(self) -> int:
        return sum(message.role == "user" for message in self.messages)


@dataclass(frozen=True, slots=True)
class Agent:
    """The agent answers customers with a model and the shop's tools."""

    model: Model
    shop: Shop

    async def take_turn(self, chat: Chat, instructions: Instructions, incoming: Message) -> list[Message]:
        """Answer a user's message or a late tool result, and return the messages that this adds to the chat.

        The turn ends with a reply, or with a call to the slow tool, whose result starts a later turn.
        """
        added = [incoming]
        while True:
            reply = await self.model.complete(Request(instructions, (*chat.messages, *added)))
            added.append(reply.message)
            calls = reply.message.calls
            if not calls or calls[0].name == SLOW_TOOL:
                chat.messages += added
                return added
            added += map(self.run_tool, calls)

    def run_tool(self, call: ToolCall) -> Message:
        return Message.of("tool", self.shop.run(call), tool_call_id=call.id)
