"""Serves one model call of an agent: changes its request, and checks what then reaches the model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, TypeGuard

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage, BaseMessage, SystemMessage, ToolMessage

from migrator.core.instructions import Instructions, tool_name
from migrator.core.model_settings import canonical_settings
from migrator.core.turn_reports import Part
from migrator.core.values import JsonObject
from migrator.hooks.agent_changes import AppAgent
from migrator.hooks.langgraph.agents import GraphAgents
from migrator.hooks.langgraph.model_changes import with_model_changes
from migrator.hooks.langgraph.models import ModelView, model_from_callback
from migrator.hooks.langgraph.prompts import prompt_text, with_text
from migrator.hooks.langgraph.requests import WatchedRequest
from migrator.hooks.langgraph.tools import CallRenamer, definitions_of, tools_to_offer
from migrator.hooks.open_turn import OpenTurn

_LATER = "a middleware after PinMiddleware"


class AgentCall:
    """One pass of a request through the middleware. Later middleware may edit it, or send it more than once."""

    def __init__(
        self, turn: OpenTurn, agents: GraphAgents, name: str, request: ModelRequest[Any], is_fallback: bool
    ) -> None:
        self._turn = turn
        self._agents = agents
        self._name = name
        self._own = request
        self._own_model = ModelView(request)
        self._is_fallback = is_fallback
        self._requests: list[ModelRequest[Any]] = []
        self._checks = 0
        self.saw_other_calls = False
        self._agent = self._describe(request.system_message)
        self._changes = turn.changes(self._agent)
        self._to_app = CallRenamer.to_app(self._changes.tools or ())
        self._served_model = self._with_pinned_model(self._with_pinned_tools(request))
        served = self._served_model.request.override(**self._pinned_prompt(request.system_message))
        self.request = WatchedRequest.of(served, self)

    # Changing the request

    def _describe(self, system_message: SystemMessage | None) -> AppAgent:
        tools = definitions_of(self._own.tools, self._agents.destinations)
        own = Instructions(prompt_text(system_message), tools, self._own_model.as_own())
        known = self._agents.known.get(self._name)
        leading = next(iter(self._own.messages), None)
        stored = ""
        if system_message is None and isinstance(leading, SystemMessage):
            stored = prompt_text(leading)  # an app may pass its prompt as the first message
        agent = AppAgent(
            self._name,
            self._agents.is_main(self._turn, self._name, own.prompt or stored),
            own,
            is_dynamic=known is not None and own.prompt != known.prompt,
            disabled_tools=(known.tools if known else frozenset()) - own.tool_names,
            fixed=self._own_model.fixed,
            api=self._own_model.api,
        )
        if stored and (self._turn.shadow or self._turn.is_stored_prompt(stored, agent)):
            return replace(agent, own=replace(own, prompt=stored))
        return agent

    def _pinned_prompt(self, system_message: SystemMessage | None) -> dict[str, Any]:
        """Returns the request's system message and history, with the pinned prompt in place of any other."""
        history = list(map(self._to_app.reversed().in_message, self._own.messages))
        stored = [message for message in history if self._is_stored_prompt(message)]
        if self._changes.prompt is not None:
            system_message = with_text(system_message or next(iter(stored), None), self._changes.prompt)
        messages = [message for message in history if not any(message is copy for copy in stored)]
        return {"system_message": system_message, "messages": messages}

    def _is_stored_prompt(self, message: AnyMessage) -> TypeGuard[SystemMessage]:
        if not isinstance(message, SystemMessage):
            return False
        return self._turn.is_stored_prompt(prompt_text(message), self._agent)

    def _with_pinned_tools(self, request: ModelRequest[Any]) -> ModelView:
        if self._changes.tools is None:
            return self._own_model
        tools = tools_to_offer(request.tools, self._changes.tools)
        choice = self._to_app.reversed().in_tool_choice(request.tool_choice)
        return ModelView(request.override(tools=tools, tool_choice=choice))

    def _with_pinned_model(self, view: ModelView) -> ModelView:
        if self._is_fallback:
            return view  # the pin names the model that has just failed
        changes = self._changes
        left_out = self._settings_that_do_not_apply(view.request)
        changes = replace(
            changes,
            settings={key: value for key, value in changes.settings.items() if key not in left_out},
            unset_settings=changes.unset_settings | (left_out & view.settings.keys() - {"tool_choice"}),
        )
        try:
            return with_model_changes(view, changes)
        except (TypeError, ValueError):
            self._turn.missed(
                self._name, f"{type(view.model).__name__} refuses the pinned model or settings."
            )
            return view

    def _settings_that_do_not_apply(self, request: ModelRequest[Any]) -> set[str]:
        if not request.tools and (self._own.tools or self._changes.settings):
            return {"tool_choice", "parallel_tool_calls"}  # APIs refuse them in a request with no tools
        is_forced = canonical_settings(self._changes.settings).get("tool_choice") not in (
            None,
            "auto",
            "none",
        )
        if is_forced and request.messages and isinstance(request.messages[-1], ToolMessage):
            return {"tool_choice"}  # or else the turn could never end
        return set()

    # Following it through later middleware

    def derived(self, request: ModelRequest[Any]) -> None:
        self._requests.append(request)

    def prompt_replaced(self, system_message: SystemMessage | None) -> dict[str, Any]:
        """Takes a later middleware's prompt as the app's own, and returns what to send in its place."""
        with self._turn.guard(self._name):
            self._agent = self._describe(system_message)
            self._changes = replace(self._changes, prompt=self._turn.changes(self._agent).prompt)
            return {"system_message": self._pinned_prompt(system_message)["system_message"]}
        return {}

    def check(self, messages: Sequence[BaseMessage], parameters: Mapping[str, Any]) -> None:
        """Reports a call that is reaching the model, if it is the agent's and not a middleware's own."""
        with self._turn.guard(self._name):
            request = next((one for one in reversed(self._requests) if _is_sent_as(one, messages)), None)
            if request is None:
                self.saw_other_calls = True
                return
            sent = Instructions(
                system_text(messages), _sent_tools(request, parameters), self._sent_model(request, parameters)
            )
            self._turn.check(self._agent_as_seen(request, sent, parameters), sent)
            self._checks += 1

    def _sent_model(self, request: ModelRequest[Any], parameters: Mapping[str, Any]) -> JsonObject:
        view = self._view_of(request)
        if "settings" in view.fixed:
            return model_from_callback(parameters)
        sent = view.as_sent()
        if view.deployment and view.deployment == self._changes.model_name:
            sent["name"] = view.deployment
        if view.api == "anthropic" and "max_tokens" in self._changes.unset_settings:
            del sent["max_tokens"]  # the API requires one, so the app's stands for none
        waived = self._settings_that_do_not_apply(self._served_model.request)
        pinned = self._agent.own.model | self._changes.settings
        return sent | {key: pinned[key] for key in waived if key in pinned}

    def _view_of(self, request: ModelRequest[Any]) -> ModelView:
        served = self._served_model.request
        parts = ("model", "model_settings", "tools", "tool_choice")
        if all(getattr(request, part) is getattr(served, part) for part in parts):
            return self._served_model
        return ModelView(request)

    def _agent_as_seen(
        self, request: ModelRequest[Any], sent: Instructions, parameters: Mapping[str, Any]
    ) -> AppAgent:
        """Returns the agent, with what later middleware did to its request counted as the app's own doing."""
        agent = self._agent
        own = replace(agent.own, tools=self._tools_as_seen(request))
        fixed: dict[Part, str] = dict(agent.fixed)
        if (self._changes.prompt or own.prompt) not in sent.prompt:
            fixed["prompt"] = f"{_LATER} rewrites the prompt"
            own = replace(own, prompt=sent.prompt)
        if "settings" in fixed:
            own = replace(own, model=model_from_callback(parameters))
        elif request.model is not self._served_model.request.model and not self._checks:
            fixed["model"] = fixed["settings"] = f"{_LATER} chooses the model"
            own = replace(own, model=self._view_of(request).as_own())
        withheld = agent.own.tool_names - own.tool_names
        return replace(agent, own=own, fixed=fixed, disabled_tools=agent.disabled_tools | withheld)

    def _tools_as_seen(self, request: ModelRequest[Any]) -> list[JsonObject]:
        passed_on = set(map(tool_name, definitions_of(self._served_model.request.tools)))
        final = definitions_of(request.tools, self._agents.destinations)
        withheld = {self._to_app.tools.get(name, name) for name in passed_on - set(map(tool_name, final))}
        known = passed_on | self._agent.own.tool_names
        kept = [tool for tool in self._agent.own.tools if tool_name(tool) not in withheld]
        return kept + [tool for tool in final if tool_name(tool) not in known]

    # The reply

    def finish(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        """Returns the model's response, with its calls under the names that the app knows."""
        with self._turn.guard(self._name):
            if self.saw_other_calls and not self._checks:
                self._turn.missed(self._name, f"A middleware calls the model in place of {self._name}.")
            if self._to_app.tools:
                return replace(response, result=list(map(self._to_app.in_message, response.result)))
        return response


def system_text(messages: Sequence[BaseMessage]) -> str:
    """Returns the text of the system messages that a request starts with."""
    leading = takewhile(lambda message: isinstance(message, SystemMessage), messages)
    return "\n\n".join(map(prompt_text, leading))


def _is_sent_as(request: ModelRequest[Any], messages: Sequence[BaseMessage]) -> bool:
    expected = list(request.messages)
    if system_message := vars(request)["system_message"]:  # reading the attribute would count as a use
        expected.insert(0, system_message)
    # Callbacks get copies of the messages that have images, so a message is known by its id and text.
    return [(one.id, one.text) for one in expected] == [(one.id, one.text) for one in messages]


def _sent_tools(request: ModelRequest[Any], parameters: Mapping[str, Any]) -> list[JsonObject]:
    """Returns the request's tools, without any that the model's class has dropped."""
    tools = definitions_of(request.tools)
    bound = parameters.get("tools") or []
    names = [tool_name(tool) for tool in bound if isinstance(tool, dict)]
    if not any(names):
        return tools  # this class binds them in a shape of its own
    return [tool for tool in tools if tool_name(tool) in names]
