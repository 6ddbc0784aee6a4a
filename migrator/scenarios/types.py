"""The types of a scenario and of its result."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from migrator.config.model_config import ModelConfig, PlaybackConfig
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


class LenientSpec(BaseModel):
    """A part of a file whose unknown keys are ignored.

    PromptArena has many settings that do not bear on a result. Only turns and assertions are read strictly.
    """

    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)


@dataclass(frozen=True, slots=True)
class Assertion:
    """One thing that the agent's reply or its tool calls must satisfy."""

    kind: AssertionKind
    values: tuple[str, ...]
    """The words, patterns or tool names to look for."""
    message: str = ""


@dataclass(frozen=True, slots=True)
class ScriptedTurn:
    """What the user says in one turn, with the assertions about the reply."""

    text: str
    assertions: tuple[Assertion, ...] = ()


@dataclass(frozen=True, slots=True)
class Scenario:
    """A scripted conversation: the user's turns, and the instructions that the agent answers under."""

    id: str
    instructions: Instructions
    turns: tuple[ScriptedTurn, ...]
    assertions: tuple[Assertion, ...] = ()
    """The assertions about the conversation as a whole."""


@dataclass(frozen=True, slots=True)
class Suite:
    """The scenarios of one file, and the models to run them against."""

    scenarios: list[Scenario]
    providers: dict[str, ModelConfig | PlaybackConfig]
    """The models, by id. If there are none, the agent of migrator.toml answers."""


class AssertionResult(Frozen):
    """The result of one assertion, with the reason if it failed."""

    type: AssertionKind
    passed: bool | None
    """None if there was no reply to check."""
    detail: str


class TurnResult(Frozen):
    """The agent's reply in one turn of a scenario, with the results of that turn's assertions."""

    turn: int
    input: str
    reply: str = ""
    tool_calls: list[str] = []
    error: str = ""
    assertions: list[AssertionResult]


class ScenarioResult(Frozen):
    """The result of running one scenario against one provider."""

    scenario: str
    provider: str
    level: Level
    verdict: Verdict
    turns: list[TurnResult]
    assertions: list[AssertionResult]

    @property
    def all_assertions(self) -> list[AssertionResult]:
        return [*(result for turn in self.turns for result in turn.assertions), *self.assertions]
