"""Describes a LangChain agent's tools, offers them as a pin defines them, and translates calls to renamed ones.

Only the model sees a new name. The graph's state has the app's own, so approvals, limits and the tool node work as
the app wrote them, and a call that waits for approval still runs after a move or a rollback.
"""

import copy
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from migrator.core.instructions import tool_name
from migrator.core.values import JsonObject
from migrator.hooks.agent_changes import ServedTool
from migrator.hooks.name_translation import NameTranslation

M = TypeVar("M", bound=BaseMessage)
_HANDOFF_NAME = re.compile(r"(?:transfer|transfer_back|handoff)_to_(.+)")
_HANDOFF_KEYS = ("handoffTo", "__handoff_destination")
"""Where a tool's metadata may name the agent that it hands off to. LangGraph's own libraries set the second."""
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")


def is_hosted(tool: object) -> bool:
    """Whether the vendor defines the tool, as it does its web search."""
    if not isinstance(tool, dict):
        return False
    return "function" not in tool and not ("name" in tool and tool.get("type", "function") == "function")


def definition_of(tool: Any, agents: Collection[str] = ()) -> JsonObject:
    """Returns a tool in the OpenAI chat shape, marked as a handoff if it is one to any of `agents`."""
    definition = convert_to_openai_tool(tool)
    if destination := _handoff_destination(tool, tool_name(definition), agents):
        return definition | {"annotations": {"handoffTo": destination}}
    return definition


def definitions_of(tools: Iterable[Any], agents: Collection[str] = ()) -> list[JsonObject]:
    return [definition_of(tool, agents) for tool in tools if not is_hosted(tool)]


def _handoff_destination(tool: Any, name: str, agents: Collection[str]) -> str | None:
    metadata = getattr(tool, "metadata", None) or {}
    for key in _HANDOFF_KEYS:
        if key in metadata:
            return str(metadata[key])
    # The name alone is not enough: `transfer_to_savings` may move money.
    if named := _HANDOFF_NAME.fullmatch(name):
        return next((agent for agent in (named[1], f"{named[1]}_agent") if agent in agents), None)
    return None


class RedefinedTool(dict[str, Any]):
    """A pin's definition of one of the app's tools.

    It is a dict, since LangChain refuses a tool object whose name the tool node does not know. Its attributes are
    those of the app's tool, so a later middleware that picks tools by `tool.name` still finds it.
    """

    def __init__(self, function: JsonObject, own_tool: Any) -> None:
        super().__init__(function)
        self._own_tool = own_tool

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._own_tool, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(copy.deepcopy(dict(self), memo), self._own_tool)


def tools_to_offer(own_tools: Iterable[Any], served: Sequence[ServedTool]) -> list[Any]:
    """Returns the served tools and the hosted ones, in the app's order."""
    by_own_name = {tool.own_name: tool for tool in served}
    offered = []
    for tool in own_tools:
        if is_hosted(tool):
            offered.append(tool)
            continue
        definition = definition_of(tool)
        pinned = by_own_name.get(tool_name(definition))
        if pinned and pinned.is_changed and "function" in definition:
            offered.append(RedefinedTool(definition["function"] | pinned.function, tool))
        elif pinned:
            offered.append(tool)
    return offered


class CallRenamer(NameTranslation):
    """Translates the names of tools and of their arguments in LangChain's messages."""

    def in_message(self, message: M) -> M:
        """Returns the message with its calls translated, in each place where LangChain keeps a copy of them."""
        if isinstance(message, ToolMessage) and message.name and message.name in self.tools:
            return message.model_copy(update={"name": self.tools[message.name]})
        if not isinstance(message, AIMessage):
            return message
        if not any(call["name"] in self.tools for call in (*message.tool_calls, *message.invalid_tool_calls)):
            return message
        update: JsonObject = {
            "tool_calls": list(map(self._in_call, message.tool_calls)),
            "invalid_tool_calls": list(map(self._in_call, message.invalid_tool_calls)),
            "additional_kwargs": self._in_vendor_fields(message.additional_kwargs),
        }
        if isinstance(message.content, list):
            update["content"] = list(map(self._in_block, message.content))
        return message.model_copy(update=update)

    def in_tool_choice(self, choice: Any) -> Any:
        if isinstance(choice, str):
            return self.tools.get(choice, choice)
        if isinstance(choice, dict):
            return self._in_call(choice)
        return choice

    def _in_block(self, block: Any) -> Any:
        if isinstance(block, dict) and block.get("type") in _CALL_BLOCKS:
            return self._in_call(block)
        return block

    def _in_vendor_fields(self, fields: JsonObject) -> JsonObject:
        translated = dict(fields)
        if fields.get("function_call"):
            translated["function_call"] = self._in_call(fields["function_call"])
        if fields.get("tool_calls"):
            translated["tool_calls"] = list(map(self._in_call, fields["tool_calls"]))
        return translated

    def _in_call(self, call: Mapping[str, Any]) -> JsonObject:
        if "function" in call:
            return {**call, "function": self._in_call(call["function"])}
        name = call.get("name", "")
        if name not in self.tools:
            return dict(call)
        keys = call.keys() & {"args", "input", "arguments", "partial_json"}
        arguments = {key: _with_keys_renamed(call[key], self.arguments[name]) for key in keys}
        return {**call, **arguments, "name": self.tools[name]}


def _with_keys_renamed(arguments: Any, names: Mapping[str, str]) -> Any:
    """Renames the keys of a call's arguments, which are an object or its JSON text."""
    if isinstance(arguments, dict):
        return {names.get(key, key): value for key, value in arguments.items()}
    if isinstance(arguments, str) and names:
        with suppress(ValueError):  # the framework tells the model that its arguments are not JSON
            return json.dumps(_with_keys_renamed(json.loads(arguments), names), ensure_ascii=False)
    return arguments
