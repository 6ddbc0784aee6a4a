"""Offers a Pydantic AI agent's tools as the pin defines them, and turns the model's calls back into the app's own."""

import copy
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

from pydantic_ai import (
    Agent,
    FinalResultEvent,
    FunctionToolset,
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    ModelSettings,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    ToolCallPart,
    ToolCallPartDelta,
    ToolDefinition,
    ToolReturnPart,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ToolOrOutput

from migrator.core.instructions import tool_name
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object
from migrator.hooks.agent_changes import ServedTool

P = TypeVar("P")


def definition_of(tool: ToolDefinition) -> JsonObject:
    """Returns a tool in the OpenAI chat shape.

    An output tool ends the run, and only the app knows what comes next. So it is marked as a handoff with no name.
    """
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
    definition: JsonObject = {"type": "function", "function": {k: v for k, v in function.items() if v}}
    if tool.kind == "output":
        definition["annotations"] = {"handoffTo": ""}
    elif tool.annotations and tool.annotations.read_only:
        definition["annotations"] = {"readOnlyHint": True}
    return definition


def offered_tools(parameters: ModelRequestParameters) -> list[JsonObject]:
    """Returns a request's tools, without the framework's own and those that the model has to search for."""
    tools = [tool for tool in parameters.function_tools if not (tool.defer_loading or tool.tool_kind)]
    return [definition_of(tool) for tool in (*tools, *parameters.output_tools)]


def tools_not_offered(agent: Agent[Any, Any] | None, offered: list[JsonObject]) -> frozenset[str]:
    """Returns the names of the agent's functions that a `prepare` or a filter has left out of this request."""
    names: set[str] = set()

    def collect(toolset: object) -> None:
        if isinstance(toolset, FunctionToolset):
            names.update(toolset.tools)

    for toolset in agent.toolsets if agent else ():
        toolset.apply(collect)
    return frozenset(names.difference(map(tool_name, offered)))


@dataclass(frozen=True)
class ToolChanges:
    """How the tools that the model is offered differ from the app's. `ToolChanges()` changes nothing."""

    changed: Mapping[str, ServedTool] = field(default_factory=dict)
    """The tools that have another definition, by the app's name."""
    removed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, own: list[JsonObject], served: Sequence[ServedTool] | None) -> Self:
        if served is None:
            return cls()
        removed = frozenset(map(tool_name, own)).difference(tool.own_name for tool in served)
        return cls({tool.own_name: tool for tool in served if tool.is_changed}, removed)

    # On the way to the model

    def in_parameters(self, parameters: ModelRequestParameters) -> ModelRequestParameters:
        if not (self.changed or self.removed):
            return parameters
        return replace(
            parameters,
            function_tools=self._served_definitions(parameters.function_tools),
            output_tools=self._served_definitions(parameters.output_tools),
        )

    def _served_definitions(self, tools: list[ToolDefinition]) -> list[ToolDefinition]:
        served = []
        for tool in tools:
            if changed := self.changed.get(tool.name):
                tool = replace(
                    tool,
                    name=changed.name,
                    description=changed.function.get("description"),
                    parameters_json_schema=changed.function.get("parameters", tool.parameters_json_schema),
                )
            elif tool.name in self.removed:
                continue
            served.append(tool)
        return served

    def in_settings(self, settings: ModelSettings | None) -> ModelSettings | None:
        """Returns the settings with the served names in a `tool_choice` that lists tools."""
        if settings is None:
            return None
        match settings.get("tool_choice"):
            case list(names):
                return {**settings, "tool_choice": self._served_names(names)}
            case ToolOrOutput(function_tools=names):
                return {**settings, "tool_choice": ToolOrOutput(self._served_names(names))}
        return settings

    def _served_names(self, names: Sequence[str]) -> list[str]:
        kept = (name for name in names if name not in self.removed)
        return [self.changed[name].name if name in self.changed else name for name in kept]

    def as_served(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """Returns a history whose calls have the names that the model knows the tools by."""
        if not self.changed:
            return messages
        served = [copy.copy(message) for message in messages]
        for message in served:
            message.parts = list(map(self._served_part, message.parts))
        return served

    def _served_part(self, part: Any) -> Any:
        if not isinstance(part, ToolCallPart | ToolReturnPart) or part.tool_name not in self.changed:
            return part
        tool = self.changed[part.tool_name]
        if isinstance(part, ToolReturnPart):
            return replace(part, tool_name=tool.name)
        return _renamed(part, tool.name, {own: served for served, own in tool.own_arguments.items()})

    # On the way back

    def as_own(self, response: ModelResponse) -> ModelResponse:
        if not self.changed:
            return response
        return replace(response, parts=list(map(self.own_part, response.parts)))

    def stream_as_own(self, stream: StreamedResponse) -> StreamedResponse:
        if not any(tool.is_renamed for tool in self.changed.values()):
            return stream
        return cast(StreamedResponse, _OwnStream(stream, self))

    def own_part(self, part: P) -> P:
        if isinstance(part, ToolCallPart) and (tool := self.called_by(part)):
            return cast(P, _renamed(part, tool.own_name, tool.own_arguments))
        return part

    def called_by(self, call: ToolCallPart) -> ServedTool | None:
        return next((tool for tool in self.changed.values() if tool.name == call.tool_name), None)


def _renamed(call: ToolCallPart, name: str, argument_names: Mapping[str, str]) -> ToolCallPart:
    """Returns a call under other names. Arguments that are not a JSON object stay, for the framework to refuse."""
    arguments = as_object(call.args)
    if arguments.keys().isdisjoint(argument_names):
        return replace(call, tool_name=name)
    renamed = {argument_names.get(key, key): value for key, value in arguments.items()}
    if isinstance(call.args, str):
        return replace(call, tool_name=name, args=json.dumps(renamed, ensure_ascii=False))
    return replace(call, tool_name=name, args=renamed)


class _OwnStream:
    """A model's stream whose calls have the app's own names. In all else it is that stream."""

    _stream: StreamedResponse
    _tools: ToolChanges

    def __init__(self, stream: StreamedResponse, tools: ToolChanges) -> None:
        vars(self).update(_stream=stream, _tools=tools)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._stream, name, value)

    def get(self) -> ModelResponse:
        return self._tools.as_own(self._stream.get())

    async def __aiter__(self) -> AsyncIterator[ModelResponseStreamEvent]:
        # Half of a JSON object cannot be renamed, so such a call's arguments come in one piece, at its end.
        held_back: set[int] = set()
        async for event in self._stream:
            match event:
                case PartStartEvent(part=ToolCallPart() as call) if tool := self._tools.called_by(call):
                    call = self._tools.own_part(call)
                    if tool.own_arguments:
                        held_back.add(event.index)
                        call = replace(call, args=None)
                    yield replace(event, part=call)
                case PartDeltaEvent() if event.index in held_back:
                    pass
                case PartEndEvent(part=ToolCallPart() as call):
                    call = self._tools.own_part(call)
                    if event.index in held_back:
                        delta = ToolCallPartDelta(args_delta=call.args, tool_call_id=call.tool_call_id)
                        yield PartDeltaEvent(index=event.index, delta=delta)
                    yield replace(event, part=call)
                case FinalResultEvent(tool_name=str(name)):
                    yield replace(event, tool_name=self._tools.own_part(ToolCallPart(name)).tool_name)
                case _:
                    yield event
