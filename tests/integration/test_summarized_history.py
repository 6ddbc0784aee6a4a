"""Tests that a replay sends what the model really saw, after LangChain's summarizer or ADK's compaction has run."""

import asyncio
import sqlite3
from contextlib import closing
from itertools import count

import httpx
import pytest

from migrator.api import Migrator
from tests.sources.graphs import chat, saver_at
from tests.sources.homes import langgraph_server
from tests.support import desk
from tests.support.desk import user
from tests.support.services import free_port

TEXTS = [f"Question {number}." for number in range(1, 7)]

LANGCHAIN_APP = '''
from itertools import count
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

seen = []

class Desk(GenericFakeChatModel):
    """Looks something up in each even turn."""

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        seen.append([message.text for message in messages])
        reply = AIMessage("Noted.")
        if messages[-1].text in ("Question 2.", "Question 4.", "Question 6."):
            reply = AIMessage("", tool_calls=[{"id": f"call_{len(seen)}", "name": "look", "args": {}}])
        return ChatResult(generations=[ChatGeneration(message=reply)])

def look():
    """Looks."""
    return "Found."

def build(saver=None):
    writer = GenericFakeChatModel(messages=(f"Summary {number}." for number in count(1)))
    summarizer = SummarizationMiddleware(writer, trigger=("messages", 7), keep=("messages", 4))
    return create_agent(Desk(messages=iter([])), [look], middleware=[summarizer], checkpointer=saver, name="desk")

graph = build()
'''


@pytest.fixture
def langchain_app():
    app = {}
    exec(LANGCHAIN_APP, app)
    return app


async def read(project, session_id):
    async with Migrator(project.folder / "migrator.toml") as migrator:
        return await (await migrator.resources.context("default")).source.read(session_id)


def before_each_reply(transcript):
    """What a replay would send for each of the recording's replies."""
    messages = transcript.history.messages
    replies = [position for position, message in enumerate(messages) if message.role == "assistant"]
    return [[message.text for message in transcript.as_seen(messages[:position])] for position in replies]


def adopt(project, target):
    project.configure(target=target)
    project.ok("adopt", "--instructions", "v1.md")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_summarized_thread_keeps_its_turns_and_what_its_model_saw(
    project, request, langchain_app, database
):
    url = f"sqlite:///{project.folder / 'threads.db'}"
    if database == "postgres":
        url = request.getfixturevalue("postgres").new_database()
    with saver_at(url) as saver:
        chat(langchain_app["build"](saver), "t", *TEXTS)
    adopt(project, f'source = "langgraph"\nurl = "{url}"')

    transcript = asyncio.run(read(project, "t"))

    assert [turn.user_text for turn in transcript.history.turns] == TEXTS
    assert len(transcript.compactions) > 1
    assert before_each_reply(transcript) == langchain_app["seen"]
    assert {reply.agent for turn in transcript.history.turns for reply in turn.replies} == {"desk"}
    assert transcript.unhooked == 0


def test_a_server_gives_the_summarized_turns_too(project, langchain_app, monkeypatch):
    from langgraph.checkpoint.memory import InMemorySaver

    chat(langchain_app["build"](InMemorySaver()), "t", *TEXTS[:5])
    monkeypatch.setattr("migrator.sources.langgraph._HISTORY_PAGE_SIZE", 7)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with langgraph_server(project, LANGCHAIN_APP, port), httpx.Client(base_url=url, timeout=120) as client:
        thread = client.post("/threads", json={}).json()["thread_id"]
        for text in TEXTS[:5]:
            run = {"assistant_id": "desk", "input": {"messages": [user(text)]}}
            client.post(f"/threads/{thread}/runs/wait", json=run).raise_for_status()
        adopt(project, f'source = "langgraph"\nurl = "{url}"')
        transcript = asyncio.run(read(project, thread))

    assert before_each_reply(transcript) == langchain_app["seen"]
    assert transcript.unhooked == 0


def test_a_graph_that_saves_only_at_the_end_of_a_run_keeps_its_turns_too(project, langchain_app):
    url = f"sqlite:///{project.folder / 'threads.db'}"
    with saver_at(url) as saver:
        chat(langchain_app["build"](saver), "t", *TEXTS, durability="exit")
    adopt(project, f'source = "langgraph"\nurl = "{url}"')

    assert [turn.user_text for turn in asyncio.run(read(project, "t")).history.turns] == TEXTS


def test_a_summary_is_no_turn_once_the_older_checkpoints_are_deleted(project, langchain_app):
    url = f"sqlite:///{project.folder / 'threads.db'}"
    with saver_at(url) as saver:
        chat(langchain_app["build"](saver), "t", *TEXTS)
    with closing(sqlite3.connect(project.folder / "threads.db")) as db, db:
        db.execute(
            "DELETE FROM checkpoints WHERE checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints)"
        )
    adopt(project, f'source = "langgraph"\nurl = "{url}"')

    transcript = asyncio.run(read(project, "t"))

    assert {turn.user_text for turn in transcript.history.turns} < set(TEXTS)
    assert before_each_reply(transcript)[-1] == langchain_app["seen"][-1]


async def talk_to_adk(url, **compaction):
    """Returns the texts of each request that the agent's model got."""
    from google.adk.agents import LlmAgent
    from google.adk.apps.app import App, EventsCompactionConfig
    from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import Runner
    from google.adk.sessions import DatabaseSessionService
    from google.genai import types

    seen = []
    numbers = count(1)

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            text = "Noted."
            if self.model == "writer":
                text = f"Summary {next(numbers)}."
            else:
                seen.append([content.parts[0].text for content in llm_request.contents])
            usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=len(llm_request.contents))
            yield LlmResponse(
                content=types.Content(role="model", parts=[types.Part(text=text)]), usage_metadata=usage
            )

    config = EventsCompactionConfig(summarizer=LlmEventSummarizer(Scripted(model="writer")), **compaction)
    agent = LlmAgent(name="desk", model=Scripted(model="desk"), instruction=desk.V1)
    service = DatabaseSessionService(url.replace("sqlite:", "sqlite+aiosqlite:"))
    runner = Runner(
        app=App(name="shop", root_agent=agent, events_compaction_config=config), session_service=service
    )
    await service.create_session(app_name="shop", user_id="u", session_id="s")
    for text in TEXTS:
        async for _ in runner.run_async(user_id="u", session_id="s", new_message=types.UserContent(text)):
            pass
    await service.close()
    return seen


@pytest.mark.parametrize(
    "compaction",
    [
        {"compaction_interval": 2, "overlap_size": 0},
        {"compaction_interval": 2, "overlap_size": 1},
        {"compaction_interval": 100, "overlap_size": 0, "token_threshold": 5, "event_retention_size": 3},
    ],
)
def test_a_compacted_adk_session_is_replayed_as_its_model_saw_it(project, compaction):
    url = f"sqlite:///{project.folder / 'sessions.db'}"
    seen = asyncio.run(talk_to_adk(url, **compaction))
    assert "Question 1." not in seen[-1]
    adopt(project, f'source = "adk"\nurl = "{url}"')

    transcript = asyncio.run(read(project, "shop/u/s"))

    assert [(turn.user_text, turn.replies[0].agent) for turn in transcript.history.turns] == [
        (text, "desk") for text in TEXTS
    ]
    assert before_each_reply(transcript) == seen
    project.run()
    replayed = [[message["content"] for message in asked.messages[1:]] for asked in project.agent.requests]
    assert seen[-1] in replayed
