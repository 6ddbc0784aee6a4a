"""A session is one conversation between a user and an agent.

Its pin says which instructions it gets, and its transcript is what was said. A source is where transcripts are read
from. A target is the set of all sessions of one agent.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import count
from typing import Protocol, Self

from migrator.core.compactions import Compaction, apply_compactions
from migrator.core.errors import UnreadableError
from migrator.core.history import History, without_replaced_replies
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.stored_records import read_stored_dataclass
from migrator.core.values import JsonObject, sha256

MAX_ID_LENGTH = 512
RECOVERED_SLOTS = "recovered_slots"
"""The key in a transcript's record for the values of slots that were read from the session's filled prompt."""
COPIED_CONTEXTS = "copied_contexts"
"""The key in a copy's record for the original's contexts: the position of each turn's first message, and its values."""
COPIED_COMPACTIONS = "copied_compactions"
"""The key in a copy's record for the original's compactions."""


def check_session_id(session_id: object) -> str:
    """Returns the id unchanged, or raises ValueError if it could not be stored or typed as an argument."""
    if not isinstance(session_id, str) or not session_id.strip():
        raise ValueError("a session id must be text, and not blank")
    if len(session_id) > MAX_ID_LENGTH:
        raise ValueError(f"a session id has at most {MAX_ID_LENGTH} characters")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in session_id):
        raise ValueError("a session id must be valid Unicode, without NUL")
    return session_id


class Activity(StrEnum):
    """What a session is doing at the moment."""

    IDLE = "idle"
    """It is between turns, so it can move."""
    BUSY = "busy"
    """A turn is under way."""
    WAITING = "waiting"
    """It waits for a tool's result or an approval."""


@dataclass(frozen=True, slots=True)
class Pin:
    """Says which instructions a session gets. A target's default, which new sessions get, is a pin too."""

    digest: str
    """The digest of the instructions."""
    run_id: str | None = None
    """The run that set the pin, if one did. Rolling back that run undoes it."""
    epoch: int = 1
    """A counter that grows with every change to the pin, so that a writer can tell whether it has changed."""
    handover: str = ""
    """Notes from runbooks that are added to the end of this session's prompt."""


@dataclass(frozen=True, slots=True)
class SessionState:
    """A session's pin and turns at one moment, as the hook has recorded them."""

    pin: Pin | None
    turns_begun: int
    turn_open: bool
    served: str | None
    """The digest that the latest turn got. After a move it differs from the pin's until the next turn."""


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """What a source says about a session when it lists them, without the transcript."""

    id: str
    turns: int
    waiting: bool
    """Whether it waits for a tool's result or an approval."""
    active_at: float
    busy: bool = False
    """Whether the source says that a turn is under way, whatever the hook has seen."""
    min_app_turns: int = 0
    """The fewest turns that the app can have taken, counting user messages in a row as one."""
    unhooked: int = 0
    """How many of those turns did not go through the hook."""
    problem: str = ""
    """Says why the session cannot be read, if it cannot."""


@dataclass(frozen=True, slots=True)
class ServedTurn:
    """The instructions and context that the hook gave to one turn. Its messages begin at the index `position`."""

    position: int
    digest: str | None
    run_id: str | None
    context: JsonObject
    started_at: float
    ended_at: float


