"""A scenario: user turns to say to a model, and what its replies must satisfy."""

from dataclasses import dataclass
from typing import Literal

from migrator.config.settings import ModelConfig, Playback
from migrator.core.instructions import Instructions
from migrator.core.reports import Level, Verdict
from migrator.core.values import Frozen

AssertionKind = Literal[
    "content_includes",
    "content_includes_any",
    "content_excludes",
    "content_matches",
    "tools_called",
    "tools_not_called",
]


@dataclass(frozen=True, slots=True)
class Assertion:
    kind: AssertionKind
    values: tuple[str, ...]
    message: str = ""


@dataclass(frozen=True, slots=True)
class Line:
    """What the user says in one turn."""

    text: str
    assertions: tuple[Assertion, ...] = ()


@dataclass(frozen=True, slots=True)
class Scenario:
    id: str
    instructions: Instructions
    lines: tuple[Line, ...]
    assertions: tuple[Assertion, ...] = ()
    """On the conversation as a whole."""


@dataclass(frozen=True, slots=True)
class Suite:
    scenarios: list[Scenario]
    providers: dict[str, ModelConfig | Playback]
    """By id. With none, the agent of migrator.toml answers."""


class AssertionResult(Frozen):
    type: AssertionKind
    passed: bool | None
    """None if there was no reply to hold it to."""
    detail: str


class TurnResult(Frozen):
    turn: int
    input: str
    reply: str = ""
    tool_calls: list[str] = []
    error: str = ""
    assertions: list[AssertionResult]


class ScenarioResult(Frozen):
    scenario: str
    provider: str
    level: Level
    verdict: Verdict
    turns: list[TurnResult]
    assertions: list[AssertionResult]

    @property
    def all_assertions(self) -> list[AssertionResult]:
        return [*(result for turn in self.turns for result in turn.assertions), *self.assertions]
