"""Puts the pieces that were read together into sessions."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise
from typing import Literal

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.sessions import Trace, Transcript
from migrator.core.values import digest_of
from migrator.formats.json_files import ErrorHandler
from migrator.formats.json_files import errors_at
from migrator.formats.lenient_json import fields
from migrator.formats.traces.conversations import Conversation
from migrator.formats.traces.disk_sort import DiskSorter
from migrator.formats.traces.joining import appended, carried_on, likeness, shared

_OPENING = 20
"""Characters. Prompts that begin alike are taken for one template."""
_QUOTABLE = 10

Extent = Literal["whole", "call", "rows"]
"""A whole session; what a call or trace saw of one, which may repeat earlier turns; or rows that never do."""


@dataclass(frozen=True, slots=True)
class Piece:
    said: Conversation
    extent: Extent
    file: str
    line: int
    at: float = 0
    own_id: str | None = None
    """Of its trace or request. It names the session if nothing else does."""


class SessionAssembler:
    def __init__(self) -> None:
        self._placed: DiskSorter[Piece] = DiskSorter()
        self._unplaced: DiskSorter[Piece] = DiskSorter()

    def add(self, piece: Piece) -> None:
        if isinstance(named := piece.said.session_id, str):
            self._placed.add(named, piece, piece.at)
        elif piece.extent == "call":
            self._unplaced.add("", piece, piece.at)
        else:
            self._placed.add(self._new_id(piece), piece)

    def _new_id(self, piece: Piece) -> str:
        """The same on every import, so that a second one adds nothing."""
        said = piece.said
        name = (
            piece.own_id or f"s-{digest_of([said.instructions.digest, [m.raw for m in said.messages]])[:16]}"
        )
        names = (f"{name}-{number}" if number > 1 else name for number in count(1))
        return next(name for name in names if name not in self._placed)

    def traces(self, refuse: ErrorHandler) -> Iterator[Trace]:
        with closing(self._unplaced):
            for _, pieces in self._unplaced.groups():
                for piece in pieces:
                    self._place(piece)
        for session_id, pieces in self._placed.groups():
            opening = next(pieces)
            said = opening.said
            for previous, piece in pairwise(chain([opening], pieces)):
                if not (_logged_twice(previous, piece) or _is_about(said, piece)):
                    with errors_at(piece.file, piece.line, refuse=refuse):
                        said = _joined(said, opening, piece)
            transcript = Transcript(session_id, History.of(said.messages), record=said.record)
            yield Trace(
                transcript, said.instructions, opening.file, opening.line, opening.said.session_id is not None
            )

    def _place(self, piece: Piece) -> None:
        """A call that names no session belongs to the one whose history it repeats, or whose response it names."""
        messages, record = piece.said.messages, piece.said.record
        replies = [
            position + 1 for position, message in enumerate(messages[:-1]) if message.role == "assistant"
        ]
        links = (_link(messages[:end]) for end in reversed(replies))
        earlier = (
            self._placed.claim(digest_of(record["previous_response_id"]))
            if record.get("previous_response_id")
            else None
        )
        session_id = (
            earlier or next(filter(None, map(self._placed.claim, links)), None) or self._new_id(piece)
        )
        self._placed.add(session_id, piece, piece.at)
        self._placed.offer(_link(messages), session_id)
        if response_id := fields(record.get("response")).get("id"):
            self._placed.offer(digest_of(response_id), session_id)

    def close(self) -> None:
        self._placed.close()
        self._unplaced.close()


def _link(messages: list[Message]) -> str:
    """Of the user's words and the last reply, since an app may not repeat what came between."""
    return digest_of(
        [likeness(m) for m in messages[:-1] if m.role == "user"] + list(map(likeness, messages[-1:]))
    )


def _logged_twice(previous: Piece, piece: Piece) -> bool:
    """With no time to go by, the user may as well have said it twice."""
    return piece.extent == "call" and piece.at == previous.at != 0 and piece.said == previous.said


def _is_about(known: Conversation, piece: Piece) -> bool:
    """A call for a title or a summary has a prompt of its own, and quotes the conversation instead of going on with it."""
    ours, theirs = known.instructions.prompt, piece.said.instructions.prompt
    if piece.extent != "call" or not ours or not theirs or ours[:_OPENING] == theirs[:_OPENING]:
        return False
    said = [
        message.text
        for message in known.messages
        if message.role == "user" and len(message.text) >= _QUOTABLE
    ]
    match piece.said.messages:
        case [asked, _]:
            return any(text in asked.text and text != asked.text for text in said)
    return False


def _joined(known: Conversation, opening: Piece, piece: Piece) -> Conversation:
    """The latest instructions are the ones in force."""
    ours, theirs = known.messages, piece.said.messages
    alike = shared(ours, theirs)
    if piece.extent == "rows":
        messages = ours + theirs
    elif piece.extent == "call":
        messages = carried_on(
            ours, theirs, may_retry=bool(ours) and ours[-1].role != "assistant"
        ) or appended(ours, theirs)
    elif alike == min(len(ours), len(theirs)):
        messages = ours + theirs[alike:]
    else:
        there = f"line {opening.line}" if opening.file == piece.file else f"{opening.file}:{opening.line}"
        raise ValueError(
            f"session {piece.said.session_id} is already on {there}, and differs from message {alike + 1}"
        )
    was, now = known.instructions, piece.said.instructions
    told = Instructions(now.prompt or was.prompt, now.tools or was.tools, now.model or was.model)
    return replace(known, instructions=told, messages=messages, record=known.record | piece.said.record)
