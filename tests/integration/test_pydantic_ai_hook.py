"""The hook for Pydantic AI, with the real framework and its real model classes."""

import asyncio
import json
import re
from contextlib import closing

import pytest
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelHTTPError,
    ModelRequest,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    SystemPromptPart,
    Tool,
    ToolOutput,
    ToolReturn,
)
from pydantic_ai.capabilities import ModelFallback, ProcessHistory
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers.openai import OpenAIProvider

from migrator.hooks.pydantic_ai import PinCapability, tool_definitions
from tests.integration.team.vendor import REASONING_MODEL, Vendor
from tests.support import manual
from tests.support.model_server import Http, ModelServer

OLD = "You make refunds."
NEW = "You make refunds, and are warm."
REFUND = "Turn 2: please refund order A1."
RENAME = {"rename": {"refund": {"to": "issue_refund", "arguments": {"order_id": "order"}}}}


class Desk:
    """An app's model and hook, and its operator."""

    def __init__(self, project, vendor):
        self.project = project
        self.vendor = vendor
        self.refunded = []
        self.client = AsyncOpenAI(base_url=vendor.url, api_key="unused", max_retries=0)
        self.pins = PinCapability(project.url, record=True)

    def model(self, model_class=OpenAIChatModel, name="gpt-4.1", **options):
        return model_class(name, provider=OpenAIProvider(openai_client=self.client), **options)

    def agent(self, model=None, *, name="desk", capabilities=(), **options):
        if "system_prompt" not in options:
            options.setdefault("instructions", OLD)
        return Agent(model or self.model(), name=name, capabilities=[self.pins, *capabilities], **options)

    def refund(self, order_id: str) -> str:
        """Refunds an order."""
        self.refunded.append(order_id)
        return f"Order {order_id} is refunded."

    async def ok(self, *arguments):
        return await asyncio.to_thread(self.project.ok, *arguments)

    async def adopt(self, prompt=OLD, **parts):
        given = json.dumps({"prompt": prompt, **parts})
        await self.ok("adopt", "--instructions", self.project.write("v1.json", given))

    async def rename_the_tool(self, agent):
        tools = json.dumps(tool_definitions(agent))
        tools = tools.replace('"refund"', '"issue_refund"').replace('"order_id"', '"order"')
        self.project.write("v2.json", json.dumps({"prompt": OLD, "tools": json.loads(tools)}))
        replay = {"sample": "100%", "judge": "rules"}
        runbook = self.project.runbook(old="v1.json", new="v2.json", tools=RENAME, replay=replay)
        await self.ok("run", runbook, "--yes", "--foreground")
        self.vendor.take()

    async def recorded(self):
        """Each message of the one session, as its role or agent, and its text or the tool that it calls."""
        [messages] = (await asyncio.to_thread(self.project.transcripts)).values()
        return [(one.get("agent", one["role"]), _gist(one)) for one in messages]

    def turns(self):
        """Whether each turn counts as served."""
        return [bool(digest) for (digest,) in self.project.sql("SELECT digest FROM turns")]


def _gist(message):
    if calls := message.get("tool_calls"):
        return calls[0]["function"]["name"]
    content = message["content"]
    return content if isinstance(content, str) else " ".join(part["text"] for part in content)