@dataclass(frozen=True, slots=True)
class Transcript:
    """A session's messages as a source has them, with what the hook served to each turn."""

    session_id: str
    history: History
    revision: str = ""
    """A value that changes whenever the messages do."""
    served_turns: tuple[ServedTurn, ...] = ()
    record: JsonObject = field(default_factory=dict)
    """Whatever else the source keeps about the session."""
    busy: bool = False
    interrupted: bool = False
    """Whether it waits on an approval or other input that its messages do not show."""
    unhooked: int = 0
    """How many of its turns did not go through the hook."""
    compactions: tuple[Compaction, ...] = ()
    """The summaries that the model saw in place of older messages, oldest first."""
    incomplete: str = ""
    """Says that it lacks turns which the hook saw, and what to do, if it does. No snapshot of it is then valid."""

    @property
    def waiting(self) -> bool:
        """Whether the session waits for a tool's result or an approval."""
        return self.interrupted or bool(self.history.awaited_calls)

    def as_seen(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        """Returns what to send the model after `messages`, which are this session's turns so far, recorded or replayed.

        Where the app had summarized older messages by that point, the summary takes their place.
        """
        return without_replaced_replies(apply_compactions(self.history, self.compactions, messages))

    def to_data(self) -> JsonObject:
        data = {
            "id": self.session_id,
            "messages": [message.raw for message in self.history.messages],
            "revision": self.revision,
            "servings": [asdict(turn) for turn in self.served_turns],
            "record": self.record,
            "interrupted": self.interrupted,
        }
        if self.compactions:
            data["compactions"] = [compaction.to_data() for compaction in self.compactions]
        return data

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        return cls(
            session_id=data["id"],
            history=History.of(map(Message.parse, data["messages"])),
            revision=data["revision"],
            served_turns=tuple(read_stored_dataclass(ServedTurn, turn) for turn in data["servings"]),
            record=data["record"],
            interrupted=data["interrupted"],
            compactions=tuple(map(Compaction.from_data, data.get("compactions", ()))),
        )

    def to_session_info(self, active_at: float) -> SessionInfo:
        """Returns the session's entry in a list of sessions."""
        history = self.history
        return SessionInfo(
            self.session_id, len(history.turns), self.waiting, active_at, self.busy, history.min_app_turns
        )

    def served_turn_at(self, position: int) -> ServedTurn | None:
        """Returns the latest served turn that begins at or before the message at `position`."""
        for turn in reversed(self.served_turns):
            if turn.position <= position:
                return turn
        return None

    def context_at(self, position: int) -> JsonObject:
        """Returns the context for the message at `position`.

        Those before the first served turn get that turn's, and any values that an import recovered for them. The
        turns that a copy brought along keep the contexts that they had.
        """
        if not self.served_turn_at(position) and (copied := self._copied_context_at(position)) is not None:
            return copied
        if not self.served_turns:
            return self.context
        if turn := self.served_turn_at(position):
            return turn.context
        return self.served_turns[0].context | self._recovered_slots

    def _copied_context_at(self, position: int) -> JsonObject | None:
        for start, context in reversed(self.record.get(COPIED_CONTEXTS, ())):
            if start <= position:
                return dict(context)
        return None

    @property
    def _recovered_slots(self) -> JsonObject:
        values = self.record.get(RECOVERED_SLOTS)
        return values if isinstance(values, dict) else {}

    @property
    def context(self) -> JsonObject:
        """Returns the values that the app last gave for the prompt's slots, or else those of an import or a restore."""
        if self.served_turns:
            return self.served_turns[-1].context
        restored: JsonObject = self.record.get("restored_context", {})
        return self._recovered_slots | restored


@dataclass(frozen=True, slots=True)
class Trace:
    """A session that was read from a file, with the place where it was found."""

    transcript: Transcript
    instructions: Instructions
    """The prompt is empty if the file had none."""
    file: str
    line: int
    named: bool = True
    """Whether the file gave the session an id. If not, one was made from the content."""
    metadata: JsonObject = field(default_factory=dict)
    """The plain values in its `metadata`, as they were logged."""
    unplaced: tuple[str, ...] = ()
    """A warning for each call, turn or reply that was logged, and is not in the transcript as it should be."""


ReadResult = Transcript | UnreadableError | None
"""A session's transcript, or why it cannot be read, or None if it is gone."""


class SessionReader(Protocol):
    """Lists sessions and reads their transcripts.

    Each method raises OutageError or StoreError when it cannot answer, so a failure never looks like an empty list.
    """

    def pages(self) -> AsyncIterator[list[SessionInfo]]:
        """Yields every session exactly once, a page at a time, even while sessions are being written to."""

    async def read(self, session_id: str) -> Transcript | None:
        """Returns the transcript, or None if it is gone. Raises UnreadableError if only this session is at fault."""


class Source(SessionReader, Protocol):
    """A target's sessions as a run reads them, whether they are in migrator's store or outside it."""

    async def read_many(self, session_ids: Sequence[str]) -> dict[str, ReadResult]:
        """Reads several sessions. An unreadable one gets its error as its result, so the others are still returned."""

    async def revisions(self, session_ids: Sequence[str]) -> dict[str, str]:
        """Returns the revision of each of these sessions that exists and can be read."""


class ExternalSource(SessionReader, Protocol):
    """Storage outside migrator that has the transcripts, such as an agent framework's database.

    migrator writes to it only to restore a session, as a copy under a new id.
    """

    async def revision(self, session_id: str) -> str | None: ...

    def restored_ids(self, session_id: str) -> Iterator[str]:
        """Yields the ids that a restored copy of the session could have, the best first."""

    def why_not_restore(self, transcript: Transcript) -> str | None:
        """Says why this transcript cannot be written to the source, or returns None if it can."""

    async def restore(self, transcript: Transcript, new_id: str) -> None: ...

    async def close(self) -> None: ...


def restored_ids(session_id: str) -> Iterator[str]:
    """Yields ids for a restored copy of a session without end: `ID-restored`, `ID-restored-2` and so on."""
    stem = session_id[: MAX_ID_LENGTH - 22]  # leaves room for the suffix
    yield f"{stem}-restored"
    for number in count(2):
        yield f"{stem}-restored-{number}"


def hash_user_text(text: str) -> str:
    """Returns a short hash of the user's text that opens a turn.

    It matches a turn that the hook served with the same turn in an external source, without storing the text twice.
    """
    return sha256(" ".join(text.split()))[:16]
