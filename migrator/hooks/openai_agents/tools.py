"""Describes the tools of an Agents SDK app, and offers them to the model as the pin defines them.

The SDK goes on running the app's own tools. A renamed tool has its new name only between the hook and the model,
so approvals, guardrails and the stored session are the same before a move, after it, and after a rollback.
"""

import copy
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from agents import FunctionTool, Handoff, Tool, UserError
from agents.strict_schema import ensure_strict_json_schema

from migrator.core.values import JsonObject
from migrator.hooks.agent_changes import ServedTool

Offer = TypeVar("Offer", FunctionTool, Handoff[Any, Any])
_FUNCTION_FIELDS = ("name", "description", "params_json_schema")
_HANDOFF_FIELDS = ("tool_name", "tool_description", "input_json_schema")


def definition(tool: FunctionTool | Handoff[Any, Any]) -> JsonObject:
    """Returns a function or a handoff in the shape that instructions use."""
    name, description, schema = (getattr(tool, field) for field in _fields_of(tool))
    function = {"name": name, "description": description, "parameters": schema}
    defined: JsonObject = {"type": "function", "function": function}
    if isinstance(tool, Handoff):
        defined["annotations"] = {"handoffTo": tool.agent_name}
    elif (hints := getattr(tool, "mcp_annotations", None)) and hints.model_dump(by_alias=True)[
        "readOnlyHint"
    ]:
        defined["annotations"] = {"readOnlyHint": True}
    return defined


def is_from_mcp(tool: FunctionTool) -> bool:
    origin = getattr(tool, "_tool_origin", None)
    return origin is not None and origin.type == "mcp"


def _fields_of(tool: FunctionTool | Handoff[Any, Any]) -> tuple[str, str, str]:
    if isinstance(tool, Handoff):
        return _HANDOFF_FIELDS
    return _FUNCTION_FIELDS


class ToolNames:
    """Translates calls between the names that the app has and those that the model is offered."""

    def __init__(self, served: Iterable[ServedTool] = (), own_functions: Iterable[str] = ()) -> None:
        self.served = {tool.own_name: tool for tool in served}
        self.withdrawn = set(own_functions) - self.served.keys()
        renamed = [tool for tool in self.served.values() if tool.is_renamed]
        self._by_own_name = {tool.own_name: tool for tool in renamed}
        self._by_new_name = {tool.name: tool for tool in renamed}

    @property
    def differ(self) -> bool:
        return bool(self._by_own_name or self.withdrawn)

    def offered_as(self, own_name: str) -> str | None:
        if own_name in self.withdrawn:
            return None
        if tool := self._by_own_name.get(own_name):
            return tool.name
        return own_name

    def for_model(self, history: Any) -> Any:
        """Returns the history with its calls under the new names, so that the model sees one name for each tool."""
        if not self._by_own_name or isinstance(history, str):
            return history
        return list(map(self._item_for_model, history))

    def _item_for_model(self, item: Any) -> Any:
        match item:
            case {"type": "function_call", "name": name, "arguments": arguments} if name in self._by_own_name:
                tool = self._by_own_name[name]
                new_names = {own: new for new, own in tool.own_arguments.items()}
                return {**item, "name": tool.name, "arguments": _with_keys_renamed(arguments, new_names)}
        return item

    def for_app(self, item: Any) -> Any:
        """Returns an item of the model's reply under the app's own names."""
        if item.type != "function_call":
            return item
        return self._call_for_app(item)

    def event_for_app(self, event: Any) -> Any:
        if not self.differ:
            return event
        if item := getattr(event, "item", None):
            return event.model_copy(update={"item": self.for_app(item)})
        if (response := getattr(event, "response", None)) and response.output:
            output = list(map(self.for_app, response.output))
            return event.model_copy(update={"response": response.model_copy(update={"output": output})})
        return event

    def _call_for_app(self, call: Any) -> Any:
        if tool := self._by_new_name.get(call.name):
            arguments = _with_keys_renamed(call.arguments, tool.own_arguments)
            return call.model_copy(update={"name": tool.own_name, "arguments": arguments})
        if call.name in self.withdrawn:
            # The SDK still has this tool, and would run it. Under this name it is treated as any unknown tool.
            return call.model_copy(update={"name": f"withdrawn_{call.name}"[:64]})
        return call


def _with_keys_renamed(arguments: str, names: Mapping[str, str]) -> str:
    try:
        values = json.loads(arguments)
    except (TypeError, ValueError):
        return arguments  # the SDK tells the model that they are not JSON
    if not isinstance(values, dict) or names.keys().isdisjoint(values):
        return arguments
    return json.dumps({names.get(key, key): value for key, value in values.items()}, ensure_ascii=False)


def served_tools(
    tools: list[Tool], handoffs: list[Handoff[Any, Any]], names: ToolNames
) -> tuple[list[Tool], list[Handoff[Any, Any]]]:
    """Returns the tools and the handoffs to offer. Hosted tools stay as they are."""
    offered: list[Tool] = []
    for tool in tools:
        if not isinstance(tool, FunctionTool):
            offered.append(tool)
        elif tool.name not in names.withdrawn:
            offered.append(_redefined(tool, names.served.get(tool.name)))
    return offered, [_redefined(one, names.served.get(one.tool_name)) for one in handoffs]


def _redefined(own: Offer, served: ServedTool | None) -> Offer:
    if served is None or not served.is_changed:
        return own
    name_field, description_field, schema_field = _fields_of(own)
    tool = copy.copy(own)
    setattr(tool, name_field, served.name)
    setattr(tool, description_field, served.function.get("description", ""))
    schema = served.function.get("parameters", getattr(own, schema_field))
    if schema != getattr(own, schema_field):
        setattr(tool, schema_field, schema)
        tool.strict_json_schema = own.strict_json_schema and _is_strict(schema)
    return tool


def _is_strict(schema: JsonObject) -> bool:
    """Whether OpenAI takes the schema in strict mode as it is. If not, it is sent as pinned, without that mode."""
    try:
        strict = ensure_strict_json_schema(copy.deepcopy(schema))
    except (UserError, TypeError, ValueError):
        return False
    return bool(_comparable(strict) == _comparable(schema))


def _comparable(schema: Any) -> Any:
    """Returns a schema with each `required` sorted, and left out if it is empty."""
    if isinstance(schema, list):
        return list(map(_comparable, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: _comparable(value) for key, value in schema.items()}
    if isinstance(plain.get("required"), list) and (required := sorted(plain.pop("required"))):
        plain["required"] = required
    return plain
