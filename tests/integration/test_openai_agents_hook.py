"""The Agents SDK's hook, judged by the requests that reach a model on loopback."""

import asyncio
import json
import sys
from contextlib import aclosing, suppress

import agents
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelBehaviorError,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    SQLiteSession,
    function_tool,
    handoff,
    input_guardrail,
)
from agents.mcp import MCPServerStdio
from agents.run import ModelInputData
from agents.tool_context import ToolContext
from openai import AsyncAzureOpenAI, AsyncOpenAI, BadRequestError

from migrator.hooks.log_once import warn_once
from migrator.hooks.openai_agents import PinnedRunner, tool_definitions
from tests.integration.team import vendor
from tests.support import desk, manual
from tests.support.model_server import Http, completion

OLD = "You run the desk of a boat yard."
NEW = "You run the desk of a boat yard. Be kind."
MENDER = "You mend hulls."
RENAME = {"moor": {"to": "berth", "arguments": {"boat": "vessel"}}}


class Yard:
    """An app with a desk and a mender, a model that follows a script, and an operator."""

    def __init__(self, project, serve):
        self.project = project
        self.script = []
        self.moored = []
        self.runners = []
        self.server = serve(self._answer, lambda body: None)
        self.client = AsyncOpenAI(base_url=self.server.url, api_key="none", max_retries=0)
        self.session = SQLiteSession("s")

        @function_tool
        def moor(boat: str) -> str:
            """Moors a boat."""
            self.moored.append(boat)
            return "moored"

        @function_tool
        def patch(hull: str) -> str:
            return "patched"

        self.mender = Agent("mender", instructions=MENDER, model="small", tools=[patch])
        self.desk = Agent("desk", instructions=OLD, model="small", tools=[moor], handoffs=[self.mender])

    def _answer(self, asked):
        answer = self.script.pop(0) if self.script else "Done."
        if isinstance(answer, Http):
            return answer
        sent = vendor.Sent(asked.body)
        encode = vendor._chat if sent.api == "chat" else vendor._responses
        return encode(sent, answer, f"call_{len(self.server.requests)}")

    @property
    def sent(self):
        return [vendor.Sent(asked.body) for asked in self.server.requests]

    def config(self, api="responses", **options):
        provider = OpenAIProvider(openai_client=self.client, use_responses=api == "responses")
        return RunConfig(model_provider=provider, tracing_disabled=True, **options)

    def runner(self, **options):
        """Returns a runner that has seen no turn, as that of a process which has just started."""
        self.runners.append(PinnedRunner(self.project.url, **options))
        return self.runners[-1]

    async def operate(self, *arguments):
        return await asyncio.to_thread(self.project.ok, *arguments)

    async def adopt(self, **instructions):
        self.project.write("v1.json", json.dumps({"prompt": OLD, **instructions}))
        await self.operate("adopt", "--instructions", "v1.json")

    async def migrate(self, new, old=None, **keys):
        await self.adopt(**(old or {}))
        await asyncio.to_thread(self.project.say, "s")
        self.project.write("v2.json", json.dumps(new))
        runbook = self.project.runbook(old="v1.json", new="v2.json", replay={"sample": "0%"}, **keys)
        await self.operate("run", runbook, "--yes", "--foreground")

    async def rename(self):
        old = tool_definitions(self.desk)
        new = json.loads(json.dumps(old).replace('"moor"', '"berth"').replace('"boat"', '"vessel"'))
        await self.migrate({"tools": new}, {"tools": old}, tools={"rename": RENAME})

    async def say(self, given="Hello.", *, agent=None, runner=None, config=None, stream=False, **options):
        runner = runner or self.runner()
        agent = agent or self.desk
        options |= {"session": self.session, "run_config": config or self.config()}
        if not stream:
            return await runner.run(agent, given, **options)
        async with runner.turn(agent, given, session=self.session) as pinned:
            result = Runner.run_streamed(pinned, given, **options)
            async for _ in result.stream_events():
                pass
        return result

    def unhooked(self):
        return self.project.sql("SELECT count(*) FROM turn_reports WHERE unhooked = 1")[0][0]

    async def recorded(self):
        return (await self.operate("show", "s"))["messages"]


