"""The shop's support agent: the usual loop of model calls and tool calls."""

from dataclasses import dataclass, field

from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall
from migrator.core.models import Model, Request
from migrator.demo.shop import SLOW_TOOL, Shop


@dataclass(slots=True)
class Chat:
    """The app's own record of a session."""

    id: str
    messages: list[Message] = field(default_factory=list)

    @property
    def awaited(self) -> ToolCall | None:
        return next(iter(self.messages[-1].calls), None) if self.messages else None

    @property
    def turns(self) -> int:
        return sum(message.role == "user" for message in self.messages)


@dataclass(frozen=True, slots=True)
class Agent:
    model: Model
    shop: Shop

    async def take_turn(self, chat: Chat, instructions: Instructions, incoming: Message) -> list[Message]:
        """Answers a user's message or a late result, and returns all that this adds to the chat."""
        added = [incoming]
        while True:
            reply = await self.model.complete(Request(instructions, (*chat.messages, *added)))
            added.append(reply.message)
            calls = reply.message.calls
            if not calls or calls[0].name == SLOW_TOOL:
                chat.messages += added
                return added
            added += map(self.result_of, calls)

    def result_of(self, call: ToolCall) -> Message:
        return Message.of("tool", self.shop.run(call), tool_call_id=call.id)
