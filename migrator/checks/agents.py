"""Works out which of an app's agents gave each recorded reply, and what each is offered in a replay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from migrator.checks.handoffs import Handoffs
from migrator.core.history import History
from migrator.core.instructions import Instructions, tool_name
from migrator.core.messages import Message, ToolCall
from migrator.core.values import JsonObject

_NOTHING = Instructions("")
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def of_agent(instructions: Instructions, agent: str) -> Instructions:
    """Return one agent's part of the instructions, which is empty if they say nothing of it."""
    if agent in ("", instructions.name):
        return instructions
    return instructions.agents.get(agent, _NOTHING)


def can_replay(instructions: Instructions, agent: str) -> bool:
    """Return whether an agent is the main one, or has its prompt in the instructions."""
    part = of_agent(instructions, agent)
    return part is instructions or bool(part.prompt)


def changed_agents(old: Instructions, new: Instructions) -> frozenset[str]:
    """Return the agents whose prompt, tools or model differ. Both sides must give the main agent the same name."""

    def told(instructions: Instructions, agent: str) -> tuple[object, ...]:
        part = of_agent(instructions.served({}), agent)
        return part.prompt, part.tools, part.no_tools, part.model

    agents = {new.name, *old.agents, *new.agents}
    return frozenset(agent for agent in agents if told(old, agent) != told(new, agent))


def said_by(message: Message, agent: str) -> Message:
    """Return a reply that is marked as this agent's."""
    if message.agent == agent:
        return message
    return replace(message, raw={**message.raw, "agent": agent})


def speakers(messages: Sequence[Message]) -> list[str]:
    """List the agents that gave these replies, in the order in which each first spoke."""
    return list(dict.fromkeys(message.agent for message in messages if message.role == "assistant"))


def is_automatic_return(previous: Message | None, reply: Message) -> bool:
    """Return whether a reply is the handoff that a supervisor's framework adds after an agent's answer."""
    answered = previous is not None and previous.role == "assistant" and not previous.calls
    return answered and any(call.name.startswith("transfer_back_to_") for call in reply.calls)


@dataclass(frozen=True, slots=True)
class SessionAgents:
    """The agents of one session, and the handoffs between them."""

    main: str
    """The main agent's name, or "" if neither the instructions nor the recording give it."""
    handoffs: Handoffs

    @classmethod
    def of(cls, recording: History, old: Instructions, new: Instructions) -> Self:
        handoffs = Handoffs.of(recording, (old, new))
        return cls(new.name or old.name or _find_main(recording, handoffs, old, new), handoffs)

    def label(self, history: History) -> History:
        """Mark each reply with its agent. Where none was recorded, that is the one to which the handoffs led."""
        if not self.main and not self.handoffs.tool_names:
            return history
        messages = []
        agent = self.main
        for message in history.messages:
            if message.role == "assistant":
                route = self.handoffs.route(message.calls)
                # No agent hands off to itself, so the app must have started again at the main agent.
                agent = message.agent or (self.main if agent in route else agent)
                message = said_by(message, agent)
                agent = route[0] if route else agent
            messages.append(message)
        return History.of(messages)

    def next_speaker(self, labelled: History) -> str:
        """Return the agent that would get the session's next turn."""
        turns = labelled.answered_turns
        if not turns:
            return self.main
        holders = [self._holder_after(turn.replies[-1]) for turn in turns]
        openers = [turn.replies[0].agent for turn in turns[1:]]
        restarts = any(
            opener == self.main != holder for holder, opener in zip(holders, openers, strict=False)
        )
        return self.main if restarts else holders[-1]

    def _holder_after(self, reply: Message) -> str:
        return next(iter(self.handoffs.route(reply.calls)), reply.agent)

    def equip(self, instructions: Instructions, old: Instructions, labelled: History) -> Instructions:
        """Name the main agent, and give each agent the tools that the app offers it though the pin does not list them."""
        instructions = replace(instructions, name=self.main)
        old = replace(old, name=self.main)
        agents = {
            name: replace(part, tools=self._offered(name, part, of_agent(old, name), labelled))
            for name, part in instructions.agents.items()
        }
        return replace(
            instructions, tools=self._offered(self.main, instructions, old, labelled), agents=agents
        )

    def _offered(
        self, agent: str, part: Instructions, old: Instructions, labelled: History
    ) -> list[JsonObject]:
        """Return an agent's listed tools and its handoffs, which a hook never takes away.

        Where one of several agents has no tools listed, it has the app's, of which the recording shows some.
        """
        handoffs = self.handoffs.tool_names
        tools = {tool_name(tool): tool for tool in part.tools}
        for tool in old.tools:
            if tool_name(tool) in handoffs and not self._leads_there(tool_name(tool), part):
                tools.setdefault(tool_name(tool), tool)
        has_the_apps = not (part.tools or part.no_tools) and speakers(labelled.messages) != [self.main]
        recorded: dict[str, list[ToolCall]] = {}
        for call in _calls_of(agent, labelled):
            if call.name not in tools and (has_the_apps or call.name in handoffs):
                recorded.setdefault(call.name, []).append(call)
        return [*tools.values(), *map(self._definition, recorded.values())]

    def _leads_there(self, handoff: str, part: Instructions) -> bool:
        """Return whether the agent has this handoff already, perhaps under a new name."""
        targets = self.handoffs.targets
        return handoff in targets and targets[handoff] in map(targets.get, part.tool_names)

    def _definition(self, calls: list[ToolCall]) -> JsonObject:
        """Build a tool's definition from the calls that were made to it."""
        properties: JsonObject = {}
        for call in calls:
            if isinstance(call.parsed, dict):
                properties |= {name: _schema_of(value) for name, value in call.parsed.items()}
        function = {"name": calls[0].name, "parameters": {"type": "object", "properties": properties}}
        if targets := dict.fromkeys(self.handoffs.route(calls)):
            function["description"] = f"Hand the conversation to another agent: {' or '.join(targets)}."
        return {"type": "function", "function": function}


ONE_AGENT = SessionAgents("", Handoffs())


def _schema_of(value: object) -> JsonObject:
    schema: JsonObject = {"type": _JSON_TYPES.get(type(value), "string")}
    if isinstance(value, list):  # some APIs reject an array with no `items`
        schema["items"] = _schema_of(next(iter(value), ""))
    return schema


def _calls_of(agent: str, labelled: History) -> Iterator[ToolCall]:
    for previous, message in pairwise((None, *labelled.messages)):
        if message and message.agent == agent and not is_automatic_return(previous, message):
            yield from message.calls


def _find_main(recording: History, handoffs: Handoffs, *versions: Instructions) -> str:
    """Return the first agent in the recording that neither the instructions nor a handoff show to be another."""
    others = {name for version in versions for name in version.agents}
    others.update(handoffs.targets.get(name, "") for version in versions for name in version.tool_names)
    for message in recording.messages:
        if message.role == "assistant" and message.agent and message.agent not in others:
            return message.agent
        others.update(handoffs.route(message.calls))
    return ""
