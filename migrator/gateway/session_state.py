"""Defines what the gateway knows of a session between its requests. It is kept in the store, as JSON."""

import json
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from migrator.core.prompt_ends import PromptEnds, share_an_end
from migrator.core.sessions import Pin
from migrator.core.turn_reports import TurnNotes
from migrator.core.values import JsonObject, to_json
from migrator.store.tables.turns import TurnRecord

Stage = Literal["asking", "waiting", "failed", "unread", "answered"]
"""How far a turn has come. It awaits the model, or a tool's result, or a retry; its latest reply could not be read;
or it has its last reply."""


class Caller(BaseModel):
    """The agent that made a request, as far as its prompt tells."""

    kind: Literal["main", "named", "guessed", "unknown"]
    """`named` is another agent that the instructions name. `guessed` may be the main one, before any is adopted."""
    ends: PromptEnds
    has_tools: bool
    was_handed_to: bool = False
    weight: list[int]
    """How much it looks like the main agent. Of two requests with one history, the lower is taken for a side call."""

    def is_like(self, other: "Caller") -> bool:
        """Whether both are taken for one agent."""
        return share_an_end(self.ends, other.ends)


class TurnMark(BaseModel):
    """Hashes of a user's message and of the last reply to it, by which a later history shows that turn."""

    user: str
    reply: str = ""


class GatewayTurn(BaseModel):
    """A turn that is open, or the latest that was. One that has ended keeps no content."""

    record: TurnRecord
    pin: Pin | None
    number: int
    """How many user messages the session has had, up to the turn's last."""
    first_caller: Caller
    first_request: str
    """The fingerprint of the request that began it."""
    caller: Caller
    request: str
    """The fingerprint of its latest request."""
    call_id: str = ""
    arrived_at: float = 0
    """When its latest request arrived."""
    active_at: float = 0
    until: float = 0
    """When its lease runs out."""
    stage: Stage = "asking"
    is_open: bool = True
    is_stored: bool = False
    """Whether the store has been told that it began."""
    is_doubtful: bool = False
    """Whether its latest request may be a side call, which is withdrawn if the main agent's follows."""
    was_cut: bool = False
    """Whether the client has had a part of a reply that never ended."""
    replies: int = 0
    """How many replies the app's history has since the turn's last user message."""
    results: int = 0
    """How many other messages it has since the last of those replies."""
    awaited: list[str] = []
    """The ids of the calls in its latest reply."""
    hands_off: bool = False
    messages: list[JsonObject] = []
    notes: TurnNotes | None = None
    tokens: int = 0


class FoundTurn(BaseModel):
    """A turn that a history showed, and that the gateway has not seen. The store may have it from elsewhere."""

    record: TurnRecord
    messages: list[JsonObject]
    notes: TurnNotes
    came_before: bool
    """Whether it is from before the gateway first saw the session."""


class GatewayState(BaseModel):
    """One session, as every replica sees it."""

    changed_at: float = 0
    """When a request last changed it."""
    count: int = 0
    """How many user messages the session has had."""
    marks: list[TurnMark] = []
    """The marks of the latest of those."""
    turns: list[GatewayTurn] = []
    """The latest turn, after any others that are still open."""
    found: list[FoundTurn] = []
    """The turns that are yet to be looked for in the store."""
    recorded: int = 0
    """How many of the transcript's turns this state knows of. Any more were imported, or delivered from a spool."""
    ended_ids: list[str] = []
    response_ids: list[str] = []
    """Hashes of the ids of the latest replies, where the upstream keeps the history."""

    @classmethod
    def decode(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text or "{}")
        except ValidationError:  # pydantic's parser is quicker, but refuses half a surrogate pair
            return cls.model_validate(json.loads(text))

    def encode(self) -> str:
        return to_json(self.model_dump(exclude_defaults=True))

    @property
    def open_turns(self) -> list[GatewayTurn]:
        return [turn for turn in self.turns if turn.is_open]

    def mark_of(self, turn: GatewayTurn) -> TurnMark:
        """Returns the mark of a turn's last user message, or a blank one if that has been forgotten."""
        back = self.count - turn.number + 1
        if back <= len(self.marks):
            return self.marks[-back]
        return TurnMark(user="")
