"""Puts a trace on the template that its prompt was filled from, and keeps the values of the slots with the session."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from migrator.core.instructions import Instructions
from migrator.core.sessions import RECOVERED_SLOTS, Trace
from migrator.core.templates import AmbiguousSlotsError, recover_slots, slot_names
from migrator.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class TemplateMatcher:
    """Matches traces with instructions that have slots or several agents, and remembers those that do not fit."""

    candidates: Sequence[Instructions]
    """The instructions to try, in order."""
    misfits: list[str] = field(default_factory=list)

    def match(self, trace: Trace) -> Trace:
        """Returns the trace on the first instructions that fit it, or else as it is."""
        problem = ""
        for instructions in self.candidates:
            try:
                if matched := _on_template(trace, instructions):
                    return matched
            except AmbiguousSlotsError as error:
                problem = f"its prompt fits the template in more than one way ({error})"
            if slot_names(instructions.prompt):
                problem = problem or "its prompt does not fit the template"
        if problem:
            session = f"{trace.file}:{trace.line}: session {trace.transcript.session_id}"
            self.misfits.append(f"{session}: {problem}, so it keeps its own")
        return trace


def _on_template(trace: Trace, instructions: Instructions) -> Trace | None:
    if not instructions.slots and not instructions.agents:
        return None
    # A session that was handed over may have logged another agent's prompt.
    for agent in (instructions, *instructions.agents.values()):
        values = recover_slots(agent.prompt, trace.instructions.prompt)
        if values is None:
            continue
        if agent is instructions:
            instructions = _with_logged_parts(instructions, trace.instructions)
        record = trace.transcript.record
        if filled := {slot: value for slot, value in values.items() if value != "{{" + slot + "}}"}:
            record = record | {RECOVERED_SLOTS: filled}
        return replace(trace, instructions=instructions, transcript=replace(trace.transcript, record=record))
    return None


def _with_logged_parts(instructions: Instructions, logged: Instructions) -> Instructions:
    """Returns the instructions with the tools and model that the trace logged, if it shows that they were others."""
    if logged.tools and _as_sent(logged.tools) != _as_sent(instructions.tools):
        instructions = replace(instructions, tools=logged.tools, no_tools=False)
    return replace(instructions, model=logged.model or instructions.model)


def _as_sent(tools: list[JsonObject]) -> list[JsonObject]:
    """Returns what a model is told of each tool, which is all that a trace has."""
    return [tool.get("function", tool) | {"annotations": None} for tool in tools]
