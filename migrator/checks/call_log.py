"""Notes how each of a check's requests was sent, for its manifest."""

from dataclasses import dataclass, field

from migrator.core.models import Model, Reply, Request
from migrator.core.request_settings import AnsweredCall


@dataclass(frozen=True, slots=True)
class LoggedModel:
    """A model that keeps a list of the calls that it answered."""

    model: Model
    calls: list[AnsweredCall] = field(default_factory=list)

    async def complete(self, request: Request) -> Reply:
        reply = await self.model.complete(request)
        self.calls.append(AnsweredCall(request.agent, request.is_control, reply.sent, reply.model))
        return reply
