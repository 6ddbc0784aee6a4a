"""Defines the copy of an agent that `PinnedRunner.turn` yields, which ties a run to its turn."""

import copy
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from agents import Agent, FunctionTool, Model

from migrator.core.instructions import Instructions
from migrator.hooks.agent_changes import AppAgent, changes_for
from migrator.hooks.openai_agents.model_names import NamedModel
from migrator.hooks.openai_agents.settings import SettingsDialect
from migrator.hooks.openai_agents.tools import ToolNames, definition

_MARK = "_migrator_stand_in"


class AgentStandIn:
    """A copy of the app's agent that shows the pin. When it is run, the app's own agent runs in its place."""

    def __init__(self, own: Agent[Any], shown: dict[str, Any], start_run: Callable[[Any, Any], Any]) -> None:
        self.own = own
        self.start_run = start_run
        self._shown = shown
        self.agent = copy.copy(own)
        vars(self.agent).update(shown)
        vars(self.agent).update(_fields_of(self.agent))
        # A RunState that is loaded with the copy runs the copy itself, which must then ask for the app's prompt.
        vars(self.agent).update(
            {_MARK: self, "clone": self._clone, "get_system_prompt": own.get_system_prompt}
        )
        self._unedited = _fields_of(self.agent)

    def agent_to_run(self) -> Agent[Any]:
        """Returns the app's own agent, or a clone of it if the app has edited the copy."""
        if edits := self._edits():
            return self.own.clone(**edits)
        return self.own

    def _edits(self) -> dict[str, Any]:
        now = _fields_of(self.agent)
        return {name: value for name, value in now.items() if not _same(value, self._unedited[name])}

    def _clone(self, **edits: Any) -> Agent[Any]:
        """Clones the copy, so that the clone belongs to the same turn."""
        edits = self._edits() | edits
        shown = {name: value for name, value in self._shown.items() if name not in edits}
        return AgentStandIn(self.own.clone(**edits), shown, self.start_run).agent


def _fields_of(agent: Agent[Any]) -> dict[str, Any]:
    """Returns the agent's fields with each list copied, so that adding to one changes no other agent."""
    values = {field.name: getattr(agent, field.name) for field in fields(agent) if field.init}
    return values | {name: list(value) for name, value in values.items() if isinstance(value, list)}


def _same(one: object, other: object) -> bool:
    # Agents that hand off to each other cannot be compared with `==`, which would follow the cycle for ever.
    if isinstance(one, list) and isinstance(other, list):
        return list(map(id, one)) == list(map(id, other))
    return one is other


def pinned_fields(agent: Agent[Any], pinned: Instructions) -> dict[str, Any]:
    """Returns the fields in which the pin differs from the agent, for an app that reads them from the copy."""
    functions = [tool for tool in agent.tools if isinstance(tool, FunctionTool)]
    dialect = SettingsDialect.of(agent.model)
    own = Instructions("", list(map(definition, functions)), dialect.read(agent.model_settings))
    changes = changes_for(AppAgent(agent.name, is_main=True, own=own), pinned)
    shown: dict[str, Any] = {}
    if changes.prompt:
        shown["instructions"] = changes.prompt
    if changes.tools is not None:
        withdrawn = ToolNames(changes.tools, own.tool_names).withdrawn
        shown["tools"] = [tool for tool in agent.tools if tool.name not in withdrawn]
    if changes.model_name:
        shown["model"] = _model_named(agent.model, changes.model_name)
    if changes.settings or changes.unset_settings:
        shown["model_settings"] = dialect.changed(
            agent.model_settings, changes.settings, changes.unset_settings
        )
    return shown


def _model_named(model: Model | str | None, name: str) -> Model | str:
    if not isinstance(model, Model):
        return name
    if renamed := NamedModel.of(model, model, None).renamed(name):
        return renamed.model
    return model


def stand_in_of(agent: Agent[Any]) -> AgentStandIn | None:
    stand_in = getattr(agent, _MARK, None)
    if isinstance(stand_in, AgentStandIn):
        return stand_in
    return None


def own_agent(agent: Agent[Any]) -> Agent[Any]:
    """Returns the app's own agent for a copy that a turn has yielded, and any other agent as it is."""
    if stand_in := stand_in_of(agent):
        return stand_in.own
    return agent
