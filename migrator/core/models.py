"""Defines the Protocol for calling a language model, with its request and reply."""

from dataclasses import asdict, dataclass, field
from typing import Literal, Protocol, Self

from migrator.core.errors import RejectedError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.request_settings import RecordedSettings, SentSettings
from migrator.core.stored_records import read_stored_dataclass
from migrator.core.values import JsonObject, digest_of

ModelRole = Literal["agent", "analyst"]
"""The agent is the model that users talk to. The analyst writes summaries and judges replays."""


@dataclass(frozen=True, slots=True)
class Request:
    """One call to a model: the instructions, and the messages to answer."""

    instructions: Instructions
    messages: tuple[Message, ...]
    schema: JsonObject | None = None
    """The JSON Schema that the reply should follow. The caller still validates it."""
    draw: str = ""
    """A label that tells apart equal requests which must each get their own reply. It is not sent."""
    recorded: RecordedSettings = field(default_factory=RecordedSettings)
    """The settings of the recording that is replayed. They are sent where the instructions give none."""
    agent: str = ""
    """The agent that is asked, or "" for the main one."""
    is_control: bool = False
    """Whether it is part of a replay under the old instructions."""

    def key(self, attempt: str) -> str:
        """Returns the key under which the reply is stored. `attempt` names the check or snapshot that asked.

        What it covers must not change, or the replies in existing stores and bundles would no longer be found.
        """
        messages = [message.raw for message in self.messages]
        return digest_of([attempt, self.draw, self.instructions.to_data(), messages])


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens that one model call used, and what they cost."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    cached_tokens: int = 0
    """How many of the input tokens were read from the API's cache."""
    cache_write_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer to one request, with what the call used and how long it took."""

    message: Message
    finish: Literal["stop", "cut_off", "refusal"] = "stop"
    usage: Usage = Usage()
    model: str = ""
    notes: tuple[str, ...] = ()
    """The ways in which the request had to differ from the history. The report shows them."""
    seconds: float = 0.0
    attempts: int = 1
    response_id: str = ""
    """The API's own id for the reply, if it gave one."""
    sent: SentSettings | None = None
    """None if no API was called, or if an earlier release stored the reply."""

    def to_data(self) -> JsonObject:
        return {**asdict(self), "message": self.message.raw}

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        """Rebuilds a stored reply. Raises RejectedError if what was stored is the API's rejection of the request."""
        if "rejected" in data:
            raise RejectedError(data["rejected"])
        typed: JsonObject = {
            "message": Message.parse(data["message"]),
            "usage": read_stored_dataclass(Usage, data["usage"]),
            "notes": tuple(data["notes"]),
        }
        if data.get("sent"):
            typed["sent"] = read_stored_dataclass(SentSettings, data["sent"])
        return read_stored_dataclass(cls, data | typed)


class Model(Protocol):
    """A language model: a live API, or stored replies that stand in for one."""

    async def complete(self, request: Request) -> Reply:
        """Returns the model's reply. Raises RejectedError if this request is at fault, and OutageError if it is not."""
