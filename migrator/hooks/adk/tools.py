"""Describes and changes the tools of an ADK request.

A tool is renamed only on the way to the model and back. ADK, the app's callbacks and the stored session keep the
app's own names, so a call that waits for a confirmation or a result is untouched by a move or a rollback.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.transfer_to_agent_tool import TransferToAgentTool
from google.genai import types

from migrator.core.values import JsonObject
from migrator.formats.codecs.tools import decode_tools
from migrator.hooks.agent_changes import ServedTool

ADK_TOOLS = frozenset({"set_model_response", "finish_task"})
"""The tools by which ADK takes an agent's result. They are no part of its instructions, and always stay."""
_HANDOFF = "transfer_to_agent"


async def tool_definitions(agent: LlmAgent, context: ReadonlyContext | None = None) -> list[JsonObject]:
    """Returns the agent's tools and its handoff, for the `tools` of an instructions file."""
    # This is private to ADK. Imported here, its loss would not stop an app from starting.
    from google.adk.flows.llm_flows.extensions._agent_transfer import _get_transfer_targets

    tools: list[BaseTool] = await agent.canonical_tools(context)
    targets = [target.name for target in _get_transfer_targets(agent)]
    if targets and not any(tool.name == _HANDOFF for tool in tools):
        tools = [*tools, TransferToAgentTool(agent_names=targets)]
    return _definitions(filter(None, (tool._get_declaration() for tool in tools)))


def offered_tools(request: LlmRequest) -> list[JsonObject]:
    return _definitions(
        function for group in _groups(request) for function in group.function_declarations or ()
    )


def serve_tools(request: LlmRequest, tools: list[ServedTool], renames: "Renames") -> None:
    """Makes the request offer `tools` as its functions. Tools that the provider runs itself are kept."""
    served = {tool.own_name: tool for tool in tools}
    kept: list[Any] = []
    for group in request.config.tools or ():
        if not isinstance(group, types.Tool) or not group.function_declarations:
            kept.append(group)
            continue
        functions = []
        for function in group.function_declarations:
            if function.name in served:
                functions.append(_served_function(function, served[function.name]))
            elif function.name in ADK_TOOLS:
                functions.append(function)
            else:
                request.tools_dict.pop(function.name or "", None)  # a model may call a tool that it remembers
        changed = group.model_copy(update={"function_declarations": functions or None})
        if changed != types.Tool():
            kept.append(changed)
    request.config.tools = kept or None
    if not kept:
        request.config.tool_config = None
    renames.for_model(request)


class Renames:
    """Translates calls between the app's names for tools and arguments, and the names that the model is offered."""

    def __init__(self, tools: list[ServedTool]) -> None:
        renamed = [tool for tool in tools if tool.is_renamed]
        self._by_own_name = {tool.own_name: tool for tool in renamed}
        self._by_name = {tool.name: tool for tool in renamed}

    def for_model(self, request: LlmRequest) -> None:
        """Gives the calls in the request's history, and any tool that it forces, the new names."""
        if not self._by_own_name:
            return
        request.contents = [
            content.model_copy(update={"parts": list(map(self._part_for_model, content.parts or ()))})
            for content in request.contents
        ]
        tool_config = request.config.tool_config and request.config.tool_config.model_copy(deep=True)
        calling = tool_config and tool_config.function_calling_config
        if calling and calling.allowed_function_names:
            calling.allowed_function_names = list(map(self._new_name, calling.allowed_function_names))
            request.config.tool_config = tool_config

    def for_app(self, response: LlmResponse) -> LlmResponse:
        """Returns the response with the app's own names in its calls."""
        if not (self._by_name and response.content and response.content.parts):
            return response
        parts = list(map(self._part_for_app, response.content.parts))
        return response.model_copy(update={"content": response.content.model_copy(update={"parts": parts})})

    def _new_name(self, own_name: str) -> str:
        tool = self._by_own_name.get(own_name)
        return tool.name if tool else own_name

    def _part_for_model(self, part: types.Part) -> types.Part:
        if part.function_call and (tool := self._by_own_name.get(part.function_call.name or "")):
            new_arguments = {own: new for new, own in tool.own_arguments.items()}
            call = _renamed_call(part.function_call, tool.name, new_arguments)
            return part.model_copy(update={"function_call": call})
        if part.function_response and (tool := self._by_own_name.get(part.function_response.name or "")):
            result = part.function_response.model_copy(update={"name": tool.name})
            return part.model_copy(update={"function_response": result})
        return part

    def _part_for_app(self, part: types.Part) -> types.Part:
        if part.function_call and (tool := self._by_name.get(part.function_call.name or "")):
            call = _renamed_call(part.function_call, tool.own_name, tool.own_arguments)
            return part.model_copy(update={"function_call": call})
        return part


def _renamed_call(call: types.FunctionCall, name: str, arguments: Mapping[str, str]) -> types.FunctionCall:
    args = call.args and {arguments.get(key, key): value for key, value in call.args.items()}
    return call.model_copy(update={"name": name, "args": args})


def _served_function(own: types.FunctionDeclaration, tool: ServedTool) -> types.FunctionDeclaration:
    if not tool.is_changed:
        return own
    update = {"name": tool.name, "description": tool.function.get("description")}
    parameters = tool.function.get("parameters")
    if parameters != _parameters_schema(own):
        update |= {"parameters": None, "parameters_json_schema": parameters}
    return own.model_copy(update=update)


def _groups(request: LlmRequest) -> list[types.Tool]:
    return [tool for tool in request.config.tools or () if isinstance(tool, types.Tool)]


def _definitions(functions: Iterable[types.FunctionDeclaration]) -> list[JsonObject]:
    definitions = []
    for function in functions:
        definition: JsonObject = {
            "name": function.name,
            "description": function.description,
            "parameters": _parameters_schema(function),
        }
        if function.name == _HANDOFF:
            definition["annotations"] = {"handoffArgument": "agent_name"}
        if function.name not in ADK_TOOLS:
            definitions.append(definition)
    return decode_tools(definitions)


def _parameters_schema(function: types.FunctionDeclaration) -> Any:
    if function.parameters:
        return function.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return function.parameters_json_schema