@pytest.fixture
async def desk(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    await asyncio.to_thread(project.ok, "store", "create")
    with Vendor() as vendor:
        project.configure(agent_url=vendor.url)
        made = Desk(project, vendor)
        with closing(made.pins):
            yield made
        await made.client.close()


async def by_run(agent, text, **options):
    return await agent.run(text, conversation_id="s-1", **options)


async def by_run_sync(agent, text, **options):
    def in_a_loop_of_its_own():
        with closing(asyncio.new_event_loop()) as loop:
            asyncio.set_event_loop(loop)
            result = agent.run_sync(text, conversation_id="s-1", **options)
            loop.run_until_complete(agent.model.client.close())
        return result

    return await asyncio.to_thread(in_a_loop_of_its_own)


async def by_run_stream(agent, text, **options):
    async with agent.run_stream(text, conversation_id="s-1", **options) as run:
        run.output = await run.get_output()
    return run


async def by_iter(agent, text, **options):
    async with agent.iter(text, conversation_id="s-1", **options) as run:
        async for _ in run:
            pass
    return run.result


# Turns


@pytest.mark.parametrize("say", [by_run, by_run_sync, by_run_stream, by_iter])
async def test_each_way_to_run_is_one_served_and_recorded_turn(desk, say):
    await desk.adopt(NEW)

    result = await say(desk.agent(tools=[desk.refund]), REFUND)

    assert [sent.prompt for sent in desk.vendor.take()] == [NEW, NEW]
    assert desk.turns() == [True]
    assert await desk.recorded() == [
        ("user", REFUND),
        ("desk", "refund"),
        ("tool", "Order A1 is refunded."),
        ("desk", result.output),
    ]


@pytest.mark.parametrize("stop", [RuntimeError, asyncio.CancelledError])
async def test_a_run_that_fails_or_is_cancelled_is_recorded_as_far_as_it_got(desk, stop):
    await desk.adopt()

    async def refund(order_id: str) -> str:
        if stop is RuntimeError:
            raise stop
        running.cancel()
        await asyncio.Event().wait()

    running = asyncio.create_task(by_run(desk.agent(tools=[refund]), REFUND))
    with pytest.raises(stop):
        await running
    await asyncio.to_thread(desk.pins.close)

    assert (await desk.recorded())[:2] == [("user", REFUND), ("desk", "refund")]
    assert desk.turns() == [True]


async def test_a_model_error_after_a_tool_has_run_loses_neither_the_call_nor_its_result(desk):
    await desk.adopt()

    def refund(order_id: str) -> str:
        desk.vendor.rules = lambda _: "Down."
        return "Done."

    with pytest.raises(ModelHTTPError):
        await by_run(desk.agent(tools=[refund]), REFUND)

    assert await desk.recorded() == [("user", REFUND), ("desk", "refund"), ("tool", "Done.")]


async def test_a_stream_that_the_user_leaves_ends_its_turn_with_what_was_said(desk):
    await desk.adopt()

    async with desk.agent().run_stream("Hello.", conversation_id="s-1") as run:
        seen = await anext(run.stream_text(debounce_by=None))

    [asked, (who, said)] = await desk.recorded()
    assert (asked, who, said.startswith(seen)) == (("user", "Hello."), "desk", True)


async def test_a_tool_that_runs_beside_a_streamed_output_is_recorded_with_its_result(desk):
    await desk.adopt()

    async def both_at_once(*_):
        yield {0: DeltaToolCall("refund", '{"order_id": "A1"}', tool_call_id="c1")}
        yield {1: DeltaToolCall("final_result", '{"response": 1}', tool_call_id="c2")}

    model = FunctionModel(stream_function=both_at_once)
    run = await by_run_stream(desk.agent(model, tools=[desk.refund], output_type=int), REFUND)

    assert desk.refunded == ["A1"]
    assert sorted((await desk.recorded())[2:]) == sorted(
        ("tool", p.content) for p in run.all_messages()[-1].parts
    )


async def test_the_agent_with_the_stored_prompt_replaces_a_wrong_guess_at_the_main_one(desk, caplog):
    await desk.adopt("You serve {{customer}}.")
    titles = desk.agent(name="titles", instructions="Write a title.")
    await by_run(titles, "Hello")
    assert "titles is taken for the main agent" in caplog.text

    await by_run(desk.agent(instructions="You serve Ann."), "Hello")
    await by_run(titles, "Hello")
    await by_run(desk.agent(instructions="A prompt that fits no template."), "Hello")

    assert desk.turns() == [False, True, True, False]


async def test_an_agent_with_none_of_the_pinned_tools_is_not_given_the_main_prompt(desk):
    main = desk.agent(tools=[desk.refund])
    await desk.adopt(NEW, tools=tool_definitions(main))

    await by_run(desk.agent(name="titles", instructions="Write a title."), "Hello")
    await by_run(main, "Hello")

    assert [sent.prompt for sent in desk.vendor.take()] == ["Write a title.", NEW]
    assert desk.turns() == [False, True]


async def test_a_fault_in_the_hook_leaves_the_apps_own_request_and_an_unhooked_turn(desk, monkeypatch):
    await desk.adopt(NEW)
    monkeypatch.setattr("migrator.hooks.pydantic_ai.runs.with_model_changes", lambda *_: 1 / 0)

    result = await by_run(desk.agent(), "Hello.")

    assert [sent.prompt for sent in desk.vendor.take()] == [OLD]
    assert desk.turns() == [False]
    assert await desk.recorded() == [("user", "Hello."), ("desk", result.output)]


async def test_what_a_history_processor_trims_and_what_a_tool_adds_stay_in_their_turn(desk):
    await desk.adopt()

    def refund(order_id: str) -> ToolReturn:
        return ToolReturn("Done.", content="Here is the receipt.")

    agent = desk.agent(tools=[refund], capabilities=[ProcessHistory(lambda messages: messages[-2:])])
    result = await by_run(agent, REFUND)

    assert await desk.recorded() == [
        ("user", REFUND),
        ("desk", "refund"),
        ("tool", "Done. Here is the receipt."),
        ("desk", result.output),
    ]


async def test_a_message_that_the_app_puts_at_the_end_of_the_history_is_the_turns(desk):
    await desk.adopt()

    result = await by_run(desk.agent(), None, message_history=[ModelRequest.user_text_prompt("Hello.")])

    assert await desk.recorded() == [("user", "Hello."), ("desk", result.output)]


# Several agents


@pytest.mark.parametrize("say", [by_run, by_run_stream])
@pytest.mark.parametrize(
    ("brief", "notes"), [(None, []), (REFUND, []), (f"{REFUND} Hurry.", [("system", f"{REFUND} Hurry.")])]
)
async def test_an_output_function_hands_the_turn_to_an_agent_that_is_served_by_name(desk, say, brief, notes):
    await desk.adopt("You greet.", agents={"refunds": {"prompt": NEW}})
    specialist = desk.agent(name="refunds", tools=[desk.refund])

    async def hand_over(ctx: RunContext) -> str:
        history = None if brief else ctx.messages[:1]
        return (await specialist.run(brief, message_history=history)).output

    outputs = [str, ToolOutput(hand_over, name="transfer_to_refunds")]
    result = await say(desk.agent(instructions="You greet.", output_type=outputs), REFUND)

    assert [sent.prompt for sent in desk.vendor.take()] == ["You greet.", NEW, NEW]
    assert desk.turns() == [True]
    assert await desk.recorded() == [
        ("user", REFUND),
        ("desk", "transfer_to_refunds"),
        ("tool", "Final result processed."),
        *notes,
        ("refunds", "refund"),
        ("tool", "Order A1 is refunded."),
        ("refunds", result.output),
    ]


@pytest.mark.parametrize(
    ("agents", "prompt"), [({}, "You check."), ({"clerk": {"prompt": "Check."}}, "Check.")]
)
async def test_an_agent_in_a_tool_is_served_only_if_the_pin_names_it_and_is_not_recorded(
    desk, agents, prompt
):
    await desk.adopt(NEW, agents=agents)
    clerk = desk.agent(name="clerk", instructions="You check.")

    async def refund(order_id: str) -> str:
        return (await clerk.run("Is it allowed?")).output

    await by_run(desk.agent(tools=[refund]), REFUND)

    assert [sent.prompt for sent in desk.vendor.take()] == [NEW, prompt, NEW]
    assert desk.turns() == [True]
    assert [who for who, _ in await desk.recorded()] == ["user", "desk", "tool", "desk"]


# Prompts


def with_many_prompt_parts(agent):
    agent.system_prompt(lambda ctx: f"The customer is {ctx.deps}.")
    agent.instructions(lambda: "Be brief.")
    return agent


async def two_turns(agent):
    first = await by_run(agent, "Turn 1: hello.", deps="Ada")
    await by_run(agent, REFUND, deps="Ada", message_history=first.all_messages())


@pytest.mark.parametrize("model_class", [OpenAIChatModel, OpenAIResponsesModel])
async def test_the_apps_own_prompt_of_many_parts_is_sent_byte_for_byte(desk, model_class):
    await desk.adopt(f"{OLD}\n\nThe customer is {{{{name}}}}.\n\nBe brief.", model={"temperature": 0.5})
    options = {"system_prompt": OLD, "tools": [desk.refund], "model_settings": {"temperature": 0.5}}
    model = desk.model(model_class)

    await two_turns(with_many_prompt_parts(Agent(model, **options)))
    without = desk.vendor.take()
    await two_turns(with_many_prompt_parts(desk.agent(model, **options)))

    assert json.dumps([sent.body for sent in desk.vendor.take()]) == json.dumps([s.body for s in without])
    assert desk.turns() == [True, True]


async def test_the_pin_replaces_a_stored_system_prompt_and_keeps_a_toolsets_instructions(desk):
    await desk.adopt(NEW)
    toolset = FunctionToolset([desk.refund], id="till", instructions="Amounts are in euros.")

    await two_turns(with_many_prompt_parts(desk.agent(system_prompt=OLD, toolsets=[toolset])))

    assert {sent.prompt for sent in desk.vendor.take()} == {f"{NEW}\n\nAmounts are in euros."}
    assert desk.turns() == [True, True]
    assert "system" not in dict(await desk.recorded())


@pytest.mark.parametrize("own", [{"instructions": OLD}, {"system_prompt": OLD}])
async def test_a_summary_at_the_start_of_the_history_stays(desk, own):
    await desk.adopt(NEW)
    agent = desk.agent(**own)
    [_, reply] = (await by_run(agent, "Hello.")).all_messages()
    history = [ModelRequest([SystemPromptPart("So far: Ada has a red bike.")]), reply]

    await by_run(agent, "Hello again.", message_history=history)

    assert desk.vendor.take()[-1].prompt == f"So far: Ada has a red bike.\n\n{NEW}"


# Tools


@pytest.mark.parametrize("say", [by_run, by_run_stream])
async def test_a_renamed_tool_still_needs_approval_and_resolves_after_a_rollback(desk, say):
    agent = desk.agent(
        tools=[Tool(desk.refund, requires_approval=True)], output_type=[str, DeferredToolRequests]
    )
    await desk.adopt(tools=tool_definitions(agent), model={"name": "gpt-4.1"})
    await say(agent, "Turn 1: hello.")
    await desk.rename_the_tool(agent)

    paused = await say(agent, REFUND)
    [call] = paused.output.approvals
    assert list(desk.vendor.take()[0].tools) == ["issue_refund"]
    assert (call.tool_name, call.args_as_dict(), desk.refunded) == ("refund", {"order_id": "A1"}, [])

    await desk.ok("rollback", "last")
    approved = DeferredToolResults(approvals={call.tool_call_id: True})
    done = await say(agent, None, message_history=paused.all_messages(), deferred_tool_results=approved)

    assert desk.refunded == ["A1"]
    assert (await desk.recorded())[2:] == [
        ("user", REFUND),
        ("desk", "issue_refund"),
        ("tool", "Order A1 is refunded."),
        ("desk", done.output),
    ]


@pytest.mark.parametrize("model_class", [OpenAIChatModel, OpenAIResponsesModel])
async def test_the_model_sees_only_a_tools_new_names_and_the_app_only_its_own(desk, model_class):
    agent = desk.agent(desk.model(model_class), tools=[desk.refund])
    await desk.adopt(tools=tool_definitions(agent), model={"name": "gpt-4.1"})
    earlier = await by_run(agent, "Turn 1: please refund order A0.")
    await desk.rename_the_tool(agent)
    events = []

    async def watch(_, stream):
        events.extend([event async for event in stream])

    result = await by_run(agent, REFUND, message_history=earlier.all_messages(), event_stream_handler=watch)

    sent = json.dumps(desk.vendor.take()[-1].body)
    assert ('"refund"' in sent, "order_id" in sent, sent.count('"issue_refund"')) == (False, False, 3)
    assert b"issue_refund" not in result.all_messages_json()
    start, delta = [event for event in events if isinstance(event, PartStartEvent | PartDeltaEvent)][:2]
    streamed = delta.delta.apply(start.part)
    assert (streamed.tool_name, streamed.args_as_dict()) == ("refund", {"order_id": "A1"})
    assert desk.refunded == ["A0", "A1"]


async def test_a_removed_tool_does_not_run_and_output_tools_and_prepare_are_respected(desk):
    class Answer(BaseModel):
        text: str

    def find(bike: int) -> str:
        return "free"

    def audit() -> str:
        return "fine"

    tools = [desk.refund, find, Tool(audit, prepare=lambda *_: None)]
    agent = desk.agent(tools=tools, output_type=[str, Answer])
    definitions = {tool["function"]["name"]: tool for tool in tool_definitions(agent)}
    await desk.adopt(tools=[definitions["find"], definitions["audit"]])
    answer = desk.vendor.behaviour

    def calling_the_removed_tool(asked):
        if asked.messages[-1]["role"] == "tool":
            return answer(asked)
        offered = [{"name": "refund", "parameters": {"properties": {"order_id": {}}}}]
        return answer(type(asked)(asked.body | {"tools": offered}, {}))

    desk.vendor.behaviour = calling_the_removed_tool
    await by_run(agent, REFUND)

    first, second = desk.vendor.take()
    assert list(first.tools) == ["find", "final_result"]
    assert "Unknown tool name" in second.items[-1]["content"]
    assert definitions["final_result"]["annotations"] == {"handoffTo": ""}
    assert (desk.refunded, desk.turns()) == ([], [True])


# Models


@pytest.mark.parametrize(
    ("model_class", "expected"),
    [
        (OpenAIChatModel, {"max_completion_tokens": 900, "reasoning_effort": "low"}),
        (OpenAIResponsesModel, {"max_output_tokens": 900, "reasoning": {"effort": "low"}}),
    ],
)
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: WrapperModel(FallbackModel(model))])
async def test_a_new_model_gets_its_settings_in_its_apis_spelling(desk, model_class, expected, wrap):
    pinned = {"name": REASONING_MODEL, "max_tokens": 900, "reasoning_effort": "low", "temperature": None}
    await desk.adopt(model=pinned | {"metadata": {"team": "desk"}})
    model = desk.model(model_class, settings={"temperature": 0.5})

    await by_run(desk.agent(wrap(model), model_settings={"max_tokens": 5}), "Hello.")

    [sent] = desk.vendor.take()
    sent.body.get("reasoning", {}).pop("context", None)
    assert sent.body == sent.body | expected | {"model": REASONING_MODEL, "metadata": {"team": "desk"}}
    assert "temperature" not in sent.body
    assert (model.model_name, model.settings) == ("gpt-4.1", {"temperature": 0.5})
    assert desk.turns() == [True]


