"""The outcomes that a tool call can have, and the call that one is read for."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from migrator.core.messages import ToolCall
from migrator.core.snapshots import ResultStatus


class ToolOutcome(NamedTuple):
    """What a result reports, and whether that settles if the call took effect."""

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
_LOOKS_UP = ("get", "list", "find", "search", "lookup", "fetch", "read", "view", "show", "describe")
_STEM = 5
_LONGEST_NAME = 100


def words_of(name: str) -> tuple[str, ...]:
    """Split a name or a status into lower-case words, however it is spelled: `timedOut`, `TIMED_OUT`."""
    return _split(name[:_LONGEST_NAME])


@lru_cache(maxsize=4096)  # a fleet's results share their few field names
def _split(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD_BREAK.split(name) if word)


@dataclass(frozen=True, slots=True)
class Asked:
    """What a call asked for, which decides whether a word in its result is about the call itself."""

    call: ToolCall
    read_only: bool

    @property
    def looks_up(self) -> bool:
        """Whether its result describes something else. The name is a hint here, and makes no tool read-only."""
        return self.read_only or (self._verb in _LOOKS_UP and "or" not in words_of(self.call.name))

    @property
    def _verb(self) -> str:
        """The first word of the tool's name, after any prefix such as `mcp__shop__`."""
        name = self.call.name.rpartition("__")[2]
        return "".join(words_of(name)[:1])

    def wants(self, state: str) -> bool:
        """Whether it asked for this state: "cancelled" of `cancel_order`, or "pending" of `set(to="pending")`."""
        words = words_of(state)
        if not words:
            return False
        verb = self._verb
        if len(verb) >= _STEM and words[0].startswith(verb[:_STEM]):
            return words[0].endswith("ed")
        arguments = self.call.parsed
        if not isinstance(arguments, dict):
            return False
        return any(isinstance(value, str) and words_of(value) == words for value in arguments.values())