@pytest.fixture
async def yard(project, serve, monkeypatch):
    monkeypatch.chdir(project.folder)
    warn_once.cache_clear()
    made = Yard(project, serve)
    # A client that a test does not make itself must still come to this server.
    monkeypatch.setenv("OPENAI_BASE_URL", made.server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    yield made
    for runner in made.runners:
        runner.close()
    made.session.close()
    await made.client.close()


streamed_or_not = pytest.mark.parametrize("stream", [False, True])
either_api = pytest.mark.parametrize("api", ["chat", "responses"])


# Several agents


@streamed_or_not
async def test_a_hand_back_gets_the_pin_and_the_app_sees_its_own_agents(yard, stream):
    class Watcher(RunHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            seen.append((id(agent), system_prompt))

    seen = []
    yard.mender.handoffs = [handoff(yard.desk, tool_name_override="go_back")]
    await yard.migrate({"prompt": NEW})
    yard.script += [("transfer_to_mender", {}), ("go_back", {})]

    result = await yard.say(stream=stream, hooks=Watcher())

    assert [sent.prompt for sent in yard.sent] == [NEW, MENDER, NEW]
    assert seen == [(id(yard.desk), NEW), (id(yard.mender), MENDER), (id(yard.desk), NEW)]
    assert result.last_agent is yard.desk
    assert (yard.desk.instructions, yard.unhooked()) == (OLD, 0)


@pytest.mark.parametrize("clue", ["history", "tools", "handoff", "hand-back", "argument"])
async def test_a_specialist_that_opens_a_turn_in_a_new_process_keeps_its_own_instructions(yard, clue):
    functions, handoffs = ([tool] for tool in tool_definitions(yard.desk))
    await yard.adopt(**{"tools": {"tools": functions}, "handoff": {"tools": handoffs}}.get(clue, {}))
    if clue == "history":
        yard.script.append(("transfer_to_mender", {}))
        await yard.say()
    if clue == "hand-back":
        yard.mender.handoffs = [yard.desk]

    await yard.say(agent=yard.mender, runner=yard.runner(agent=yard.desk if clue == "argument" else None))

    assert yard.sent[-1].prompt == MENDER
    assert "patch" in yard.sent[-1].tools


async def test_a_main_agent_whose_prompt_the_store_lacks_gets_the_pin_after_a_hand_back(yard, caplog):
    warn_once.cache_clear()
    yard.desk.instructions = "A prompt that was never adopted."
    yard.mender.handoffs = [yard.desk]
    await yard.adopt()
    yard.script += [("transfer_to_mender", {}), "Mended.", ("transfer_to_desk", {})]

    agent = yard.desk
    for _ in range(3):
        agent = (await yard.say(agent=agent)).last_agent

    assert [sent.prompt for sent in yard.sent] == [OLD, MENDER, MENDER, OLD, OLD]
    assert "desk is taken for the main agent" in caplog.text


async def test_a_named_specialist_is_the_apps_own_again_after_a_rollback(yard):
    await yard.migrate({"agents": {"mender": {"prompt": "You mend sails.", "model": {"name": "large"}}}})
    runner = yard.runner()
    async with runner.turn(yard.mender, "Hello.", session=yard.session) as pinned:
        assert (pinned.instructions, pinned.model) == ("You mend sails.", "large")
        await Runner.run(pinned, "Hello.", run_config=yard.config())
    await yard.operate("rollback", "last")

    await yard.say(agent=pinned, runner=runner)

    assert [(sent.prompt, sent.body["model"]) for sent in yard.sent] == [
        ("You mend sails.", "large"),
        (MENDER, "small"),
    ]


@pytest.mark.parametrize("named", [False, True])
async def test_a_guardrails_agent_is_left_alone_and_so_is_a_tools_unless_it_is_named(yard, named):
    @input_guardrail(run_in_parallel=False)
    async def screen(context, agent, given):
        await Runner.run(checker, given, run_config=yard.config())
        return GuardrailFunctionOutput(None, tripwire_triggered=False)

    checker = yard.desk.clone(instructions="You screen messages.")
    yard.desk = yard.desk.clone(
        input_guardrails=[screen], tools=[yard.mender.as_tool("ask", "Asks.")], handoffs=[]
    )
    others = {"mender": {"prompt": "You mend sails."}} if named else {}
    await yard.adopt(prompt=NEW, model={"name": "large"}, agents=others)
    yard.script += ["Fine.", ("ask", {"input": "Can you?"})]

    await yard.say()

    assert [(sent.prompt, sent.body["model"]) for sent in yard.sent] == [
        ("You screen messages.", "small"),
        (NEW, "large"),
        ("You mend sails." if named else MENDER, "small"),
        (NEW, "large"),
    ]
    assert yard.unhooked() == 0


async def test_two_turns_that_one_task_has_open_do_not_mix(yard):
    await yard.migrate({"prompt": NEW}, steps=[{"migrate": "100%"}])
    runner = yard.runner()

    async with (
        runner.turn(yard.desk, "Moved.", session=yard.session) as moved,
        runner.turn(yard.desk, "New.", session=SQLiteSession("other")) as new,
    ):
        runs = {"Moved.": moved, "New.": new, "Outside.": yard.desk}
        await asyncio.gather(*(Runner.run(one, text, run_config=yard.config()) for text, one in runs.items()))

    prompts = {sent.items[-1]["content"]: sent.prompt for sent in yard.sent}
    assert prompts == {"Moved.": NEW, "New.": OLD, "Outside.": OLD}


async def test_the_copy_shows_the_pin(yard):
    yard.desk.model = OpenAIChatCompletionsModel("small", yard.client)
    kept = tool_definitions(yard.desk)
    yard.desk.tools += yard.mender.tools
    await yard.adopt(prompt=NEW, tools=kept, model={"name": "large", "temperature": 0.5})

    async with yard.runner().turn(yard.desk, "Hello.", session=yard.session) as pinned:
        assert (pinned.instructions, [tool.name for tool in pinned.tools]) == (NEW, ["moor"])
        assert (pinned.model.model, pinned.model_settings.temperature) == ("large", 0.5)


async def test_the_copy_may_be_edited_or_cloned_without_changing_the_apps_agent(yard):
    await yard.migrate({"prompt": NEW})

    async with yard.runner().turn(yard.desk, "Hello.", session=yard.session) as pinned:
        pinned.tools.extend(yard.mender.tools)
        await Runner.run(pinned, "Hello.", run_config=yard.config())
        await Runner.run(pinned.clone(handoffs=[]), "Hello.", run_config=yard.config())

    assert [(sent.prompt, list(sent.tools)) for sent in yard.sent] == [
        (NEW, ["moor", "patch", "transfer_to_mender"]),
        (NEW, ["moor", "patch"]),
    ]
    assert (len(yard.desk.tools), yard.unhooked()) == (1, 0)


def test_tool_definitions_mark_each_kind_of_handoff():
    mender = Agent("Hull mender")
    front = Agent("desk", handoffs=[mender, handoff(mender, tool_name_override="escalate")])

    assert [(tool["function"]["name"], tool["annotations"]) for tool in tool_definitions(front)] == [
        ("transfer_to_hull_mender", {"handoffTo": "Hull mender"}),
        ("escalate", {"handoffTo": "Hull mender"}),
    ]


# Prompts


async def test_slots_come_from_callable_instructions_and_the_apps_filter_adds_to_the_pin(yard):
    async def prompt(run, agent):
        return f"You serve {run.context} at a boat yard."

    def with_weather(data):
        return ModelInputData(data.model_data.input, f"{data.model_data.instructions} It rains.")

    yard.desk.instructions = prompt
    await yard.adopt(prompt="You serve {{name}} at a boat yard.")
    runner = yard.runner(record=True)
    config = yard.config(call_model_input_filter=with_weather)
    await yard.say(runner=runner, config=config, context="Ada")
    yard.project.write("v2.md", "Greet {{name}} first.")
    runbook = yard.project.runbook(old="v1.json", replay={"sample": "0%"})
    await yard.operate("run", runbook, "--yes", "--foreground")

    await yard.say(runner=runner, config=config, context="Ada", stream=True)

    assert [sent.prompt for sent in yard.sent] == [
        "You serve Ada at a boat yard. It rains.",
        "Greet Ada first. It rains.",
    ]
    assert yard.unhooked() == 0


@streamed_or_not
@pytest.mark.parametrize(("stored", "kept"), [(OLD, False), ("So far: the customer owns a ketch.", True)])
async def test_a_stored_prompt_is_replaced_and_a_summary_is_kept(yard, stream, stored, kept):
    await yard.migrate({"prompt": NEW})
    await yard.session.add_items([{"role": "system", "content": stored}])

    await yard.say(stream=stream)

    assert yard.sent[-1].prompt == (f"{NEW}\n\n{stored}" if kept else NEW)


# Served means sent


async def test_a_filter_that_replaces_the_prompt_makes_the_turn_unhooked(yard):
    await yard.migrate({"prompt": NEW})

    await yard.say(
        config=yard.config(call_model_input_filter=lambda data: ModelInputData(data.model_data.input, OLD))
    )

    assert (yard.sent[-1].prompt, yard.unhooked()) == (OLD, 1)


async def test_a_turn_that_runs_another_agent_than_the_one_yielded_is_unhooked(yard):
    await yard.migrate({"prompt": NEW})

    async with yard.runner().turn(yard.desk, "Hello.", session=yard.session):
        await Runner.run(yard.desk, "Hello.", run_config=yard.config())

    assert (yard.sent[-1].prompt, yard.unhooked()) == (OLD, 1)


async def test_a_turn_is_answered_and_unhooked_if_the_sdk_looks_up_its_model_elsewhere(yard, monkeypatch):
    from agents.run_internal import run_loop, turn_preparation

    await yard.adopt(model={"name": "large"})

    async with yard.runner().turn(yard.desk, "Hello.", session=yard.session) as pinned:
        monkeypatch.setattr(run_loop, "get_model", turn_preparation.get_model)
        result = await Runner.run(pinned, "Hello.", run_config=yard.config())

    assert (result.final_output, yard.unhooked()) == ("Done.", 1)


async def test_a_turn_is_answered_and_unhooked_if_the_sdk_has_moved_its_runner(yard, monkeypatch):
    await yard.adopt(prompt=NEW)
    monkeypatch.delitem(sys.modules, "migrator.hooks.openai_agents.runner", raising=False)
    monkeypatch.delattr(agents.run, "set_default_agent_runner")

    result = await yard.say()

    assert (result.final_output, yard.sent[-1].prompt, yard.unhooked()) == ("Done.", OLD, 1)


async def test_a_run_outside_a_turn_keeps_its_own_run_config_and_request(yard):
    @function_tool
    def moor(context: ToolContext, boat: str) -> str:
        seen.append(context.run_config)
        return "moored"

    seen = []
    await yard.adopt(prompt=NEW, model={"name": "large"})
    await yard.say()
    yard.script.append(("moor", {"boat": "Tern"}))
    config = yard.config()

    await Runner.run(yard.desk.clone(tools=[moor]), "Hello.", run_config=config)

    assert seen[0] is config
    assert (yard.sent[-1].prompt, yard.sent[-1].body["model"]) == (OLD, "small")


async def test_a_run_in_which_the_sdk_allows_no_filter_is_answered_and_unhooked(yard):
    await yard.adopt()
    config = yard.config(run_handoff_input_guardrails=True)

    async with yard.runner().turn(yard.desk, "Hello.", session=yard.session) as pinned:
        result = await Runner.run(pinned, "Hello.", run_config=config, previous_response_id="resp_1")

    assert (result.final_output, yard.unhooked()) == ("Done.", 1)


# Models and settings


@pytest.mark.parametrize(
    ("own", "pinned", "spelled"),
    [
        ("openai/small", "large", "openai/large"),
        ("openai/small", "openai/large", "openai/large"),
        ("openai/small", "mistral/large", "mistral/large"),
        ("openrouter/openai/small", "mistral/large", "openrouter/mistral/large"),
    ],
)
async def test_litellm_keeps_the_providers_that_a_new_name_lacks(yard, own, pinned, spelled):
    from agents.extensions.models.litellm_model import LitellmModel

    yard.desk.model = LitellmModel(own, base_url=yard.server.url, api_key="none")
    await yard.adopt(model={"name": pinned})

    async with yard.runner().turn(yard.desk, "Hello.", session=yard.session) as copy:
        assert copy.model.model == spelled


@either_api
async def test_a_pinned_reply_format_keeps_the_apps_verbosity(yard, api):
    yard.desk.model_settings = ModelSettings(verbosity="low")
    await yard.adopt(model={"response_format": {"type": "json_object"}})

    await yard.say(config=yard.config(api))

    spelled = {
        "chat": {"response_format": {"type": "json_object"}, "verbosity": "low"},
        "responses": {"text": {"format": {"type": "json_object"}, "verbosity": "low"}},
    }
    assert yard.sent[-1].body.items() >= spelled[api].items()
    assert yard.unhooked() == 0


@streamed_or_not
@pytest.mark.parametrize(
    ("api", "spelled"),
    [
        ("chat", {"max_completion_tokens": 70, "reasoning_effort": "low"}),
        ("responses", {"max_output_tokens": 70, "reasoning": {"effort": "low"}}),
    ],
)
async def test_the_pin_wins_over_a_run_config_in_each_apis_spelling(yard, stream, api, spelled):
    new = {"name": "large", "max_completion_tokens": 70, "reasoning_effort": "low", "service_tier": "flex"}
    await yard.migrate({"model": new}, {"model": {"name": "medium", "temperature": 0.5, "max_tokens": 9}})
    settings = ModelSettings(temperature=0.5, max_tokens=9, metadata={"tenant": "a"})

    await yard.say(config=yard.config(api, model="medium", model_settings=settings), stream=stream)

    body = yard.sent[-1].body
    assert (
        body.items()
        >= {"model": "large", "service_tier": "flex", "metadata": {"tenant": "a"}, **spelled}.items()
    )
    assert body.keys().isdisjoint({"temperature", "max_tokens"})
    assert yard.unhooked() == 0


async def test_the_sdks_defaults_for_the_apps_model_do_not_follow_a_swap(yard):
    agent = Agent("desk", instructions=OLD)
    await Runner.run(agent, "Hello.", run_config=yard.config())
    await yard.adopt(model={"name": "gpt-4.1"})

    await yard.say(agent=agent)

    own, swapped = (sent.body for sent in yard.sent)
    assert own.keys() >= {"reasoning", "text"}
    assert (swapped["model"], swapped.keys() & {"reasoning", "text"}) == ("gpt-4.1", set())


@pytest.mark.parametrize("kind", ["chat", "litellm", "azure"])
async def test_a_model_object_takes_a_new_name_and_keeps_its_server(yard, kind):
    if kind == "litellm":
        from agents.extensions.models.litellm_model import LitellmModel

        yard.desk.model = LitellmModel("openai/small", base_url=yard.server.url, api_key="none")
    else:
        yard.desk.model = OpenAIChatCompletionsModel("small", azure(yard) if kind == "azure" else yard.client)
    await yard.adopt(model={"name": "large", "stop": ["END"]})

    await yard.say()

    assert (yard.sent[-1].body["model"], yard.sent[-1].body["stop"]) == ("large", ["END"])
    assert ("/deployments/large/" in yard.server.requests[-1].path) == (kind == "azure")
    assert yard.desk.model.model.endswith("small")
    assert yard.unhooked() == 0


def azure(yard, **options):
    endpoint = yard.server.url.removesuffix("/v1")
    return AsyncAzureOpenAI(azure_endpoint=endpoint, api_key="none", api_version="2024-10-21", **options)


async def test_a_model_that_an_azure_deployment_decides_is_not_counted_as_swapped(yard):
    yard.desk.model = OpenAIChatCompletionsModel("small", azure(yard, azure_deployment="yard"))
    await yard.adopt(prompt=NEW, model={"name": "large"})

    await yard.say()

    assert "/deployments/yard/" in yard.server.requests[-1].path
    assert (yard.sent[-1].prompt, yard.unhooked()) == (NEW, 1)
    yard.project.write("v2.json", json.dumps({"model": {"name": "larger"}}))
    plan = await asyncio.to_thread(
        yard.project.cli, "plan", yard.project.runbook(old="v1.json", new="v2.json")
    )
    assert "Azure deployment" in plan.out + plan.err


async def test_a_pinned_forced_tool_is_forced_once(yard):
    await yard.adopt(model={"tool_choice": {"type": "function", "function": {"name": "moor"}}})
    yard.script.append(("moor", {"boat": "Tern"}))

    await yard.say()

    assert [sent.body.get("tool_choice") for sent in yard.sent] == [
        {"type": "function", "name": "moor"},
        None,
    ]
    assert yard.unhooked() == 0


@either_api
async def test_shadow_mode_and_adopting_change_no_request_and_store_nothing_of_one_user(yard, api):
    yard.desk.model = "gpt-5.4"
    settings = ModelSettings(
        tool_choice="required", max_tokens=50, metadata={"user": "u-417"}, extra_args={"user": "u-417"}
    )

    async def requests_of(run, name):
        del yard.server.requests[:]
        yard.script.append(("moor", {"boat": "Tern"}))
        config = yard.config(api, model_settings=settings)
        await run(yard.desk, "Hello.", session=SQLiteSession(name), run_config=config)
        return [json.dumps(sent.body) for sent in yard.sent]

    without = await requests_of(Runner.run, "a")
    await yard.operate("store", "create")
    for name in "ab":
        assert await requests_of(yard.runner(shadow=True).run, name) == without
    await yard.operate("adopt", "--observed")

    assert await requests_of(yard.runner().run, "c") == without
    assert "u-417" not in str(yard.project.sql("SELECT body FROM instructions"))
    assert yard.unhooked() == 0


# Tools


@streamed_or_not
@either_api
async def test_a_renamed_tool_has_its_new_name_only_for_the_model(yard, api, stream):
    yard.desk.model_settings = ModelSettings(tool_choice="moor")
    await yard.rename()
    yard.script.append(("berth", {"vessel": "Tern"}))

    await yard.say(config=yard.config(api), stream=stream)

    first, second = yard.sent
    assert (list(first.tools), first.tools["berth"]["strict"]) == (["berth", "transfer_to_mender"], True)
    assert "berth" in str(first.body["tool_choice"])
    assert second.just_called == "berth"
    assert "vessel" in json.dumps(second.items)
    [call] = [item for item in await yard.session.get_items() if item.get("type") == "function_call"]
    assert (call["name"], json.loads(call["arguments"])) == ("moor", {"boat": "Tern"})
    assert (yard.moored, yard.unhooked()) == (["Tern"], 0)


@pytest.mark.parametrize("loaded_with", ["nothing", "agent", "copy"])
async def test_a_renamed_tool_waits_for_approval_and_runs_after_a_rollback(yard, loaded_with):
    yard.desk.tools[0].needs_approval = True
    yard.mender.handoffs = [yard.desk]
    await yard.rename()
    yard.script.append(("berth", {"vessel": "Tern"}))
    state = (await yard.say(stream=True)).to_state()
    assert not yard.moored
    await yard.operate("rollback", "last")

    async with yard.runner().turn(yard.desk, state, session=yard.session) as pinned:
        if loaded_with != "nothing":
            state = await RunState.from_json(pinned if loaded_with == "copy" else yard.desk, state.to_json())
        state.approve(state.get_interruptions()[0])
        result = await Runner.run(pinned, state, session=yard.session, run_config=yard.config())

    assert (result.final_output, yard.moored, yard.sent[-1].just_called) == ("Done.", ["Tern"], "moor")
    assert yard.unhooked() == 0


@streamed_or_not
async def test_a_withdrawn_tool_is_not_offered_or_forced_and_does_not_run(yard, stream):
    yard.desk.model_settings = ModelSettings(tool_choice="moor")
    await yard.migrate({"tools": []}, {"tools": tool_definitions(yard.desk)[:1]})
    yard.script.append(("moor", {"boat": "Tern"}))

    with pytest.raises(ModelBehaviorError):
        await yard.say(stream=stream)

    assert (list(yard.sent[0].tools), yard.sent[0].body.get("tool_choice")) == (["transfer_to_mender"], None)
    assert not yard.moored


async def test_a_pinned_schema_that_is_not_strict_is_sent_as_it_is_and_a_disabled_tool_stays_off(yard):
    yard.desk.tools += yard.mender.tools
    moor, patch, _ = tool_definitions(yard.desk)
    loose = {"type": "object", "properties": {"boat": {"type": "string", "description": "Its name."}}}
    moor["function"] |= {"description": "Ties up a boat.", "parameters": loose}
    yard.desk.tools[1].is_enabled = lambda run, agent: agent is not yard.desk
    await yard.adopt(tools=[moor, patch])

    await yard.say()

    tools = yard.sent[-1].tools
    assert list(tools) == ["moor", "transfer_to_mender"]
    assert tools["moor"] == {"type": "function", **moor["function"], "strict": False}
    assert (yard.desk.tools[0].description, yard.unhooked()) == ("Moors a boat.", 0)


TIDES = """
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("tides")
server.add_tool(lambda: "At noon.", name="high_tide", annotations=ToolAnnotations(read_only_hint=True))
server.add_tool(lambda: "At six.", name="low_tide")
server.run()
"""


async def test_an_mcp_tool_stays_unless_a_run_has_withdrawn_it(yard):
    tools = tool_definitions(yard.desk)
    high_tide = {"type": "function", "function": {"name": "high_tide"}}
    await yard.migrate({"tools": tools}, {"tools": [*tools, high_tide]})

    params = {"command": sys.executable, "args": ["-c", TIDES]}
    async with MCPServerStdio(params, client_session_timeout_seconds=120) as server:
        yard.desk.mcp_servers = [server]
        await yard.say()

    assert (list(yard.sent[-1].tools), yard.unhooked()) == (["low_tide", "moor", "transfer_to_mender"], 0)


# Recording


def outline(messages):
    return [(message["role"], message.get("agent")) for message in messages]


@streamed_or_not
async def test_a_turn_is_recorded_once_across_a_pause_and_a_handoff(yard, stream):
    yard.desk.tools[0].needs_approval = True
    await yard.adopt()
    runner = yard.runner(record=True)
    yard.script += [("moor", {"boat": "Tern"}), ("transfer_to_mender", {})]
    state = (await yard.say(runner=runner, stream=stream)).to_state()
    state.approve(state.get_interruptions()[0])

    await yard.say(state, runner=runner, stream=stream)

    call = [("assistant", "desk"), ("tool", None)]
    assert outline(await yard.recorded()) == [("user", None), *call, *call, ("assistant", "mender")]


@streamed_or_not
async def test_a_turn_that_fails_is_recorded_as_far_as_it_got(yard, stream):
    await yard.adopt()
    yard.script += [("moor", {"boat": "Tern"}), Http(400, {"error": {"message": "No."}})]

    with pytest.raises(BadRequestError):
        await yard.say(runner=yard.runner(record=True), stream=stream)

    messages = await yard.recorded()
    assert outline(messages) == [("user", None), ("assistant", "desk"), ("tool", None)]
    assert messages[-1]["content"] == "moored"


async def test_parallel_calls_are_recorded_as_one_reply_and_earlier_turns_are_not_repeated(yard):
    await yard.adopt()
    calls = [desk.calls("moor", boat, boat=boat)["tool_calls"][0] for boat in ("Tern", "Gull")]
    reply = completion({"content": "Both, then.", "tool_calls": calls})
    yard.script.append(Http(200, reply.body, {"content-type": "application/json"}))
    given = [desk.user("Earlier."), desk.agent("Yes."), desk.user("Moor both.")]

    await yard.say(given, runner=yard.runner(record=True), config=yard.config("chat"))

    messages = await yard.recorded()
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "tool", "assistant"]
    assert (messages[0]["content"], len(messages[1]["tool_calls"])) == ("Moor both.", 2)


async def test_a_cancelled_turn_is_recorded_and_ended(yard):
    @function_tool
    async def wait() -> str:
        began.set()
        return await asyncio.Future()

    began = asyncio.Event()
    yard.desk.tools = [wait]
    await yard.adopt()
    yard.script.append(("wait", {}))
    turn = asyncio.create_task(yard.say(runner=yard.runner(record=True)))
    await began.wait()

    turn.cancel()
    with suppress(asyncio.CancelledError):
        await turn

    assert outline(await yard.recorded()) == [("user", None), ("assistant", "desk")]
    assert not yard.project.sql("SELECT * FROM turns WHERE ended_at IS NULL")


# The manual


async def test_the_manuals_app_is_observed_and_adopted(yard, monkeypatch):
    page = "integrations/openai-agents.md"
    yard.project.configure(target=manual.target(page))
    monkeypatch.setattr(agents.models._openai_shared, "_default_openai_client", yard.client)
    await yard.operate("store", "create")
    app = manual.executed(page)
    yard.runners.append(app["runner"])

    await app["answer"]("a", "Hello.")
    async with aclosing(app["stream"]("b", "Hello.")) as events:
        assert "run_item_stream_event" in [event.type async for event in events]
    await yard.operate("adopt", "--observed", "--save", "observed.yaml")

    assert (await yard.operate("show", "b"))["instructions"]["prompt"] == "You hire out bicycles."
