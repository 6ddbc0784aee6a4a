"""An app with a ready-made hook and no framework."""

import socket
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

from migrator import Instructions
from migrator.hooks.agent_changes import AppAgent
from migrator.hooks.framework import FrameworkHook
from migrator.hooks.open_turn import HookMode
from tests.support import desk


def tool(name, *arguments, description=""):
    parameters = {"type": "object", "properties": {argument: {"type": "string"} for argument in arguments}}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def main(prompt=desk.V1, tools=(), model=None, **more):
    return AppAgent("desk", True, Instructions(prompt, list(tools), model or {}), **more)


def specialist(prompt, tools=(), model=None, **more):
    return replace(main(prompt, tools, model, **more), name="repairs", is_main=False)


def take_turn(project, session_id, *agents, shadow=False, slots=None, host="web-1", obeys=True):
    """Each agent calls the model once. Returns the changes that the hook asked of each."""
    said = [desk.user("Hello."), desk.agent("Noted.")]
    mode = HookMode("test", shadow=shadow, record=True)
    with (
        patch.object(socket, "gethostname", lambda: host),
        closing(FrameworkHook(project.url, "default", 30, None, mode)) as hook,
    ):
        turn = hook.begin(session_id, slots, said[:1]).result()
        asked = [turn.changes(agent) for agent in agents]
        for agent, changes in zip(agents, asked, strict=True):
            turn.check(agent, _changed(agent.own, changes) if obeys else agent.own)
        turn.record(said, agents[0].name)
        for agent in agents[1:]:
            turn.record(said[1:], agent.name)
        turn.end().result()
    return asked


def _changed(own, changes):
    tools = own.tools
    if changes.tools is not None:
        tools = [{"type": "function", "function": served.function} for served in changes.tools]
    name = {"name": changes.model_name} if changes.model_name else {}
    return Instructions(changes.prompt or own.prompt, tools, own.model | changes.settings | name)
