"""Defines what each API's module provides: where things are in its requests, and how its replies are put together."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from migrator.core.messages import TEXT_PARTS, Message, ToolCall
from migrator.core.values import JsonObject
from migrator.gateway.wire.tool_names import KeyRenamer, RenamedTools

Ending = Literal["whole", "cut_short", "error", "unread"]


@dataclass(frozen=True, slots=True)
class FollowedReply:
    """What a reply held, under the app's own names for its tools. Only a `whole` one has messages."""

    ending: Ending
    """`cut_short` if the bytes stop before the API's own end, `error` if the API reported one in the body, and
    `unread` if it is too large, in an unknown encoding or shape, or still queued in the background."""
    messages: tuple[Message, ...] = ()
    tokens: int = 0
    response_id: str = ""
    open_calls: tuple[ToolCall, ...] = ()
    """The calls that await the app, those of built-in tools that the app runs and requests for approval too."""
    paused: bool = False
    """Whether the model paused without a call, and expects to be asked to go on."""


@dataclass(frozen=True, slots=True)
class PromptPart:
    """One piece of a request's system text, which is `holder[key]`."""

    holder: JsonObject
    key: str

    @property
    def text(self) -> str:
        return str(self.holder[self.key])


class RequestShape(ABC):
    """Says where one API has each thing in the body of a request. Its methods that change the body do so in place."""

    history_key: ClassVar[str] = "messages"
    schema_key: ClassVar[str] = "parameters"

    def __init__(self, body: JsonObject) -> None:
        self.body = body

    @property
    def items(self) -> list[Any]:
        """Returns the request's messages or items. Raises ValueError if it has none."""
        items = self.body.get(self.history_key)
        if not isinstance(items, list):
            raise ValueError(f"`{self.history_key}` must be a list")
        return items

    def count_prompt_items(self) -> int:
        """Returns how many of the items are system messages before the history."""
        items = self.items
        return next((index for index, item in enumerate(items) if not _is_system(item)), len(items))

    def prompt_parts(self) -> Iterator[PromptPart]:
        for item in self.items[: self.count_prompt_items()]:
            yield from text_parts(item, "content")

    def remove_part(self, part: PromptPart) -> None:
        """Removes a part, and the message that this leaves empty."""
        for index, item in enumerate(self.items[: self.count_prompt_items()]):
            if item is part.holder or remove_block(item.get("content"), part.holder) == []:
                del self.items[index]
                return

    def history_items(self) -> list[Any]:
        """Returns the items after the prompt, in a form that the codecs read."""
        return self.items[self.count_prompt_items() :]

    def fit_to_tools(self, removed: list[JsonObject]) -> None:
        """Takes out what the API would refuse now that these tools are gone."""
        if not self.body.get("tools"):
            for key in ("tools", "tool_choice", "parallel_tool_calls"):
                self.body.pop(key, None)

    def release_thinking(self) -> str:
        """Keeps the API from refusing thinking that was signed under other instructions. Returns the beta to ask for."""
        return ""

    def ask_usage(self) -> bool:
        """Asks for a stream's usage where that is not sent anyway. Returns whether the body changed."""
        return False

    @abstractmethod
    def rename_history(self, names: RenamedTools) -> None:
        """Renames the calls in the history."""


class ReplyShape(ABC):
    """Puts one API's streamed reply together as the body that it would have been, and reads such a body."""

    last_event: ClassVar[re.Pattern[bytes]]
    """A pattern that matches a stream's last event."""
    call_event: ClassVar[re.Pattern[bytes]]
    """A pattern that matches every event with a part of a tool call."""

    def __init__(self, names: RenamedTools) -> None:
        self.names = names
        self.renamers: dict[object, KeyRenamer] = {}
        self.ending: Ending = "cut_short"

    @abstractmethod
    def add(self, data: bytes) -> None:
        """Takes in the data of the next event, and sets `ending` if it is the last."""

    def close(self) -> None:
        """Handles a clean end of the stream, which may have come without the last event."""
        return

    @abstractmethod
    def assembled(self) -> JsonObject:
        """Returns the body that the events add up to."""

    @abstractmethod
    def read(self, body: JsonObject) -> FollowedReply:
        """Reads a body that has no `error`. Raises ValueError if it is not a reply."""

    @abstractmethod
    def rename_body(self, body: JsonObject) -> None:
        """Gives the calls in a body the app's names."""

    @abstractmethod
    def rename_event(self, event: JsonObject) -> None:
        """Gives the calls in the next event the app's names."""


def objects_in(value: object) -> list[JsonObject]:
    """Returns the objects in a list, and none for any other value."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def text_parts(holder: JsonObject, key: str) -> Iterator[PromptPart]:
    """Yields the text of a field that is a string or a list of blocks."""
    if isinstance(holder.get(key), str):
        yield PromptPart(holder, key)
    for block in objects_in(holder.get(key)):
        if block.get("type") in TEXT_PARTS and isinstance(block.get("text"), str):
            yield PromptPart(block, "text")


def remove_block(blocks: object, block: JsonObject) -> list[Any] | None:
    """Removes that very block from a list, and returns the list. Returns None if it was not there."""
    if not isinstance(blocks, list) or not any(one is block for one in blocks):
        return None
    blocks[:] = [one for one in blocks if one is not block]
    return blocks


def _is_system(item: object) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")
