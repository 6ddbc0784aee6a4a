"""Serves one run of the Agents SDK: the prompt before the app's own input filter, and the rest at the model."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any, TypeVar, cast

from agents import Agent, Model, RunConfig, RunResult, RunResultStreaming, RunState
from agents.run import CallModelData, ModelInputData

from migrator.core.errors import InputError
from migrator.core.instructions import Instructions
from migrator.hooks.agent_changes import AppAgent
from migrator.hooks.open_turn import OpenTurn
from migrator.hooks.openai_agents.call import SdkCall
from migrator.hooks.openai_agents.model import ModelProxy, SdkRequest, ServedRequest
from migrator.hooks.openai_agents.stand_in import own_agent
from migrator.hooks.openai_agents.team import Team
from migrator.hooks.openai_agents.transcript import TurnMessages
from migrator.hooks.turn import parse_for_transcript

InputFilter = Callable[[CallModelData[Any]], ModelInputData | Awaitable[ModelInputData]]
Result = TypeVar("Result", RunResult, RunResultStreaming)


class ServedRun:
    """The hook's part in one run. It is the run's `call_model_input_filter`, and so travels with the RunConfig.

    A run with no `team` is that of an agent used as a tool. It is served only if the pin names it.
    """

    def __init__(
        self,
        turn: OpenTurn,
        team: Team | None,
        messages: TurnMessages,
        given: Any,
        own_filter: InputFilter | None,
    ) -> None:
        self.own_filter = own_filter
        self._turn = turn
        self._team = team
        self._messages = messages
        self._is_resuming = isinstance(given, RunState)
        self._speaker: AppAgent | None = None
        self._unreached: set[str] = set()
        self._reached: set[str] = set()
        self._used_tools: set[str] = set()
        self._result: RunResult | RunResultStreaming | None = None

    def nested(self, own_filter: InputFilter | None) -> "ServedRun":
        return ServedRun(self._turn, None, TurnMessages(None), None, own_filter)

    def miss(self, agent: Agent[Any], reason: str) -> None:
        if self._serves(agent):
            self._turn.missed(agent.name, reason)

    def _serves(self, agent: Agent[Any]) -> bool:
        if self._team:
            return True
        pinned = self._turn.instructions
        return pinned is not None and agent.name in pinned.agents

    # Before each model call

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        self._speaker = None
        with self._turn.guard(data.agent.name):
            if self._serves(data.agent):
                data = replace(data, model_data=self._with_pinned_prompt(data.agent, data.model_data))
        filtered = self.own_filter(data) if self.own_filter else data.model_data
        if isawaitable(filtered):
            filtered = await filtered
        self._unreached |= {data.agent.name} - self._reached
        return filtered

    def _with_pinned_prompt(self, agent: Agent[Any], data: ModelInputData) -> ModelInputData:
        if self._turn.records:
            self._messages.add_results(data.input)
        own = own_agent(agent)
        prompt = data.instructions
        is_main = self._team is not None and self._team.is_main(own, prompt or "", data.input)
        self._speaker = AppAgent(own.name, is_main, Instructions(prompt or ""), callable(own.instructions))

        # The agent's tools are not known yet, so none of the pin's is to be reported as missing.
        speaker = replace(self._speaker, disabled_tools=self._turn.known_tools)
        items = data.input
        if items and (stored := _system_text(items[0])) and self._turn.is_stored_prompt(stored, speaker):
            items = items[1:]
        return ModelInputData(items, self._turn.changes(speaker).prompt or prompt)

    def wrap_model(self, model: Model, agent: Agent[Any], config: RunConfig) -> Model:
        self._reached.add(agent.name)
        self._unreached.discard(agent.name)
        if not self._serves(agent):
            return cast(Model, ModelProxy(model, self._count_only))
        return cast(Model, ModelProxy(model, partial(self._serve, agent, config)))

    def _count_only(self, request: SdkRequest) -> ServedRequest:
        """Leaves a request as it is. Its tokens are still the turn's."""
        return ServedRequest(request, on_tokens=self._turn.signals.count_tokens)

    def _serve(self, agent: Agent[Any], config: RunConfig, request: SdkRequest) -> ServedRequest:
        if self._is_resuming:  # the agent that speaks first has just had its calls answered
            self._is_resuming = False
            self._used_tools.add(agent.name)
        served = ServedRequest(request)
        with self._turn.guard(agent.name):
            if self._speaker:
                call = SdkCall(self._turn, agent, config, self._speaker)
                served = call.serve(request, has_used_tools=agent.name in self._used_tools)
        return replace(
            served, on_reply=partial(self._note_reply, agent.name), on_tokens=self._turn.signals.count_tokens
        )

    def _note_reply(self, agent_name: str, items: list[Any]) -> None:
        with self._turn.guard(agent_name):
            if any(item.type.endswith("_call") for item in items):
                self._used_tools.add(agent_name)
            if self._turn.records:
                self._messages.add_reply(agent_name, items)

    # How the run ends

    def note_result(self, result: Result) -> Result:
        self._result = result
        return result

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """Keeps the results of the tools that ran before an error, where the SDK's exception has them."""
        try:
            yield
        except Exception as error:
            if self._turn.records and (details := getattr(error, "run_data", None)):
                with self._turn.guard(details.last_agent.name):
                    self._messages.add_run_items(details.new_items)
            raise

    @property
    def failed(self) -> bool:
        """Whether the run has neither answered nor paused for an approval."""
        return self._result is None or (self._result.final_output is None and not self._result.interruptions)

    def finish(self) -> None:
        for name in sorted(self._unreached):
            self._turn.missed(name, "This version of the Agents SDK calls its model out of the hook's reach.")
        if self._result and self._turn.records:
            self._messages.add_run_items(self._result.new_items)


def _system_text(item: object) -> str:
    if not isinstance(item, dict) or item.get("role") not in ("system", "developer"):
        return ""
    try:
        return "".join(message.text for message in parse_for_transcript([item], ""))
    except InputError:
        return ""
