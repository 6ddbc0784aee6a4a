"""Defines `PinPlugin`, which an app gives to its `App`."""

import asyncio
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.sessions import Session
from google.adk.workflow import BaseNode, Workflow
from google.genai import types

from migrator.core.errors import InputError
from migrator.formats.codecs.adk import join_session_id, read_events
from migrator.hooks.adk.calls import PinnedAgent
from migrator.hooks.framework import FrameworkHook, ask_for_attributes
from migrator.hooks.open_turn import HookMode, OpenTurn
from migrator.hooks.signals import SentSignal
from migrator.hooks.usage import tokens_of

_WATCH_SECONDS = 0.5


class PinPlugin(BasePlugin):
    """An ADK plugin that runs each turn of an app's agents on its session's pinned instructions.

    Give it to the `App`. It rewrites the requests to the model, and changes none of the app's agents.
    """

    def __init__(
        self,
        agent: BaseNode,
        store: str | None = None,
        *,
        target: str = "default",
        slots: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None,
        timeout: float = 2.0,
        spool: str | Path | None = None,
        shadow: bool = False,
        record: bool = False,
        attributes: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None,
    ) -> None:
        """Connects to the store.

        `agent` is the main agent, or a workflow whose first `LlmAgent` is. `slots` is given the session's state, and
        returns values for the prompts' `{{name}}` slots. With `shadow` the plugin only observes. With `record` it adds
        each turn's messages to the built-in source. `attributes` is given the state too, and returns short facts about
        the session.
        """
        super().__init__(name=f"migrator-{target}")
        main = next(_llm_agents(agent), None)
        if main is None:
            raise InputError(f"{agent.name} has no LlmAgent.", hint="Give PinPlugin the app's main agent.")
        self._main_name = main.name
        self._slots = slots
        self._attributes = attributes
        self._hook = FrameworkHook(store, target, timeout, spool, HookMode("adk", shadow, record))
        # The key is the `id` of the session object, which each run loads afresh. An invocation id can change mid-run.
        self._runs: dict[int, _WatchedRun | None] = {}

    async def close(self) -> None:
        await asyncio.to_thread(self._hook.close)

    def signal(self, session: Session | str, name: str, value: float | bool) -> SentSignal:
        """Says how the session's latest turn went, during it or later. The result need not be awaited."""
        return self._hook.signal(_id_of(session), name, value)

    def version(self, session: Session | str) -> str | None:
        """Returns the version that the session's latest turn in this process was served, if it has had one."""
        return self._hook.version(_id_of(session))

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> None:
        await self._begin(invocation_context, user_message)  # before ADK stores the message

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self._begin(invocation_context, None)

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: CallbackContext) -> None:
        run = self._runs.get(id(callback_context.session))
        if run is None or not isinstance(agent, LlmAgent):
            return
        with run.turn.guard(agent.name):
            is_main = run.turn.is_main(agent.name, "")
            if is_main is None:
                is_main = agent.name == self._main_name
            PinnedAgent.install(callback_context, run.turn, is_main)

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        run = self._runs.get(id(callback_context.session))
        if run is None:
            return
        name = callback_context.agent_name
        run.call_started(name)
        with run.turn.guard(name):
            if agent := PinnedAgent.find(callback_context, run.turn):
                await agent.prepare_call(callback_context, llm_request)
            else:
                run.turn.missed(name, f"{name} called the model without ADK's `before_agent_callback`.")

    async def after_model_callback(
        self, *, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> None:
        if run := self._runs.get(id(callback_context.session)):
            run.count_tokens(callback_context.agent_name, tokens_of(llm_response))

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self._end(invocation_context, failed=invocation_context.is_aborted)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        await self._end(invocation_context, failed=True)

    async def _begin(self, context: InvocationContext, message: types.Content | None) -> None:
        """Begins a turn for the run, unless it has one already or is none of our agents'."""
        session = context.session
        if id(session) in self._runs or not self._is_ours(context):
            return
        run_input = []
        if message:
            run_input.append(message.model_dump(mode="json", exclude_none=True) | {"role": "user"})
        slots = self._slots(session.state) if self._slots else None
        attributes = ask_for_attributes(self._attributes, session.state)
        turn = await self._hook.begin_async(_id_of(session), slots, run_input, attributes)
        self._runs[id(session)] = _WatchedRun(turn, context) if turn else None
        weakref.finalize(session, self._runs.pop, id(session), None)

    def _is_ours(self, context: InvocationContext) -> bool:
        # An AgentTool runs its agent with the same plugins, in a session that is thrown away.
        if getattr(context, "_parent_invocation_id", None):
            return False
        root = getattr(context.agent, "root_agent", None)
        return root is None or root.find_agent(self._main_name) is not None

    async def _end(self, context: InvocationContext, *, failed: bool) -> None:
        if run := self._runs.pop(id(context.session), None):
            await run.end(failed=failed)


class _WatchedRun:
    """A turn that ADK is running. ADK tells a plugin nothing of a cancelled run, so this watches for that itself."""

    def __init__(self, turn: OpenTurn, context: InvocationContext) -> None:
        self.turn = turn
        self._tokens_of_call: dict[str, int] = {}
        self._context = weakref.ref(context)
        self._session = weakref.ref(context.session)
        self._events = context.session.events
        self._earlier_events = {event.id for event in self._events if turn.records}
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(_WATCH_SECONDS, self._watch)
        self._task = asyncio.current_task()
        if self._task:
            self._task.add_done_callback(self._after_task)

    def call_started(self, agent_name: str) -> None:
        self._tokens_of_call.pop(agent_name, None)

    def count_tokens(self, agent_name: str, so_far: int) -> None:
        """Counts the tokens of an agent's current call. Each piece of a streamed reply may state the total so far."""
        counted = self._tokens_of_call.get(agent_name, 0)
        if so_far > counted:
            self._tokens_of_call[agent_name] = so_far
            self.turn.signals.count_tokens(so_far - counted)

    async def end(self, *, failed: bool) -> None:
        self._close()
        await self.turn.end_async(failed=failed)

    def _after_task(self, task: asyncio.Task[Any]) -> None:
        if task.cancelled():
            self._abandon()

    def _watch(self) -> None:
        """Notices a cancelled run whose task goes on, as it does after `asyncio.timeout`."""
        context = self._context()
        if self._session() is None or (context and context.is_aborted):
            # ADK may still be storing the run's last events.
            self._timer = self._loop.call_later(_WATCH_SECONDS, self._abandon)
        else:
            self._timer = self._loop.call_later(_WATCH_SECONDS, self._watch)

    def _abandon(self) -> None:
        self._close()
        self.turn.end(failed=True)

    def _close(self) -> None:
        """Stops watching, and records the events that the turn added to its session."""
        self._timer.cancel()
        if self._task:
            self._task.remove_done_callback(self._after_task)
        if self.turn.records:
            self._record()

    def _record(self) -> None:
        session = self._session()
        for event in session.events if session else self._events:
            if event.id in self._earlier_events:
                continue
            self._earlier_events.add(event.id)
            with self.turn.guard(event.author):
                stored = event.model_dump(mode="json", exclude_none=True, exclude={"output"})
                self.turn.record(read_events([stored]).contents, event.author)


def _id_of(session: Session | str) -> str:
    if isinstance(session, Session):
        return join_session_id(session.app_name, session.user_id, session.id)
    return session


def _llm_agents(node: BaseNode) -> Iterator[LlmAgent]:
    """Yields the agents that call a model, from the top of an app down."""
    if isinstance(node, LlmAgent):
        yield node
    children: list[BaseNode] = list(getattr(node, "sub_agents", ()))
    if isinstance(node, Workflow) and node.graph:
        children += node.graph.nodes
    for child in children:
        yield from _llm_agents(child)
