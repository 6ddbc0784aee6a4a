"""Each ready-made hook stores attributes, signals and tokens, with its real framework, streaming or not."""

from contextlib import closing

import pytest
from openai import AsyncOpenAI, OpenAI

from migrator.core.messages import Message
from tests.integration.team.vendor import Vendor

PROMPT = "You make refunds."
ASKED = "Turn 1: please refund order A1."
TOKENS_PER_CALL = 110


@pytest.fixture
def vendor(project):
    project.ok("adopt", "--instructions", project.write("desk.md", PROMPT))
    with Vendor() as server:
        yield server


def refund(order_id: str) -> str:
    """Refunds an order."""
    return "Done."


async def with_agents_sdk(url, vendor, stream):
    import agents

    from migrator.hooks.openai_agents import PinnedRunner

    model = agents.OpenAIResponsesModel("gpt-4.1", AsyncOpenAI(base_url=vendor.url, api_key="unused"))
    clerk = agents.Agent("clerk", instructions="You are a clerk.", model=model)
    agent = agents.Agent(
        "desk", instructions=PROMPT, model=model, tools=[clerk.as_tool("refund", "Refunds.")]
    )
    options = {
        "session": agents.SQLiteSession("s"),
        "attributes": {"tenant": "acme"},
        "run_config": agents.RunConfig(tracing_disabled=True),
    }
    with closing(PinnedRunner(url)) as runner, closing(options["session"]):
        if stream:
            async with runner.run_streamed(agent, ASKED, **options) as result:
                [_ async for _ in result.stream_events()]
        else:
            await runner.run(agent, ASKED, **options)
        runner.signal("s", "rating", 4)
        return runner.version("s")


async def with_langgraph(url, vendor, stream):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    from migrator.hooks.langgraph import PinMiddleware

    model = ChatOpenAI(model="gpt-4.1", base_url=vendor.url, api_key="unused", stream_usage=True)
    clerk = create_agent(model, system_prompt="You are a clerk.")

    async def refund(order_id: str) -> str:
        """Refunds an order."""
        await clerk.ainvoke({"messages": [order_id]})
        return "Done."

    with closing(PinMiddleware(url, attributes=lambda metadata: {"tenant": metadata["tenant"]})) as pins:
        graph = pins.attach(
            pins.attach(create_agent(model, [refund], system_prompt=PROMPT, middleware=[pins]))
        )
        config = {"configurable": {"thread_id": "s"}, "metadata": {"tenant": "acme"}}
        mode = "messages" if stream else "values"
        [_ async for _ in graph.astream({"messages": [ASKED]}, config, stream_mode=mode)]
        pins.signal("s", "rating", 4)
        return pins.version("s")


async def with_adk(url, vendor, stream):
    from google.adk.agents import LlmAgent
    from google.adk.agents.run_config import RunConfig, StreamingMode
    from google.adk.apps import App
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner
    from google.genai import types

    from migrator.hooks.adk import PinPlugin

    model = LiteLlm("openai/gpt-4.1", api_base=vendor.url, api_key="unused")
    agent = LlmAgent(name="desk", instruction=PROMPT, model=model, tools=[refund])
    plugin = PinPlugin(agent, url, attributes=lambda state: {"tenant": state["tenant"]})
    async with InMemoryRunner(app=App(name="shop", root_agent=agent, plugins=[plugin])) as runner:
        session = await runner.session_service.create_session(
            app_name="shop", user_id="u", state={"tenant": "acme"}
        )
        events = runner.run_async(
            user_id="u",
            session_id=session.id,
            new_message=types.Content(role="user", parts=[{"text": ASKED}]),
            run_config=RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE),
        )
        [_ async for _ in events]
        plugin.signal(session, "rating", 4)
        return plugin.version(session)


async def with_pydantic_ai(url, vendor, stream, tenant="acme"):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from migrator.hooks.pydantic_ai import PinCapability

    model = OpenAIChatModel("gpt-4.1", provider=OpenAIProvider(base_url=vendor.url, api_key="unused"))
    with closing(PinCapability(url, attributes=lambda ctx: {"tenant": ctx.deps.lower()})) as pins:
        agent = Agent(model, instructions=PROMPT, tools=[refund], capabilities=[pins])
        if stream:
            async with agent.run_stream(ASKED, conversation_id="s", deps=tenant) as result:
                await result.get_output()
        else:
            await agent.run(ASKED, conversation_id="s", deps=tenant)
        await pins.signal("s", "rating", 4)
        return pins.version("s")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("converse", "calls"), [(with_agents_sdk, 3), (with_langgraph, 3), (with_adk, 2), (with_pydantic_ai, 2)]
)
async def test_a_turn_has_its_attributes_tokens_signals_and_version(project, vendor, converse, calls, stream):
    version = await converse(project.url, vendor, stream)

    [(session_id, digest)] = project.sql("SELECT session_id, digest FROM turns")
    assert version == digest[:12]
    assert project.sql("SELECT session_id, name, value FROM attributes") == [(session_id, "tenant", "acme")]
    assert len(vendor.requests) == calls
    assert project.sql("SELECT session_id, name, value FROM signals ORDER BY name") == [
        (session_id, "rating", 4),
        (session_id, "tokens", calls * TOKENS_PER_CALL),
    ]


async def test_an_attributes_function_that_raises_fails_no_turn(project, vendor):
    await with_pydantic_ai(project.url, vendor, stream=False, tenant=None)

    assert project.sql("SELECT count(ended_at) FROM turns") == [(1,)]
    assert project.sql("SELECT * FROM attributes") == project.sql("SELECT * FROM failed_turns") == []


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_whole_response_of_the_sdk_is_recorded_with_its_tokens(project, vendor, api):
    question = {"role": "user", "content": "Hello."}
    with OpenAI(base_url=vendor.url, api_key="unused") as client:
        if api == "chat":
            response = client.chat.completions.create(model="gpt-4.1", messages=[question])
            text = response.choices[0].message.content
        else:
            response = client.responses.create(model="gpt-4.1", input=[question])
            text = response.output_text

    project.say("s", question, response)

    assert [Message.parse(raw).text for raw in project.ok("show", "s")["messages"]] == ["Hello.", text]
    assert project.sql("SELECT name, value FROM signals") == [("tokens", TOKENS_PER_CALL)]