@pytest.mark.filterwarnings("ignore:Sampling parameters")
async def test_a_setting_that_the_framework_drops_makes_the_turn_unhooked(desk):
    await desk.adopt(model={"name": REASONING_MODEL, "reasoning_effort": "low", "temperature": 0.5})

    await by_run(desk.agent(), "Hello.")

    assert "temperature" not in desk.vendor.take()[0].body
    assert desk.turns() == [False]


@pytest.mark.parametrize("say", [by_run, by_run_stream])
@pytest.mark.parametrize("by_capability", [True, False])
async def test_the_apps_fallback_keeps_its_name_and_its_turn_is_unhooked(desk, by_capability, say):
    await desk.adopt(NEW, model={"name": "retired", "temperature": 1})
    if by_capability:
        agent = desk.agent(capabilities=[ModelFallback(desk.model())])
    else:
        agent = desk.agent(FallbackModel(desk.model(), desk.model()))

    await say(agent, "Hello.", model_settings={"temperature": 0.5})

    sent = [(one.body["model"], one.body["temperature"], one.prompt) for one in desk.vendor.take()]
    assert sent == [("retired", 1, NEW), ("gpt-4.1", 0.5, NEW)]
    assert desk.turns() == [False]


async def test_an_azure_deployment_in_the_url_is_not_taken_for_the_pinned_model(desk):
    await desk.adopt(model={"name": REASONING_MODEL})
    desk.client.base_url = f"{desk.vendor.url}/openai/deployments/old"

    await by_run(desk.agent(), "Hello.")

    assert desk.turns() == [False]


