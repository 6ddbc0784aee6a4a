"""Translates calls to renamed tools into the names that one side of a change uses.

A session that has been moved has calls under old names and new ones, since a hook may record either.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from migrator.checks.agents import of_agent
from migrator.core.history import History
from migrator.core.instructions import Instructions, ToolRename, tool_name
from migrator.core.messages import Message, ToolCall
from migrator.core.renames import argument_names
from migrator.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class ToolNaming:
    """The names that one side's instructions give to tools and their arguments."""

    side: Instructions
    steps: tuple[ToolRename, ...]
    """The renames that lead from any of a tool's names to this side's, in order."""

    @classmethod
    def of(cls, side: Instructions, newest: Instructions) -> Self:
        later = [rename for rename in newest.renames if rename not in side.renames]
        return cls(side, (*map(_undone, reversed(later)), *side.renames))

    def in_history(self, labelled: History) -> History:
        if not self.steps:
            return labelled
        return History.of(map(self._in_message, labelled.messages))

    def in_call(self, call: ToolCall, agent: str) -> ToolCall:
        """Return the call as this side's agent would make it. A name that the agent is offered stays as it is."""
        offered = {tool_name(tool): tool for tool in of_agent(self.side, agent).tools}
        given = call.parsed if isinstance(call.parsed, dict) else {}
        name, new_names = self._follow(call.name, given)
        if name != call.name and call.name in offered:
            return call
        declared = argument_names(offered.get(name, {}))
        renamed = {old: new for old, new in new_names.items() if old not in declared and new not in given}
        if not renamed:
            return replace(call, name=name)
        arguments = {renamed.get(key, key): value for key, value in given.items()}
        return ToolCall(call.id, name, json.dumps(arguments, ensure_ascii=False))

    def in_definitions(self, instructions: Instructions) -> Instructions:
        """Return the other side's instructions, with their tools under this side's names."""
        if not self.steps:
            return instructions

        def translated(part: Instructions, agent: str) -> Instructions:
            return replace(part, tools=[self._in_definition(tool, agent) for tool in part.tools])

        agents = {name: translated(part, name) for name, part in instructions.agents.items()}
        return replace(translated(instructions, ""), agents=agents)

    def _in_definition(self, tool: JsonObject, agent: str) -> JsonObject:
        offered = {tool_name(own): own for own in of_agent(self.side, agent).tools}
        arguments = json.dumps(dict.fromkeys(argument_names(tool)))
        call = ToolCall("", tool_name(tool), arguments)
        renamed = self.in_call(call, agent)
        if renamed == call:
            return tool
        return offered.get(renamed.name, {"type": "function", "function": {"name": renamed.name}})

    def _follow(self, name: str, arguments: Iterable[str]) -> tuple[str, dict[str, str]]:
        """Return the name that the steps give a tool, and the name that they give each of these arguments."""
        new_names = {argument: argument for argument in arguments}
        for step in self.steps:
            if name in (step.old, step.new):
                name = step.new
                new_names = {first: step.arguments.get(now, now) for first, now in new_names.items()}
        return name, new_names

    def _in_message(self, message: Message) -> Message:
        calls = tuple(self.in_call(call, message.agent) for call in message.calls)
        if calls == message.calls:
            return message
        # A vendor's own fields of a call, such as a signature, are kept.
        stored = message.raw.get("tool_calls") or [{}]
        raw_calls = [
            {**raw, "function": {"name": call.name, "arguments": call.arguments}}
            for raw, call in zip(stored, calls, strict=True)
        ]
        return Message.parse({**message.raw, "tool_calls": raw_calls})


def _undone(rename: ToolRename) -> ToolRename:
    return ToolRename(rename.new, rename.old, {new: old for old, new in rename.arguments.items()})
