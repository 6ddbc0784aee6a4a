"""Lists the ways in which an app can get its instructions, with the lines that the app needs for each."""

import json
from dataclasses import dataclass

from migrator.api.onboarding.choices import GATEWAY_PORT, PYTHON
from migrator.core.turn_reports import GATEWAY


@dataclass(frozen=True, slots=True)
class Framework:
    """One value of `migrator init --framework`."""

    title: str
    lines: str
    """What the app adds. `{connection}` stands for the hook's arguments."""
    extra: str = ""
    """The extra that its hook needs."""
    modules: tuple[str, ...] = ()
    """The modules that an app of this framework imports."""
    packages: tuple[str, ...] = ()
    """The packages that such an app depends on."""
    has_source: bool = False
    """Whether the source of the same name reads its sessions."""


FRAMEWORKS = {
    "openai-agents": Framework(
        "the OpenAI Agents SDK",
        """\
from migrator.hooks.openai_agents import PinnedRunner

runner = PinnedRunner({connection})
result = await runner.run(agent, text, session=session)  # in place of Runner.run""",
        extra="openai-agents",
        modules=("agents",),
        packages=("openai-agents",),
        has_source=True,
    ),
    "langgraph": Framework(
        "LangGraph",
        """\
from migrator.hooks.langgraph import PinMiddleware

pins = PinMiddleware({connection})
agent = create_agent(model, tools, system_prompt=prompt, checkpointer=checkpointer, middleware=[pins])
graph = pins.attach(agent)  # run this in place of the agent, with a thread_id""",
        extra="langgraph",
        modules=("langgraph", "langchain.agents"),
        packages=("langgraph", "langchain"),
        has_source=True,
    ),
    "adk": Framework(
        "Google ADK",
        """\
from google.adk.apps import App
from migrator.hooks.adk import PinPlugin

pins = PinPlugin(agent, {connection})
app = App(name=app_name, root_agent=agent, plugins=[pins])  # first in `plugins`; give the Runner app=app""",
        extra="adk",
        modules=("google.adk",),
        packages=("google-adk",),
        has_source=True,
    ),
    "pydantic-ai": Framework(
        "Pydantic AI",
        """\
from migrator.hooks.pydantic_ai import PinCapability

pins = PinCapability({connection})
agent = Agent(model, name="main", instructions=prompt, tools=tools, capabilities=[pins])
result = await agent.run(text, conversation_id=session_id, message_history=history)""",
        extra="pydantic-ai",
        modules=("pydantic_ai",),
        packages=("pydantic-ai", "pydantic-ai-slim"),
    ),
    PYTHON: Framework(
        "plain Python",
        """\
import migrator

today = migrator.Instructions(PROMPT, TOOLS, {{"name": MODEL}})  # as the app has them now
with migrator.connect_sync({connection}) as pins:  # once in each process
    with pins.turn(session_id) as turn:  # around each turn
        added = my_agent(turn.messages([*history, question]), turn.instructions.tools)
        turn.record([question, *added])  # tool calls and their results too""",
        modules=("openai", "anthropic", "litellm", "migrator"),
        packages=("openai", "anthropic", "litellm"),
    ),
    GATEWAY: Framework(
        "the gateway",
        """\
base URL:  {connection}
header:    x-session-id: THE CONVERSATION'S ID""",
        extra="gateway",
    ),
}


def hook_lines(framework: str, store: str | None, target: str, *, record: bool) -> list[str]:
    """Returns the Python that adds a framework's hook to an app, in a way that changes no request.

    With no `store`, the hook reads MIGRATOR_STORE. `record` is for sessions that no source reads.
    """
    arguments = []
    if store:
        arguments.append(json.dumps(store, ensure_ascii=False))
    if target != "default":
        arguments.append(f"target={json.dumps(target, ensure_ascii=False)}")
    if framework == PYTHON:
        arguments.append("fallback=today")
    elif record:
        arguments.append("shadow=True, record=True")
    else:
        arguments.append("shadow=True")
    return FRAMEWORKS[framework].lines.format(connection=", ".join(arguments)).splitlines()


def gateway_lines(api: str) -> list[str]:
    """Returns the two settings that send an app's requests through a gateway on its default port."""
    address = f"http://127.0.0.1:{GATEWAY_PORT}"
    if api != "anthropic":  # its SDKs add the version themselves
        address += "/v1"
    return FRAMEWORKS[GATEWAY].lines.format(connection=address).splitlines()
