"""Tests the session JSON that ADK's own command line and API server write."""

import json
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient
from google.adk.cli.fast_api import get_fast_api_app
from google.adk.sessions import Session

from migrator.formats.traces.read_traces import TraceReader
from tests.formats.exports import sessions_in
from tests.formats.shapes import gist
from tests.support import desk

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

AGENT = '''
from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types

class Scripted(BaseLlm):
    async def generate_content_async(self, request, stream=False):
        part = types.Part(text="Done.")
        if request.contents[-1].parts[0].text == "Book.":
            part = types.Part.from_function_call(name="book", args={"bikeId": 1})
        yield LlmResponse(content=types.Content(role="model", parts=[part]))

def book(bikeId: int) -> dict:
    """Books a bicycle."""
    return {"bookingId": 7}

root_agent = Agent(name="desk", model=Scripted(model="m"), tools=[book])
'''
SAID = [desk.user("Hello."), desk.agent("Done."), desk.user("Book."), desk.calls("book", bikeId=1)]
EXPECTED = ("", gist([*SAID, desk.result('{"bookingId": 7}'), desk.agent("Done.")]))


@pytest.fixture
def agents(project):
    project.write("agents/shop/agent.py", AGENT)
    project.write("agents/shop/__init__.py", "from . import agent")
    return project.folder / "agents"


def test_a_session_that_adk_run_saved(agents):
    command = [sys.executable, "-m", "google.adk.cli", "run", "shop", "--save_session", "--session_id", "s"]
    subprocess.run(command, cwd=agents, input=b"Hello.\nBook.\nexit\n", capture_output=True, check=True)
    saved = agents / "shop/s.session.json"
    reader = TraceReader()
    assert sessions_in(reader, saved) == {f"shop/test_user/{json.loads(saved.read_text())['id']}": EXPECTED}
    assert reader.warnings == []


def test_sessions_from_the_api_server_in_either_spelling(project, agents):
    sessions = []
    with TestClient(
        get_fast_api_app(agents_dir=str(agents), web=False), base_url="http://127.0.0.1:8000"
    ) as server:
        for user in ("ann", "bo"):
            server.post(f"/apps/shop/users/{user}/sessions", json={"sessionId": "s"}).raise_for_status()
            for text in ("Hello.", "Book."):
                message = {"role": "user", "parts": [{"text": text}]}
                asked = {"appName": "shop", "userId": user, "sessionId": "s", "newMessage": message}
                server.post("/run", json=asked).raise_for_status()
            sessions.append(server.get(f"/apps/shop/users/{user}/sessions/s").text)
        listed = server.get("/apps/shop/users/ann/sessions").text
    snake_case = [Session.model_validate_json(session).model_dump(mode="json") for session in sessions]

    for text in (f"[{','.join(sessions)}]", json.dumps({"sessions": snake_case})):
        path = project.folder / project.write("sessions.json", text)
        assert sessions_in(TraceReader(), path) == {"shop/ann/s": EXPECTED, "shop/bo/s": EXPECTED}
    assert "has no events" in project.ok("import", project.write("listed.json", listed))["warnings"][0]
