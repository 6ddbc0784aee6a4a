"""Defines the outcomes that a tool call can have, and what the call set out to do."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from migrator.core.messages import ToolCall
from migrator.core.snapshots import ResultStatus


class ToolOutcome(NamedTuple):
    """The status that a result reports, and whether it is certain from that if the call took effect."""

    status: ResultStatus
    certain: bool

    @property
    def had_no_effect(self) -> bool:
        """Whether the call certainly failed. Any other write must be taken to have happened."""
        return self == FAILURE


SUCCESS = ToolOutcome("success", certain=True)
FAILURE = ToolOutcome("failure", certain=True)
PARTIAL = ToolOutcome("partial", certain=True)
PENDING = ToolOutcome("pending", certain=False)
UNKNOWN = ToolOutcome("failure", certain=False)
"""The agent was told of a failure, but the work may have been done, as after a timeout."""

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_LOOKUP_VERBS = ("get", "list", "find", "search", "lookup", "fetch", "read", "view", "show", "describe")
_STEM_LENGTH = 5
_MAX_NAME_CHARACTERS = 100


def split_words(name: str) -> tuple[str, ...]:
    """Split a name or a status into lower-case words, however it is spelled: `timedOut`, `TIMED_OUT`."""
    return _split(name[:_MAX_NAME_CHARACTERS])


@lru_cache(maxsize=4096)  # the same few field names occur in the results of every session
def _split(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD_BREAK.split(name) if word)


@dataclass(frozen=True, slots=True)
class CallIntent:
    """What a tool call set out to do. It decides whether a word in the result is about the call itself."""

    call: ToolCall
    read_only: bool

    @property
    def is_lookup(self) -> bool:
        """Whether the call only fetches something, so that its result describes that thing and not the call.

        The tool's name is used as a hint here. It does not make the tool count as read-only anywhere else.
        """
        return self.read_only or (self._verb in _LOOKUP_VERBS and "or" not in split_words(self.call.name))

    @property
    def _verb(self) -> str:
        """The first word of the tool's name, after any prefix such as `mcp__shop__`."""
        name = self.call.name.rpartition("__")[2]
        return "".join(split_words(name)[:1])

    def asks_for(self, state: str) -> bool:
        """Return whether the call asked for this state, as `cancel_order` asks for "cancelled".

        An argument counts too: `set(to="pending")` asks for "pending".
        """
        words = split_words(state)
        if not words:
            return False
        verb = self._verb
        if len(verb) >= _STEM_LENGTH and words[0].startswith(verb[:_STEM_LENGTH]):
            return words[0].endswith("ed")
        arguments = self.call.parsed
        if not isinstance(arguments, dict):
            return False
        return any(isinstance(value, str) and split_words(value) == words for value in arguments.values())
