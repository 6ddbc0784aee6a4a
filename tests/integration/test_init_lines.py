"""The lines that `init` prints work in each real framework, and lead to a migration that its model then gets."""

import ast
import asyncio
import inspect
import shlex
import textwrap

import httpx
import pytest

from tests.support import desk
from tests.support.model_server import Http
from tests.support.project import eventually
from tests.support.services import free_port

pytestmark = pytest.mark.sqlite

TOOL = f'''
prompt = {desk.V1!r}

def find_bike(bike: int) -> str:
    """Says whether a bike is free."""
    return "free"
'''

APPS = {
    "openai-agents": """
        import agents
        from openai import AsyncOpenAI

        model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI())
        agents.set_tracing_disabled(True)
        agent = agents.Agent("desk", instructions=prompt, model=model, tools=[agents.function_tool(find_bike)])
        session = agents.SQLiteSession(session_id, "sessions.db")
        # hook
        runner.close()
    """,
    "langgraph": """
        import sqlite3
        from langchain.agents import create_agent
        from langgraph.checkpoint.sqlite import SqliteSaver

        model = "openai:m"
        tools = [find_bike]
        checkpointer = SqliteSaver(sqlite3.connect("checkpoints.db", check_same_thread=False))
        # hook
        graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": session_id}})
        pins.close()
    """,
    "adk": """
        from google.adk.agents import Agent
        from google.adk.models.lite_llm import LiteLlm
        from google.adk.runners import Runner
        from google.adk.sessions.sqlite_session_service import SqliteSessionService
        from google.genai import types

        app_name = "shop"
        agent = Agent(name="desk", model=LiteLlm("openai/m"), instruction=prompt, tools=[find_bike])
        # hook
        runner = Runner(app=app, session_service=SqliteSessionService("sessions.db"), auto_create_session=True)
        message = types.Content(role="user", parts=[{"text": text}])
        async for _ in runner.run_async(user_id="u", session_id=session_id, new_message=message):
            pass
        await runner.close()
    """,
    "pydantic-ai": """
        from pydantic_ai import Agent

        model = "openai-chat:m"
        tools = [find_bike]
        history = []
        # hook
        pins.close()
    """,
}


def noted(asked):
    """A reply with every field of OpenAI's, which Pydantic AI insists on."""
    choice = {"index": 0, "message": desk.agent("Noted."), "finish_reason": "stop"}
    body = {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    return Http(200, body, {"content-type": "application/json"})


@pytest.fixture
def new_project(project, monkeypatch):
    (project.folder / "migrator.toml").unlink()
    project.agent.behaviour = noted
    monkeypatch.chdir(project.folder)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, project.agent.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    return project


def answer(code, *session_ids):
    program = compile(code, "app.py", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for session_id in session_ids:
        running = eval(program, {"session_id": session_id, "text": "Hello.", "__name__": "app"})
        if inspect.iscoroutine(running):
            asyncio.run(running)


def last_command(done):
    return shlex.split(done["next"][-1].splitlines()[-1])[1:]


def migrate_and_roll_back(project, adopted, say):
    """Follows the steps after `init --observed`, and checks which prompt the app's model gets."""
    project.write("runbooks/prompts/v2.md", desk.V2)
    say()
    project.ok(*last_command(adopted), "--yes", code=4)
    project.ok("approve", "last")
    project.resume()
    say()
    assert project.agent.requests[-1].prompt.startswith(desk.V2)
    project.ok("rollback", "last")
    say()
    assert project.agent.requests[-1].prompt.partition("\n")[0] == desk.V1


@pytest.mark.timeout(300)
@pytest.mark.parametrize("framework", APPS)
def test_a_frameworks_lines(new_project, framework):
    app = TOOL + textwrap.dedent(APPS[framework])
    new_project.write("app.py", app)

    done = new_project.ok("init")
    assert done["framework"] == framework
    assert bool(done["sessions"]) == (framework != "pydantic-ai")
    app = app.replace("# hook", "\n".join(done["app_lines"]))
    answer(app, "ann", "bob")
    adopted = new_project.ok(*last_command(done))

    assert any("Remove `shadow=True`" in step for step in adopted["next"])
    assert "in shadow mode" in new_project.cli("doctor").out
    migrate_and_roll_back(new_project, adopted, lambda: answer(app.replace(", shadow=True", ""), "ann"))


@pytest.mark.timeout(300)
def test_the_gateways_lines(new_project):
    new_project.write("package.json", "{}")
    done = new_project.ok("init")
    base_url, header = (line.split()[-1] if "URL" in line else line.split()[1] for line in done["app_lines"])
    port = free_port()
    base_url = base_url.replace("8766", str(port))

    def start(steps):
        [command] = [step.splitlines()[-1] for step in steps if "migrator gateway" in step]
        gateway = new_project.spawn(*shlex.split(command)[1:], "--port", port)
        eventually(lambda: " at http://" in gateway.stderr.readline())
        return gateway

    def say(session_id="ann"):
        history = histories.setdefault(session_id, [{"role": "system", "content": desk.V1}])
        history.append(desk.user("Hello."))
        request = {"model": "m", "messages": history}
        reply = httpx.post(f"{base_url}/chat/completions", json=request, headers={header[:-1]: session_id})
        history.append(reply.json()["choices"][0]["message"])
        eventually(lambda: 2 * len(new_project.said(session_id)) + 1 == len(history))

    histories = {}
    in_shadow = start(done["next"])
    say("ann")
    say("bob")
    adopted = new_project.ok(*last_command(done))
    in_shadow.terminate()
    in_shadow.wait()
    start(adopted["next"])

    migrate_and_roll_back(new_project, adopted, say)
