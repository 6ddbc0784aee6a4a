"""Defines what a check from a plug-in is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class CheckedCall:
    """One tool call, under the name that the new instructions give the tool."""

    name: str
    arguments: Any
    """The arguments, parsed from JSON. If the model wrote something else, this is that text."""
    result: str | None = None
    """The tool's result, or None if there is none, as when a replay makes a call that the recording lacks."""
    state_changing: bool = True


@dataclass(frozen=True, slots=True)
class TurnSide:
    """What the agent did in one turn, either in the recording or in a replay."""

    text: str
    """Everything that the agent said in the turn."""
    calls: tuple[CheckedCall, ...] = ()


@dataclass(frozen=True, slots=True)
class CheckedTurn:
    """One turn for a check to judge. Nothing in it says which instructions it was replayed under."""

    user_input: str
    recorded: TurnSide
    replayed: TurnSide
    history: tuple[dict[str, Any], ...] = ()
    """The messages before the turn, in the OpenAI chat shape."""
    context: dict[str, Any] = field(default_factory=dict)
    """The values that the app gave for the prompt's slots."""


@dataclass(frozen=True, slots=True)
class CheckFinding:
    """One fault that a check found in the replayed side of a turn."""

    description: str
    """What is wrong. It goes into the session's report only, so it may quote the conversation."""
    about: str = ""
    """A fixed name for this kind of fault, which gives it a cause of its own. It goes into the audit log."""
    critical: bool = False
    """Whether its cause is firm, so that a session which shows it is rolled back at once."""
