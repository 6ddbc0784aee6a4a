"""Works out which agent of a Pydantic AI app is the main one, where the instructions do not name it."""

from migrator.core.instructions import tool_name
from migrator.hooks.agent_changes import AppAgent, missing_tools
from migrator.hooks.log_once import warn_once
from migrator.hooks.open_turn import OpenTurn

_ADVICE = "To be sure, give the main agent's `name` in the instructions."


class MainAgentFinder:
    """What a hook knows about the main agent, across turns."""

    def __init__(self) -> None:
        self._recognized = ""
        """The agent that the pin last showed to be the main one, by its name or its prompt."""
        self._guessed = ""
        """The first agent that began a conversation, and that could be the main one."""

    def matches(self, turn: OpenTurn, agent: AppAgent, *, opens_turn: bool, is_first_turn: bool) -> bool:
        """Whether the agent is the main one."""
        told = turn.is_main(agent.name, agent.own.prompt)
        if told and opens_turn:
            self._recognized = agent.name
        if told is not None:
            return told
        if not opens_turn:
            return False
        if known := self._recognized or self._guessed:
            return agent.name == known
        if _lacks_every_pinned_tool(turn, agent):
            turn.missed(agent.name, f"{agent.name} has neither a stored prompt nor a pinned tool. {_ADVICE}")
            return False
        if is_first_turn:
            self._guessed = agent.name
        if turn.instructions:
            warn_once(f"{agent.name} is taken for the main agent, though its prompt is not stored. {_ADVICE}")
        return True


def _lacks_every_pinned_tool(turn: OpenTurn, agent: AppAgent) -> bool:
    pinned = turn.instructions
    if pinned is None or not pinned.tools:
        return False
    return set(map(tool_name, pinned.tools)) == set(missing_tools(agent, pinned))
