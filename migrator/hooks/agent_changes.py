"""Works out what must change in an agent's requests to make them the pin's, and how a request differs from the pin.

Whatever already equals the pin is left untouched. So an app on its own instructions sends what it would without
the hook.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from migrator.core.instructions import Instructions, ToolRename, is_handoff, normalize_prompt, tool_name
from migrator.core.model_settings import Api, canonical_settings
from migrator.core.renames import argument_names, own_argument, own_name
from migrator.core.turn_reports import Part
from migrator.core.values import JsonObject

_SENT_KEYS = ("name", "description", "parameters")


@dataclass(frozen=True)
class AppAgent:
    """One of the app's agents, as it is about to call the model."""

    name: str
    is_main: bool
    own: Instructions
    """What it would send without the hook: its prompt as the app filled it, its functions and handoffs, and its model."""
    is_dynamic: bool = False
    """Whether the app builds the prompt anew for each turn."""
    disabled_tools: frozenset[str] = frozenset()
    """The tools that it has, but that the app does not offer on this call."""
    fixed: Mapping[Part, str] = field(default_factory=dict)
    """The parts that the hook cannot change, each with the reason."""
    api: Api | None = None
    """The API that its model calls, if the hook can tell."""


@dataclass(frozen=True)
class ServedTool:
    """One of the app's tools, as the model is to be offered it."""

    own_name: str
    function: JsonObject
    """The `name`, `description` and `parameters` to send."""
    is_changed: bool = False
    """Whether `function` differs from the app's own definition."""
    own_arguments: Mapping[str, str] = field(default_factory=dict)
    """The app's name for each renamed argument, by the name that the model uses."""

    @property
    def name(self) -> str:
        return str(self.function["name"])

    @property
    def is_renamed(self) -> bool:
        """Whether the model has another name than the app for the tool, or for one of its arguments."""
        return self.name != self.own_name or bool(self.own_arguments)

    def to_own_arguments(self, arguments: Mapping[str, Any]) -> JsonObject:
        """Returns a call's arguments under the names that the app's tool takes."""
        return {self.own_arguments.get(name, name): value for name, value in arguments.items()}


@dataclass(frozen=True)
class Changes:
    """What a hook is to change in an agent's requests. `Changes()` leaves them as they are."""

    prompt: str | None = None
    tools: list[ServedTool] | None = None
    """Every function and handoff to offer, in the app's order."""
    model_name: str | None = None
    settings: JsonObject = field(default_factory=dict)
    """The settings to add or replace, as the pin spells them."""
    unset_settings: frozenset[str] = frozenset()
    """The app's settings to leave out, as `canonical_settings` spells them."""


def changes_for(agent: AppAgent, pinned: Instructions) -> Changes:
    """Returns what must change for the agent to send `pinned`, whose slots are filled already."""
    own = agent.own
    changes = Changes(tools=_changed_tools(own, pinned), unset_settings=_unset_settings(own, pinned))
    if pinned.prompt and normalize_prompt(pinned.prompt) != normalize_prompt(own.prompt):
        changes = replace(changes, prompt=pinned.prompt)
    settings = {
        key: copy.deepcopy(value)
        for key, value in pinned.model.items()
        if value is not None and value != own.model.get(key)
    }
    return replace(changes, model_name=settings.pop("name", None), settings=settings)


def missing_tools(agent: AppAgent, pinned: Instructions) -> list[str]:
    """Returns the pinned tools that the app does not have, under their own names or under earlier ones."""
    available = agent.own.tool_names | agent.disabled_tools
    functions = (tool_name(tool) for tool in pinned.tools if not is_handoff(tool))
    return [name for name in functions if own_name(name, pinned.renames, available) is None]


def differences(agent: AppAgent, pinned: Instructions, sent: Instructions) -> list[str]:
    """Names each part in which what the agent `sent` is not `pinned`."""
    found = []
    if _lacks_prompt(agent.own.prompt, pinned.prompt, sent.prompt):
        found.append("prompt")
    found += [f"tool {name}" for name in sorted({*_differing_tools(agent, pinned, sent)})]
    found += [f"model {key}" for key in sorted({*_differing_settings(pinned, sent)})]
    return found


# Tools


def _function_of(tool: JsonObject) -> JsonObject:
    function = tool.get("function", tool)
    return {key: function[key] for key in _SENT_KEYS if function.get(key)}


def _changed_tools(own: Instructions, pinned: Instructions) -> list[ServedTool] | None:
    served = _served_tools(own, pinned)
    if len(served) == len(own.tools) and not any(tool.is_changed for tool in served):
        return None
    return served


def _served_tools(own: Instructions, pinned: Instructions) -> list[ServedTool]:
    """Returns the app's tools that the pin names, or all if it says nothing of tools. A handoff always stays."""
    names_tools = bool(pinned.tools) or pinned.no_tools
    by_own_name = {own_name(tool_name(tool), pinned.renames, own.tool_names): tool for tool in pinned.tools}
    served = []
    for tool in own.tools:
        name = tool_name(tool)
        if name in by_own_name:
            served.append(_served_as(tool, by_own_name[name], pinned.renames))
        elif is_handoff(tool) or not names_tools:
            served.append(ServedTool(name, _function_of(tool)))
    return served


def _served_as(own: JsonObject, pinned: JsonObject, renames: Sequence[ToolRename]) -> ServedTool:
    function = _function_of(own) | copy.deepcopy(_function_of(pinned))
    own_arguments = {}
    taken = argument_names(own)
    for argument in argument_names(pinned):
        earlier = own_argument(tool_name(pinned), argument, renames, taken)
        if earlier and earlier != argument:
            own_arguments[argument] = earlier
    return ServedTool(tool_name(own), function, function != _function_of(own), own_arguments)


def _differing_tools(agent: AppAgent, pinned: Instructions, sent: Instructions) -> Iterator[str]:
    if not pinned.tools and not pinned.no_tools:
        return
    yield from missing_tools(agent, pinned)
    expected = {tool.name: tool.function for tool in _served_tools(agent.own, pinned)}
    offered = {tool_name(tool): _function_of(tool) for tool in sent.tools}
    for name in expected.keys() | offered.keys():
        if expected.get(name) != offered.get(name):
            yield name


# The prompt and the model


def _lacks_prompt(own: str, pinned: str, sent: str) -> bool:
    """Whether the pinned prompt was not sent. A framework may add text of its own around it."""
    own, pinned, sent = map(normalize_prompt, (own, pinned, sent))
    if not pinned or own == pinned:
        return pinned not in sent
    # A new prompt may be a part of the app's own, so finding it is not enough.
    return pinned not in sent or (pinned in own and own in sent)


def _settings_of(instructions: Instructions) -> JsonObject:
    model = instructions.model
    return canonical_settings({key: model[key] for key in model if key != "name" and model[key] is not None})


def _removed_settings(pinned: Instructions) -> set[str]:
    nulls = (key for key, value in pinned.model.items() if value is None)
    removed = canonical_settings({**pinned.removed_settings, **dict.fromkeys(nulls)})
    return removed.keys() - _settings_of(pinned).keys()


def _unset_settings(own: Instructions, pinned: Instructions) -> frozenset[str]:
    return frozenset(_removed_settings(pinned) & _settings_of(own).keys())


def _differing_settings(pinned: Instructions, sent: Instructions) -> Iterator[str]:
    if pinned.model.get("name") not in (None, sent.model.get("name")):
        yield "name"
    sent_settings = _settings_of(sent)
    yield from _removed_settings(pinned) & sent_settings.keys()
    for key, value in _settings_of(pinned).items():
        if sent_settings.get(key) != value:
            yield key
