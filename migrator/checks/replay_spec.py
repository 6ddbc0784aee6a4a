"""The settings of one replay, and the recording and the instructions as that replay uses them."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from migrator.checks.agents import ONE_AGENT, SessionAgents, of_agent
from migrator.checks.handoffs import Handoffs
from migrator.checks.tool_names import ToolNaming
from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall
from migrator.core.models import Request
from migrator.core.request_settings import RecordedSettings
from migrator.core.sessions import Transcript
from migrator.core.tool_policy import ToolPolicy
from migrator.formats.recorded_settings import read_recorded_settings

_NO_TOOL_POLICY = ToolPolicy()


@dataclass(frozen=True)
class ReplaySpec:
    """The settings of one replay: which session, under which instructions, and which of its turns."""

    transcript: Transcript
    instructions: Instructions
    read_only: frozenset[str]
    handover: str = ""
    isolates_turns: bool = False
    """Whether each turn is replayed from its recorded history, with no new reply carried forward."""
    only: Container[int] | None = None
    """The numbers of the turns to replay, if not all. The others are kept as recorded."""
    recorded_under: Instructions | None = None
    """The instructions of the recording.

    With them, calls match as leniently as in the rules, and handoffs are followed. Without, only equal calls match.
    """
    resets_tool_choice: bool = False
    """Whether a forced `tool_choice` applies to an agent's first call in a turn only, as in the Agents SDK."""
    last_line: str = ""
    """A line to add at the end of the prompt."""
    changed_to: Instructions | None = None
    """The new instructions, if this replay is under the old."""
    tools: ToolPolicy = _NO_TOOL_POLICY
    follows_handoffs: bool = True

    @cached_property
    def team(self) -> SessionAgents:
        if not self.follows_handoffs:
            return ONE_AGENT
        team = SessionAgents.of(
            self.transcript.history, self.recorded_under or self.instructions, self._newest
        )
        if self.recorded_under is None:
            return replace(team, handoffs=Handoffs())
        return team

    @cached_property
    def recording(self) -> Transcript:
        """The transcript with each reply marked by its agent, and each call under the names of `instructions`."""
        history = self.names.in_history(self.team.label(self.transcript.history))
        return replace(self.transcript, history=history)

    @cached_property
    def equipped(self) -> Instructions:
        """The instructions, with the main agent's name and with every tool that each agent is offered."""
        return self.team.equip(
            self.instructions, self.recorded_under or self.instructions, self.recording.history
        )

    @cached_property
    def names(self) -> ToolNaming:
        return ToolNaming.of(replace(self.instructions, name=self.team.main), self._newest)

    @property
    def _newest(self) -> Instructions:
        return self.changed_to or self.instructions

    def under_new_names(self, call: ToolCall, agent: str) -> ToolCall:
        """Return a call as the new instructions name it, which is how fixtures and live tools are named."""
        newest = replace(self._newest, name=self.team.main)
        return ToolNaming.of(newest, newest).in_call(call, agent)

    @cached_property
    def _recorded_settings(self) -> RecordedSettings:
        return read_recorded_settings(self.transcript.record).without(self.instructions.removed_settings)

    def request(self, instructions: Instructions, seen: Sequence[Message], agent: str, draw: str) -> Request:
        """Return the request for an agent's next reply. The recording's settings are taken to be the main agent's."""
        request = Request(
            instructions, self.recording.as_seen(seen), draw=draw, is_control=self.changed_to is not None
        )
        if agent in ("", self.team.main):
            return replace(request, recorded=self._recorded_settings)
        return replace(request, agent=agent)

    def served_at(self, position: int, agent: str = "") -> Instructions:
        """Return what an agent's model gets at this message, with slots filled and notes added."""
        notes = "\n\n".join(filter(None, (self.handover, self.last_line)))
        part = of_agent(self.equipped.served(self.transcript.context_at(position), notes), agent)
        return Instructions(part.prompt, part.tools, part.model)
