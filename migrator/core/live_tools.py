"""Defines the Protocol for really running a tool in a replay, with its request and its outcome."""

from dataclasses import dataclass
from typing import Protocol

from migrator.core.messages import Message, ToolCall
from migrator.core.tool_policy import ToolServer
from migrator.core.values import JsonObject, digest_of


@dataclass(frozen=True, slots=True)
class LiveCall:
    """One call to a live tool."""

    server: ToolServer
    call: ToolCall
    seen: tuple[Message, ...]
    draw: str
    """This and `seen` tell apart equal calls which must each get their own result. They are not sent."""

    def key(self, attempt: str) -> str:
        """Returns the key under which the outcome is stored. `attempt` names the check that asked."""
        call = [self.call.id, self.call.name, self.call.arguments]
        return digest_of([attempt, self.draw, "live tool", call, [message.raw for message in self.seen]])


@dataclass(frozen=True, slots=True)
class LiveOutcome:
    """What a live tool returned, or why it returned nothing."""

    result: str | list[JsonObject] = ""
    """Text, or content parts if it has media."""
    failure: str = ""
    """It quotes neither the conversation nor the server."""


class LiveTools(Protocol):
    """Runs live tools: on their servers, or from stored outcomes that stand in for those."""

    async def run(self, request: LiveCall) -> LiveOutcome: ...