def anthropic_model(url):
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(base_url=url, api_key="unused", max_retries=0)
    return AnthropicModel("claude-haiku-4-5", provider=AnthropicProvider(anthropic_client=client))


def google_model(url):
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel("gemini-2.0-flash", provider=GoogleProvider(base_url=url, api_key="unused"))


@pytest.mark.parametrize(
    ("make", "name", "expected"),
    [
        (anthropic_model, "claude-sonnet-5-5", ['"max_tokens": 900', '"stop_sequences": ["END"]']),
        (google_model, "gemini-2.5-flash", ['"maxOutputTokens": 900', '"stopSequences": ["END"]']),
    ],
)
@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
async def test_other_vendors_get_the_pinned_name_prompt_and_settings(desk, make, name, expected):
    await desk.adopt(NEW, model={"name": name, "max_completion_tokens": 900, "stop": "END"})

    with ModelServer(lambda _: Http(400, {"error": {"message": "No."}}), lambda _: None) as server:
        async with desk.agent(make(server.url)) as agent:
            with pytest.raises(ModelHTTPError):
                await by_run(agent, "Hello.")

    [asked] = server.requests
    sent = asked.path + json.dumps(asked.body)
    assert [text for text in (name, NEW, *expected) if text not in sent] == []
    assert desk.turns() == [True]


