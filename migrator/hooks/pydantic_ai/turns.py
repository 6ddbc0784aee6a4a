"""Groups the runs of Pydantic AI's agents into turns, and records what was said in each."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile
from typing import Any

from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RunContext,
    SystemPromptPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.messages import ModelMessagesTypeAdapter

from migrator.core.messages import Message
from migrator.formats.codecs import decode_messages
from migrator.hooks.framework import FrameworkHook, ask_for_attributes
from migrator.hooks.open_turn import OpenTurn
from migrator.hooks.pydantic_ai.main_agent import MainAgentFinder


class Turns:
    """What the turns of one hook have in common."""

    def __init__(
        self,
        hook: FrameworkHook,
        slots: Callable[[RunContext[Any]], Mapping[str, Any]] | None,
        attributes: Callable[[RunContext[Any]], Mapping[str, Any]] | None = None,
    ) -> None:
        self._hook = hook
        self._slots = slots
        self._attributes = attributes
        self.current: ContextVar[SharedTurn | None] = ContextVar("migrator_turn", default=None)
        self.main_agent = MainAgentFinder()

    def running(self) -> "SharedTurn | None":
        """Returns the turn that the caller is in. A task that outlives its turn is in none."""
        turn = self.current.get()
        if turn is None or turn.has_ended:
            return None
        return turn

    def begin(self, session_id: str, ctx: RunContext[Any]) -> Future[OpenTurn | None]:
        context = self._slots(ctx) if self._slots else None
        return self._hook.begin(
            session_id, context, _run_input(ctx), ask_for_attributes(self._attributes, ctx)
        )


@dataclass
class RunMessages:
    """The messages that one run has added to the history."""

    agent_name: str
    output_tools: set[str] = field(default_factory=set)
    """The names by which the model knows the tools that end the run."""
    _by_time: dict[object, ModelMessage] = field(default_factory=dict)
    _results: dict[str, object] = field(default_factory=dict)

    def update(self, messages: Iterable[ModelMessage]) -> None:
        """Adds new messages and replaces known ones. None is removed, whatever a history processor has trimmed."""
        for message in messages:
            self._by_time[message.kind, message.timestamp] = message

    def note_result(self, call_id: str, result: object) -> None:
        if isinstance(result, ToolReturn):
            result = result.return_value
        self._results[call_id] = result

    def answer_last_calls(self, *, gave_output: bool) -> None:
        """Adds the results of the last reply's calls, which `run_stream` gives to the app and not to a capability."""
        last = next(reversed(self._by_time.values()), None)
        if not isinstance(last, ModelResponse):
            return
        parts = []
        for call in last.tool_calls:
            answer = partial(ToolReturnPart, call.tool_name, tool_call_id=call.tool_call_id)
            if call.tool_call_id in self._results:
                parts.append(answer(self._results[call.tool_call_id]))
            elif gave_output and call.tool_name in self.output_tools:
                parts.append(answer("Final result processed."))
            elif gave_output:
                parts.append(answer("The run ended with no result from this tool.", outcome="skipped"))
        self.update([ModelRequest(parts)])

    def decoded(self) -> list[Message]:
        """Returns them in the neutral form, without the `system_prompt` that the framework puts first."""
        messages = list(self._by_time.values())
        if messages and isinstance(first := messages[0], ModelRequest):
            parts = dropwhile(lambda part: isinstance(part, SystemPromptPart), first.parts)
            messages[0] = replace(first, parts=list(parts))
        return decode_messages(_as_json(messages))


class SharedTurn:
    """One turn, which any number of runs share. It begins with its first run, and ends with its `with` block."""

    def __init__(self, turns: Turns, session_id: str) -> None:
        self._turns = turns
        self._session_id = session_id
        self._outer: SharedTurn | None = None
        self._opening: Future[OpenTurn | None] | None = None
        self.runs: list[RunMessages] = []
        """The runs that speak to the user, in the order in which they began."""
        self.has_ended = False

    async def join(self, ctx: RunContext[Any]) -> OpenTurn | None:
        """Returns the open turn for a run, or None if there is nothing to serve, observe or record."""
        if self._opening is None:
            self._opening = self._turns.begin(self._session_id, ctx)
        return await asyncio.wrap_future(self._opening)

    def __enter__(self) -> None:
        self._outer = self._turns.current.get()
        self._turns.current.set(self)

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if ending := self._leave(failed=error_type is not None):
            ending.result()

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if ending := self._leave(failed=error_type is not None):
            await asyncio.wrap_future(ending)

    def _leave(self, *, failed: bool) -> Future[None] | None:
        self.has_ended = True
        # A token could not be reset here: a streaming generator may be closed in another context.
        self._turns.current.set(self._outer)
        if self._opening is None:
            return None
        if not self._opening.done():  # the run was cancelled while its turn was beginning
            self._opening.add_done_callback(lambda opening: self._end(opening.result(), failed))
            return None
        return self._end(self._opening.result(), failed)

    def _end(self, turn: OpenTurn | None, failed: bool) -> Future[None] | None:
        if turn is None:
            return None
        if turn.records:
            self._record(turn)
        return turn.end(failed=failed)

    def _record(self, turn: OpenTurn) -> None:
        said: list[Message] = []
        for run in self.runs:
            with turn.guard(run.agent_name):
                messages = run.decoded()
                if run is not self.runs[0]:
                    messages = list(_as_handed_over(messages, said))
                said += messages
                turn.record([message.raw for message in messages], run.agent_name)


def _as_handed_over(messages: list[Message], earlier: list[Message]) -> Iterator[Message]:
    """Yields the messages of a turn's later run. Its prompt is the user's again, or else a note from the app."""
    said = [message.raw["content"] for message in earlier if message.role == "user"]
    for message in messages:
        if message.role != "user":
            yield message
        elif message.raw["content"] not in said:
            yield Message.parse(message.raw | {"role": "system"})


def _run_input(ctx: RunContext[Any]) -> list[object]:
    """Returns what the user has just said: the run's prompt, or a request that the app put at the end of the history."""
    if ctx.prompt is not None:
        return _as_json([ModelRequest([UserPromptPart(ctx.prompt)])])
    return _as_json([last for last in ctx.messages[-1:] if last.run_id in (None, ctx.run_id)])


def _as_json(messages: list[ModelMessage]) -> list[object]:
    try:
        return list(ModelMessagesTypeAdapter.dump_python(messages, mode="json", fallback=str, warnings=False))
    except ValueError:
        return [None]  # a message that cannot be read, which the turn reports in its own way
