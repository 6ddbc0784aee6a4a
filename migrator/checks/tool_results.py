"""Answers a replay's tool calls: from the recording, or else by a fixture, a live tool or a stub."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from migrator.checks import rules
from migrator.checks.agents import of_agent
from migrator.checks.replay_spec import ReplaySpec
from migrator.checks.rule_input import STUB
from migrator.core.history import ToolUse
from migrator.core.instructions import tool_name
from migrator.core.live_tools import LiveCall, LiveTools
from migrator.core.messages import Message, ToolCall
from migrator.core.reports import ResultSource
from migrator.core.values import JsonObject, to_json

_SOURCE_KEY = "migrator_source"
_MARKED_SOURCES: tuple[ResultSource, ...] = ("fixture", "live", "handoff")


class UnplayableError(Exception):
    """A turn got no complete reply, through no fault of the instructions."""


def source_of(result: Message) -> ResultSource:
    """Say where a tool's result came from."""
    if result.text == STUB:
        return "stub"
    return next((source for source in _MARKED_SOURCES if result.raw.get(_SOURCE_KEY) == source), "recorded")


@dataclass(frozen=True, slots=True)
class ToolLog:
    """The tools that a fixture has answered, and those that have really run, in all the draws of one check."""

    fixtures: set[str] = field(default_factory=set)
    live: set[str] = field(default_factory=set)


class _RecordedCalls:
    """Finds the recorded result of a replayed call. A result is used once, unless its tool is read-only."""

    def __init__(self, spec: ReplaySpec) -> None:
        self._spec = spec
        self._recorded = [use for use in spec.recording.history.uses if use.result]
        self._unused = list(self._recorded)

    def find(self, call: ToolCall, agent: str, position: int, seen: Sequence[Message]) -> Message | None:
        """Return the recorded result, if there is one. `seen` is what the model had read before the call."""
        if use := _nearest(self._matching(self._unused, call, agent, seen), position):
            self._unused.remove(use)
        elif call.name in self._spec.read_only:  # a repeated read is harmless, unlike a repeated write
            use = _nearest(self._matching(self._recorded, call, agent, seen), position)
        return use.result if use else None

    def _matching(
        self, uses: list[ToolUse], call: ToolCall, agent: str, seen: Sequence[Message]
    ) -> list[ToolUse]:
        """Return the recorded calls that equal `call`, or failing that, those that ask for the same thing."""
        spec = self._spec
        same_tool = [use for use in uses if use.call.name == call.name]
        equal = [use for use in same_tool if use.call.same_as(call)]
        if equal or spec.recorded_under is None:
            return equal
        told = of_agent(spec.equipped, agent)
        known = cache(partial(rules.known_before, told, to_json(spec.transcript.context), seen))
        tool = next((tool for tool in told.tools if tool_name(tool) == call.name), None)
        read_only = call.name in spec.read_only
        return [use for use in same_tool if rules.same_call(use.call, call, known, tool, read_only=read_only)]


def _nearest(uses: list[ToolUse], position: int) -> ToolUse | None:
    """Return the first of these calls from `position` on, or else the last before it."""
    return min(uses, key=lambda use: (use.position < position, abs(use.position - position)), default=None)


class ToolResults:
    """Answers the calls of one replay, whose name is `draw`. Without `live`, no real tool can run."""

    def __init__(
        self, spec: ReplaySpec, live: LiveTools | None = None, draw: str = "", log: ToolLog | None = None
    ) -> None:
        self._spec = spec
        self._recorded = _RecordedCalls(spec)
        self._live = live
        self._draw = draw
        self._log = log or ToolLog()

    async def answer(self, reply: Message, position: int, seen: Sequence[Message]) -> list[Message]:
        """Return the result of each of a reply's calls. Raises UnplayableError if a live tool fails."""
        results: list[Message] = []
        for call in reply.calls:
            fields = await self._result_of(call, reply.agent, position, seen, results)
            results.append(Message.parse({**fields, "role": "tool", "tool_call_id": call.id}))
        return results

    async def _result_of(
        self, call: ToolCall, agent: str, position: int, seen: Sequence[Message], earlier: list[Message]
    ) -> JsonObject:
        spec = self._spec
        if not self._is_offered(call, agent):
            return {"content": STUB}
        if recorded := self._recorded.find(call, agent, position, seen):
            return recorded.raw
        if target := spec.team.handoffs.target(call):
            return {"content": f"Transferred to {target}.", _SOURCE_KEY: "handoff"}
        if call.name in spec.team.handoffs.outputs:
            return {"content": "Done.", _SOURCE_KEY: "handoff"}
        call = spec.under_new_names(call, agent)
        if fixture := spec.tools.fixture_for(call):
            self._log.fixtures.add(call.name)
            return {"content": _as_text(fixture.result), _SOURCE_KEY: "fixture"}
        server = spec.tools.server_of(call.name)
        if not (server and self._live):
            return {"content": STUB}
        self._log.live.add(call.name)
        outcome = await self._live.run(LiveCall(server, call, (*seen, *earlier), self._draw))
        if outcome.failure:
            raise UnplayableError(f"the live tool {call.name} failed: {outcome.failure}")
        return {"content": outcome.result, _SOURCE_KEY: "live"}

    def _is_offered(self, call: ToolCall, agent: str) -> bool:
        spec = self._spec
        if spec.recorded_under is None:
            return True
        old = replace(spec.recorded_under, name=spec.team.main)
        return rules.is_offered(call.name, old, spec.equipped, spec.recording.history, agent)


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    return json.dumps(result, ensure_ascii=False)