# The framework's messages, and the manual


async def test_the_frameworks_message_objects_can_be_recorded_by_the_plain_hook(desk):
    await desk.adopt()
    result = await Agent(desk.model(), instructions=OLD, tools=[desk.refund]).run(REFUND)

    await asyncio.to_thread(desk.project.say, "s-1", *result.new_messages())

    assert await desk.recorded() == [
        ("user", REFUND),
        ("assistant", "refund"),
        ("tool", "Order A1 is refunded."),
        ("assistant", result.output),
    ]


@pytest.mark.parametrize("dump", ["all_messages_json", "new_messages_json"])
async def test_a_file_with_a_line_for_each_run_is_imported_as_one_session(desk, dump):
    agent = Agent(desk.model(), system_prompt=OLD, instructions="Be brief.", tools=[desk.refund])
    runs = [await by_run(agent, "Hello.")]
    for text in (REFUND, "Hello.", "Hello."):
        runs.append(await by_run(agent, text, message_history=runs[-1].all_messages()))

    await desk.ok("import", desk.project.write("runs.jsonl", b"\n".join(getattr(r, dump)() for r in runs)))

    said = [text for who, text in await desk.recorded() if who == "user"]
    assert said == ["Hello.", REFUND, "Hello.", "Hello."]
    assert (await desk.ok("show", "s-1"))["instructions"]["prompt"] == f"{OLD}\n\nBe brief."


async def test_the_page_goes_from_shadow_mode_to_serving_a_hand_off(desk, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", desk.vendor.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    page = "integrations/pydantic-ai.md"
    code = "".join(re.findall(r"```python\n(.*?)```", (manual.DOCS / page).read_text(), re.DOTALL))

    async def converse(source):
        app = {"__name__": "app"}
        exec(source, app)
        with closing(app["pins"]):
            async with app["desk"], app["mechanic"]:
                for customer in ("Ada", "Bram"):
                    history = []
                    await app["answer"](customer.lower(), customer, history, "Hello.")
                    await app["answer_with_mechanic"](customer.lower(), customer, history, "It is broken.")
        return [sent.body for sent in desk.vendor.take()]

    in_shadow = await converse(code)
    for command in manual.block(page, "sh").splitlines():
        await desk.ok(*command.split()[1:])
    served = await converse(code.replace("shadow=True, ", ""))

    assert served == in_shadow
    assert sorted(desk.turns()) == [False] * 4 + [True] * 4
    messages = (await asyncio.to_thread(desk.project.transcripts))["ada"]
    assert [one.get("agent") for one in messages[:5]] == [None, "desk", None, "desk", "mechanic"]
