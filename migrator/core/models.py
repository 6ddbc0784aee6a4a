"""The seam through which a language model is called."""

from dataclasses import asdict, dataclass
from typing import Literal, Protocol, Self

from migrator.core.errors import RejectedError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.stored import stored_dataclass
from migrator.core.values import JsonObject, digest_of

ModelRole = Literal["agent", "analyst"]


@dataclass(frozen=True, slots=True)
class Request:
    instructions: Instructions
    messages: tuple[Message, ...]
    schema: JsonObject | None = None
    """The JSON Schema that the reply should follow. The caller still validates it."""
    draw: str = ""
    """Tells apart equal requests that must each get an answer of their own. It is not sent."""

    def key(self, attempt: str) -> str:
        """Names the reply that it got in one piece of work."""
        return digest_of([attempt, self.draw, self.instructions.to_data(), [m.raw for m in self.messages]])


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    cached_tokens: int = 0
    """Of the input tokens, those read from the API's cache."""
    cache_write_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    finish: Literal["stop", "cut_off", "refusal"] = "stop"
    usage: Usage = Usage()
    model: str = ""
    notes: tuple[str, ...] = ()
    """How the request had to differ from the history, for the report."""
    seconds: float = 0.0
    attempts: int = 1

    def to_data(self) -> JsonObject:
        return {**asdict(self), "message": self.message.raw}

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        """Raises RejectedError for what was stored of a request that the API turned down."""
        if "rejected" in data:
            raise RejectedError(data["rejected"])
        typed: JsonObject = {
            "message": Message.parse(data["message"]),
            "usage": stored_dataclass(Usage, data["usage"]),
            "notes": tuple(data["notes"]),
        }
        return stored_dataclass(cls, data | typed)


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Raises RejectedError if this request is at fault, and OutageError if it is not."""
