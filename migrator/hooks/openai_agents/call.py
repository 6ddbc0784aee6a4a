"""Makes one model call of the Agents SDK the pin's, and reports what it then sends."""

from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
)
from agents.models import get_default_model_settings

from migrator.core.instructions import Instructions
from migrator.core.turn_reports import Part
from migrator.core.values import JsonObject
from migrator.hooks.agent_changes import AppAgent, Changes
from migrator.hooks.open_turn import OpenTurn
from migrator.hooks.openai_agents.model import SdkRequest, ServedRequest
from migrator.hooks.openai_agents.model_names import NamedModel
from migrator.hooks.openai_agents.settings import SettingsDialect, only_shared
from migrator.hooks.openai_agents.stand_in import own_agent
from migrator.hooks.openai_agents.team import handoffs_of
from migrator.hooks.openai_agents.tools import ToolNames, definition, is_from_mcp, served_tools

_NAMES_NO_TOOL = (None, "auto", "none", "required")


class SdkCall:
    """One agent's call to its model. `speaker` has the agent's name and its own prompt."""

    def __init__(self, turn: OpenTurn, agent: Agent[Any], config: RunConfig, speaker: AppAgent) -> None:
        self._turn = turn
        self._agent = own_agent(agent)
        self._config = config
        self._speaker = speaker
        self._selection = agent.model if config.model is None else config.model

    def serve(self, request: SdkRequest, *, has_used_tools: bool) -> ServedRequest:
        """Returns the request to send. It is `request` itself if the pin changes nothing."""
        model = NamedModel.of(request.model, self._selection, self._config.model_provider)
        # Once an agent has called a tool, the SDK stops forcing one, or it would loop. That is no difference.
        is_reset = has_used_tools and self._agent.reset_tool_choice and request.settings.tool_choice is None
        own = request
        if is_reset:
            configured = self._agent.model_settings.resolve(self._config.model_settings).tool_choice
            own = replace(request, settings=replace(request.settings, tool_choice=configured))

        agent = self._describe(own, model)
        changes = self._turn.changes(agent)
        if changes.model_name and (renamed := model.renamed(changes.model_name)):
            if renamed.model is not model.model:
                own = replace(own, settings=self._without_defaults(own.settings, model.name))
                changes = self._turn.changes(self._describe(own, model))
            model = renamed
        if replace(changes, prompt=None) == Changes():
            self._turn.check(agent, self._sends(own, model))
            return ServedRequest(request)

        served = self._changed(replace(own, model=model.model), changes)
        self._turn.check(agent, self._sends(served.request, model))
        if is_reset:
            settings = replace(served.request.settings, tool_choice=None)
            return replace(served, request=replace(served.request, settings=settings))
        return served

    def _changed(self, request: SdkRequest, changes: Changes) -> ServedRequest:
        names = ToolNames()
        if changes.tools is not None:
            governed = self._governed(request)
            names = ToolNames(changes.tools, {tool.name for tool in governed})
            tools, handoffs = served_tools(request.tools, request.handoffs, names)
            request = replace(request, input=names.for_model(request.input), tools=tools, handoffs=handoffs)
            request = replace(request, settings=_with_a_possible_choice(request, names))
        settings = SettingsDialect.of(request.model).changed(
            request.settings, changes.settings, changes.unset_settings
        )
        return ServedRequest(replace(request, settings=settings), names)

    def _without_defaults(self, settings: ModelSettings, model_name: str | None) -> ModelSettings:
        """Takes away what the SDK adds for the app's own model, such as a reasoning effort. Another may reject it."""
        if not isinstance(self._selection, str | None):
            return settings
        defaults = get_default_model_settings(model_name)
        if settings.reasoning == defaults.reasoning:
            settings = replace(settings, reasoning=None)
        if settings.verbosity == defaults.verbosity:
            settings = replace(settings, verbosity=None)
        return settings

    def _describe(self, request: SdkRequest, model: NamedModel) -> AppAgent:
        own = replace(self._sends(request, model), prompt=self._speaker.own.prompt)
        if self._turn.shadow:  # what it observes is stored, and may be adopted for every user
            own = replace(own, model=only_shared(own.model))
        functions = (tool for tool in (*self._agent.tools, *request.tools) if isinstance(tool, FunctionTool))
        has = {tool.name for tool in functions} | {one.tool_name for one in handoffs_of(self._agent)}
        fixed: dict[Part, str] = {}
        if model.why_fixed:
            fixed["model"] = model.why_fixed
        agent = replace(self._speaker, own=own, disabled_tools=frozenset(has - own.tool_names), fixed=fixed)
        if isinstance(request.model, OpenAIResponsesModel | OpenAIChatCompletionsModel):
            return replace(agent, api=SettingsDialect.of(request.model).api)
        return agent  # LiteLLM and custom models choose their API out of the hook's sight

    def _sends(self, request: SdkRequest, model: NamedModel) -> Instructions:
        tools = [*map(definition, self._governed(request)), *map(definition, request.handoffs)]
        settings: JsonObject = SettingsDialect.of(request.model).read(request.settings)
        if model.name:
            settings = {"name": model.name, **settings}
        return Instructions(request.prompt or "", tools, settings)

    def _governed(self, request: SdkRequest) -> list[FunctionTool]:
        """Returns the functions that the pin decides on.

        An MCP server's tools come and go, so one that no instructions have ever named stays on offer.
        """
        functions = [tool for tool in request.tools if isinstance(tool, FunctionTool)]
        if self._turn.shadow or not any(map(is_from_mcp, functions)) or self._has_no_tools():
            return functions
        known = self._turn.known_tools
        return [tool for tool in functions if tool.name in known or not is_from_mcp(tool)]

    def _has_no_tools(self) -> bool:
        pinned = self._turn.instructions
        if pinned and not self._speaker.is_main:
            pinned = pinned.agents.get(self._speaker.name)
        return pinned is not None and pinned.no_tools


def _with_a_possible_choice(request: SdkRequest, names: ToolNames) -> ModelSettings:
    """Makes the app's `tool_choice` follow a rename, and drops one that forces a tool which is no longer offered."""
    choice = request.settings.tool_choice
    if not request.tools and not request.handoffs:
        choice = None
    elif isinstance(choice, str) and choice not in _NAMES_NO_TOOL:
        choice = names.offered_as(choice)
    return replace(request.settings, tool_choice=choice)
