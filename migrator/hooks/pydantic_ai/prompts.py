"""Finds the app's prompt in a request of Pydantic AI, and puts the pinned one in its place."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Self

from pydantic_ai import Agent, InstructionPart, ModelMessage, ModelRequest, SystemPromptPart
from pydantic_ai.messages import CapabilityInstructionSource, ToolsetInstructionSource
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters


@dataclass(frozen=True)
class OwnPrompt:
    """An agent's prompt: its `system_prompt`, which the history stores, and then its instructions."""

    stored: list[SystemPromptPart]
    instructions: list[InstructionPart]
    is_dynamic: bool

    @classmethod
    def of(cls, agent: Agent[Any, Any] | None, request: ModelRequestContext) -> Self:
        parts = request.model_request_parameters.instruction_parts or []
        instructions = list(filter(_is_the_agents, parts))
        # The framework's public way to list an agent's system prompts would call the app's functions again.
        texts = agent._system_prompts if agent else ()
        functions = agent._system_prompt_functions if agent else ()
        stored = _opening_system_parts(request.messages)[: len(texts) + len(functions)]
        if stored and request.messages[0].run_id is None:  # no run wrote these, so they may be a summary
            stored = list(takewhile(lambda part: part.content in texts or part.dynamic_ref, stored))
        return cls(stored, instructions, bool(functions) or any(part.dynamic for part in instructions))

    @staticmethod
    def sent(messages: Sequence[ModelMessage], parameters: ModelRequestParameters) -> str:
        """Returns all that a request has for a prompt, whoever wrote it."""
        return _joined([*_opening_system_parts(messages), *(parameters.instruction_parts or [])])

    @property
    def text(self) -> str:
        return _joined([*self.stored, *self.instructions])

    def served(
        self, request: ModelRequestContext, pinned: str | None, is_old_prompt: Callable[[str], bool]
    ) -> ModelRequestContext:
        """Returns the request with the `pinned` prompt, if there is one, and without old prompts in its history."""
        others = _opening_system_parts(request.messages)[len(self.stored) :]
        dropped = [part for part in others if is_old_prompt(part.content)]
        if others and is_old_prompt(_joined(others)):
            dropped = others
        if pinned is not None:
            dropped += self.stored
            request = _with_instructions(request, pinned)
        if not dropped:
            return request
        first, *rest = request.messages
        assert isinstance(first, ModelRequest)
        if parts := [part for part in first.parts if part not in dropped]:
            rest.insert(0, replace(first, parts=parts))
        return replace(request, messages=rest)


def _with_instructions(request: ModelRequestContext, pinned: str) -> ModelRequestContext:
    parameters = request.model_request_parameters
    others = [part for part in parameters.instruction_parts or [] if not _is_the_agents(part)]
    parameters = replace(parameters, instruction_parts=[InstructionPart(pinned), *others])
    return replace(request, model_request_parameters=parameters)


def _is_the_agents(part: InstructionPart) -> bool:
    """Whether a part is not a named toolset's or capability's, nor one whose changes the history carries."""
    if part.on_change == "append":
        return False
    source = part.id and part.id.source
    return not isinstance(source, ToolsetInstructionSource | CapabilityInstructionSource)


def _opening_system_parts(messages: Sequence[ModelMessage]) -> list[SystemPromptPart]:
    opening = []
    for part in messages[0].parts:
        if not isinstance(part, SystemPromptPart):
            break
        opening.append(part)
    return opening


def _joined(parts: Iterable[SystemPromptPart | InstructionPart]) -> str:
    return "\n\n".join(part.content for part in parts).strip()
