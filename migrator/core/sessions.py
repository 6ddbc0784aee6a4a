"""Sessions, their pins, and the seam through which their transcripts are read."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import count
from typing import Protocol, Self

from migrator.core.errors import UnreadableError
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.stored import stored_dataclass
from migrator.core.values import JsonObject, sha256

MAX_ID_LENGTH = 512


def check_session_id(session_id: object) -> str:
    """Raises ValueError for an id that could not be stored or typed back."""
    if not isinstance(session_id, str) or not session_id.strip():
        raise ValueError("a session id must be text, and not blank")
    if len(session_id) > MAX_ID_LENGTH:
        raise ValueError(f"a session id has at most {MAX_ID_LENGTH} characters")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in session_id):
        raise ValueError("a session id must be valid Unicode, without NUL")
    return session_id


class Activity(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    WAITING = "waiting"


@dataclass(frozen=True, slots=True)
class Pin:
    """Which instructions a session gets, or a target gives to new sessions."""

    digest: str
    run_id: str | None = None
    """The run that set it, and whose rollback takes it back."""
    epoch: int = 1
    handover: str = ""


@dataclass(frozen=True, slots=True)
class SessionState:
    """What the hook knows of a session at one moment."""

    pin: Pin | None
    turns_begun: int
    turn_open: bool
    served: str | None
    """The digest that the latest turn got, which lags the pin until the user speaks again."""


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """What a source tells of a session without reading its transcript."""

    id: str
    turns: int
    waiting: bool
    active_at: float
    busy: bool = False
    """By the source's own account, whatever the hook has seen."""
    asks: int = 0
    """Runs of user messages, each of which took at least one turn of the app."""
    unhooked: int = 0
    """How many of those the hook did not see."""
    problem: str = ""
    """Why it cannot be read."""


@dataclass(frozen=True, slots=True)
class ServedTurn:
    """What the hook gave to the turn whose messages begin at `position`."""

    position: int
    digest: str | None
    run_id: str | None
    context: JsonObject
    started_at: float
    ended_at: float


@dataclass(frozen=True, slots=True)
class Transcript:
    session_id: str
    history: History
    revision: str = ""
    """Changes whenever the messages do."""
    servings: tuple[ServedTurn, ...] = ()
    record: JsonObject = field(default_factory=dict)
    """Whatever else the source keeps about the session."""
    busy: bool = False
    interrupted: bool = False
    """Whether it waits on an approval or other input that its messages do not show."""
    unhooked: int = 0

    @property
    def waiting(self) -> bool:
        return self.interrupted or bool(self.history.awaited_calls)

    def to_data(self) -> JsonObject:
        return {
            "id": self.session_id,
            "messages": [message.raw for message in self.history.messages],
            "revision": self.revision,
            "servings": [asdict(serving) for serving in self.servings],
            "record": self.record,
            "interrupted": self.interrupted,
        }

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        history, servings = (
            History.of(map(Message.parse, data["messages"])),
            tuple(stored_dataclass(ServedTurn, s) for s in data["servings"]),
        )
        return cls(
            data["id"], history, data["revision"], servings, data["record"], interrupted=data["interrupted"]
        )

    def listing(self, active_at: float) -> SessionInfo:
        history = self.history
        return SessionInfo(
            self.session_id, len(history.turns), self.waiting, active_at, self.busy, history.asks
        )

    def serving_at(self, position: int) -> ServedTurn | None:
        return next((s for s in reversed(self.servings) if s.position <= position), None)

    def context_at(self, position: int) -> JsonObject:
        """A turn that never passed the hook borrows the context of the first that did."""
        serving = self.serving_at(position) or next(iter(self.servings), None)
        return serving.context if serving else self.context

    @property
    def context(self) -> JsonObject:
        return self.servings[-1].context if self.servings else self.record.get("restored_context", {})


@dataclass(frozen=True, slots=True)
class Trace:
    """A session as a file gave it."""

    transcript: Transcript
    instructions: Instructions
    """The prompt is empty where the file held none."""
    file: str
    line: int
    named: bool = True
    """False if the file gave no id, and one was made from the content."""


ReadResult = Transcript | UnreadableError | None
"""A session's transcript, or why it cannot be read, or None if it is gone."""


class Readable(Protocol):
    """Raises OutageError or StoreError when it cannot answer: a failed listing is never an empty one."""

    def pages(self) -> AsyncIterator[list[SessionInfo]]:
        """Every session once, in pages, even while sessions are written to."""

    async def read(self, session_id: str) -> Transcript | None:
        """Raises UnreadableError if the fault is this session's alone."""


class Source(Readable, Protocol):
    """A target's sessions, as the engine reads them."""

    async def read_many(self, session_ids: Sequence[str]) -> dict[str, ReadResult]: ...

    async def revisions(self, session_ids: Sequence[str]) -> dict[str, str]:
        """Of those that are there and can be read."""


class ExternalSource(Readable, Protocol):
    """Where sessions are kept outside the store. Restoring is the only write to it."""

    async def revision(self, session_id: str) -> str | None: ...

    def restored_ids(self, session_id: str) -> Iterator[str]:
        """Ids that a copy of the session could have, the best first."""

    def why_not_restore(self, transcript: Transcript) -> str | None: ...

    async def restore(self, transcript: Transcript, new_id: str) -> None: ...

    async def close(self) -> None: ...


def restored_ids(session_id: str) -> Iterator[str]:
    return (f"{session_id[: MAX_ID_LENGTH - 22]}-restored{f'-{n}' if n > 1 else ''}" for n in count(1))


def opening_of(text: str) -> str:
    """What tells which of a source's turns the hook served, without keeping the user's words twice."""
    return sha256(" ".join(text.split()))[:16]
