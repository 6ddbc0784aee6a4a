"""The ADK hook in real ADK apps, judged by what a model on loopback is sent."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from google.adk.agents import Agent, LiveRequestQueue, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.apps.app import EventsCompactionConfig
from google.adk.integrations.openai import OpenAILlm
from google.adk.models import BaseLlm, FallbackModel, Gemini
from google.adk.models.lite_llm import LiteLlm
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.plugins.global_instruction_plugin import GlobalInstructionPlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, FunctionTool, LongRunningFunctionTool
from google.adk.workflow import Workflow
from google.genai import types

from migrator.config.load_instructions import load_instructions
from migrator.hooks.adk import PinPlugin, tool_definitions
from tests.support import desk, manual
from tests.support.model_server import Http
from tests.support.project import eventually

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

OLD = "You hire out bicycles."
NEW = "You hire out tandems."
IDENTITY = 'You are an agent. Your internal name is "desk".'


def obey(asked):
    """Makes the call that the user's last message spells out, as in `book {"bike": 1}`, and otherwise says "Done."."""
    last = asked.messages[-1]
    name, _, arguments = str(last["content"]).partition(" ")
    if last["content"] == "Fail.":
        return Http(400, {"error": {"message": "No."}})
    if last["role"] == "user" and arguments.startswith("{"):
        return desk.calls(name, f"c{len(asked.messages)}", **json.loads(arguments))
    return "Done."


def function(name, description, argument):
    schema = {"type": "object", "properties": {argument: {"type": "integer"}}, "required": [argument]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


class Shop:
    """An ADK app, the server of its model, and an operator."""

    def __init__(self, project, server, loop):
        self.project = project
        self.server = server
        self.loop = loop
        self.runner = None
        self.booked = []

        def book(bike: int) -> str:
            """Books a bicycle."""
            self.booked.append(bike)
            return "booked"

        self.book = book

    @property
    def last(self):
        return self.server.requests[-1]

    @property
    def offered(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.last.body.get("tools") or []}

    def model(self, name="openai/m", **keywords):
        return LiteLlm(name, api_base=self.server.url, api_key="secret-key", **keywords)

    def agent(self, name="desk", **fields):
        return Agent(name=name, **{"model": self.model(), "instruction": OLD, **fields})

    def plugin(self, agent, **options):
        return PinPlugin(agent, self.project.url, **options)

    def start(self, root, plugins=None, **app):
        plugins = plugins or [self.plugin(root, record=True)]
        self.runner = InMemoryRunner(app=App(name="shop", root_agent=root, plugins=plugins, **app))
        self.runner.auto_create_session = True

    async def turn(self, part, session="s", **state):
        message = types.Content(role="user", parts=[{"text": part} if isinstance(part, str) else part])
        run = self.runner.run_async(user_id="u", session_id=session, new_message=message, state_delta=state)
        return [event async for event in run]

    def say(self, part="Hello.", session="s", **state):
        return self.loop.run(self.turn(part, session, **state))

    def adopt(self, **parts):
        self.project.write("old.json", json.dumps({"prompt": OLD, **parts}))
        self.project.ok("adopt", "--instructions", "old.json")

    def migrate(self, new, **keys):
        self.project.write("new.json", json.dumps(new))
        self.project.run(old="old.json", new="new.json", replay={"sample": "0%"}, **keys)

    def reports(self):
        rows = self.project.sql("SELECT body FROM turn_reports ORDER BY at")
        return [json.loads(body)["agents"] for (body,) in rows]

    def differences(self):
        """How the last turn's requests differed from the pin."""
        return [found for agent in self.reports()[-1] for found in agent.get("differences", [])]

    def observed(self):
        [(body,)] = self.project.sql("SELECT body FROM observations")
        return json.loads(body)["sent"]


@pytest.fixture
def shop(project, serve):
    with asyncio.Runner() as loop:
        shop = Shop(project, serve(obey), loop)
        yield shop
        if shop.runner:
            loop.run(shop.runner.close())


def test_the_manuals_app_is_observed_and_adopted(shop, monkeypatch):
    monkeypatch.chdir(shop.project.folder)
    monkeypatch.setenv("OPENAI_BASE_URL", shop.server.url)
    monkeypatch.setenv("OPENAI_API_BASE", shop.server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    shop.project.ok("store", "create")
    page = manual.executed("integrations/adk.md")
    shop.start(page["agent"], [page["pins"]])
    shop.say(session="a")
    shop.say(session="b")

    for command in manual.block("integrations/adk.md", "sh").splitlines():
        shop.project.ok(*command.split()[1:])

    adopted = load_instructions(shop.project.folder / "v1.yaml")
    assert (adopted.prompt, adopted.model) == (OLD, {"name": "my-model"})
    assert adopted.tools == shop.loop.run(tool_definitions(page["agent"]))


# Several agents


def test_each_agent_gets_its_own_prompt_across_a_handoff_a_later_turn_and_a_hand_back(shop):
    repairs = shop.agent("repairs", instruction="You mend bicycles.", tools=[shop.book])
    root = shop.agent(sub_agents=[repairs, shop.agent("sales", instruction="You sell bicycles.")])
    shop.adopt(prompt=NEW, agents={"repairs": {"prompt": "You mend tandems."}})
    shop.start(root)

    shop.say('transfer_to_agent {"agent_name": "repairs"}')
    shop.say()
    assert set(shop.offered) == {"transfer_to_agent", "book"}
    shop.say('transfer_to_agent {"agent_name": "desk"}')
    shop.say('transfer_to_agent {"agent_name": "sales"}')

    prompts = [asked.prompt.partition("\n")[0] for asked in shop.server.requests]
    assert prompts == [NEW, *["You mend tandems."] * 3, NEW, NEW, "You sell bicycles."]
    assert all("transfer_to_agent" in asked.prompt for asked in shop.server.requests)
    assert not shop.project.sql("SELECT * FROM turns WHERE digest IS NULL")
    assert (root.instruction, repairs.instruction) == (OLD, "You mend bicycles.")


def test_tool_definitions_are_what_shadow_mode_observes(shop):
    root = shop.agent(tools=[shop.book], sub_agents=[shop.agent("repairs")])
    shop.project.ok("store", "create")
    shop.start(root, [shop.plugin(root, shadow=True)])

    shop.say()

    book, handoff = shop.loop.run(tool_definitions(root))
    assert handoff["annotations"] == {"handoffArgument": "agent_name"}
    assert shop.observed()["tools"] == [handoff, book]
    assert shop.observed()["prompt"] == OLD


def test_two_targets_can_each_pin_an_agent_of_one_app(shop):
    repairs = shop.agent("repairs", instruction="You mend bicycles.")
    root = shop.agent(sub_agents=[repairs])
    shop.project.configure(top="[targets.workshop]")
    for target, prompt in (("default", NEW), ("workshop", "You mend tandems.")):
        shop.project.ok("adopt", "--target", target, "--instructions", shop.project.write("p.md", prompt))
    shop.start(root, [shop.plugin(root), shop.plugin(repairs, target="workshop")])

    shop.say('transfer_to_agent {"agent_name": "repairs"}')

    assert [asked.prompt.partition("\n")[0] for asked in shop.server.requests] == [NEW, "You mend tandems."]
    assert not shop.project.sql("SELECT * FROM turns WHERE digest IS NULL")


@pytest.mark.parametrize("name", ["helper", "desk"])
def test_an_agent_that_runs_as_a_tool_is_left_alone(shop, name):
    helper = shop.agent(name, instruction="You look things up.")
    shop.adopt(prompt=NEW, agents={"helper": {"prompt": "Never sent."}})
    shop.start(shop.agent(tools=[AgentTool(helper)]))

    shop.say(name + ' {"request": "Look."}')

    prompts = [asked.prompt.partition("\n")[0] for asked in shop.server.requests]
    assert prompts == [NEW, "You look things up.", NEW]
    assert shop.project.sql("SELECT session_id FROM turns") == [("shop/u/s",)]


@pytest.mark.parametrize("plugin_first", [True, False])
@pytest.mark.parametrize(
    "build",
    [
        lambda *agents: Workflow(name="flow", edges=[("START", *agents)]),
        lambda *agents: SequentialAgent(name="flow", sub_agents=list(agents)),
        lambda *agents: ParallelAgent(name="flow", sub_agents=list(agents)),
        lambda *agents: LoopAgent(name="flow", sub_agents=list(agents), max_iterations=2),
    ],
    ids=["workflow", "sequential", "parallel", "loop"],
)
def test_the_agents_of_a_workflow_are_served_in_one_turn(shop, build, plugin_first):
    first = shop.agent()
    second = shop.agent("checker", instruction="You check.")
    shop.adopt(prompt=NEW, agents={"checker": {"prompt": "You check twice."}})
    plugins = [shop.plugin(first)] if plugin_first else None
    shop.start(build(first, second), plugins)

    shop.say()

    assert {asked.prompt.partition("\n")[0] for asked in shop.server.requests} == {NEW, "You check twice."}
    [agents] = shop.reports()
    assert {agent["name"]: agent["is_main"] for agent in agents} == {"desk": True, "checker": False}
    assert not shop.differences()


# Prompts


@pytest.mark.parametrize("is_callable", [True, False])
def test_slots_are_recovered_from_the_filled_instruction(shop, is_callable):
    calls = []

    async def instruction(context):
        calls.append(context)
        return f"You serve {context.state['customer']}."

    shop.adopt(prompt="You serve {{who}}.")
    shop.start(shop.agent(instruction=instruction if is_callable else "You serve {customer}."))
    shop.say(customer="Ada")
    shop.migrate({"prompt": "Greet {{who}} by {name}."})

    shop.say(customer="Bram {x}")

    assert shop.last.prompt == f"Greet Bram {{x}} by {{name}}.\n\n{IDENTITY}"
    assert len(calls) == 2 * is_callable


def test_global_instructions_are_kept_even_if_they_repeat_the_prompt(shop):
    root = shop.agent(global_instruction=OLD)
    shop.adopt(prompt=NEW)
    shop.start(root, [GlobalInstructionPlugin("Be kind."), shop.plugin(root)])

    shop.say()

    assert shop.last.prompt == f"Be kind.\n\n{OLD}\n\n{NEW}\n\n{IDENTITY}"
    assert not shop.differences()


@pytest.mark.parametrize("static", [None, OLD, types.Content(parts=[{"text": "One."}, {"text": "Two."}])])
def test_an_agent_with_no_instruction_or_only_a_static_one_gets_the_pin(shop, static):
    shop.adopt(prompt=NEW)
    shop.start(shop.agent(instruction="", static_instruction=static))

    shop.say()

    assert (shop.last.prompt, shop.last.said) == (f"{NEW}\n\n{IDENTITY}", ["Hello."])
    assert not shop.differences()


@pytest.mark.parametrize(
    ("old", "new", "system", "late"),
    [
        (f"{OLD}\n\nServe {{{{who}}}}.", f"{NEW}\n\nServe {{{{who}}}}.", NEW, "Serve Ada."),
        (f"{OLD}\n\nServe {{{{who}}}}.", f"{OLD}\n\nGreet {{{{who}}}}.", OLD, "Greet Ada."),
        (f"{OLD}\n\nServe {{{{who}}}}.", "Greet {{who}}.", "Greet Ada.", None),
        (OLD, NEW, NEW, "Serve Ada."),
        ("Serve {{who}}.", "Greet {{who}}.", OLD, "Greet Ada."),
    ],
    ids=["static part", "late part", "both parts", "static one adopted", "late one adopted"],
)
def test_a_static_instruction_and_an_instruction_are_replaced_as_they_were_adopted(
    shop, old, new, system, late
):
    shop.adopt(prompt=old)
    shop.start(shop.agent(static_instruction=OLD, instruction="Serve {customer}."))
    shop.say(customer="Ada")
    assert shop.last.prompt == f"{OLD}\n\n{IDENTITY}"
    assert not shop.differences()
    shop.migrate({"prompt": new})

    shop.say()

    assert shop.last.prompt == f"{system}\n\n{IDENTITY}"
    added = [text.splitlines()[-2] for text in shop.last.said if text != "Hello."]
    assert added == [late] * bool(late)
    assert not shop.differences()


def test_compaction_is_not_pinned_and_its_summary_is_kept(shop):
    shop.adopt(prompt=NEW, model={"name": "next", "temperature": 0.5})
    shop.server.behaviour = lambda asked: "Done." if asked.prompt else "They said hello twice."
    compaction = EventsCompactionConfig(compaction_interval=2, overlap_size=0)
    shop.start(shop.agent(), events_compaction_config=compaction)

    for _ in range(3):
        shop.say()

    summariser = shop.server.requests[2].body
    assert (summariser["model"], summariser.get("temperature")) == ("m", None)
    assert shop.last.prompt.startswith(NEW)
    assert "They said hello twice." in json.dumps(shop.last.messages)
    assert not shop.project.sql("SELECT * FROM turns WHERE digest IS NULL")


def test_a_live_connection_gets_the_prompt_and_says_what_it_cannot_get(shop):
    class Live(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            raise NotImplementedError
            yield

        @asynccontextmanager
        async def connect(self, llm_request):
            raise LookupError(llm_request.config.system_instruction)
            yield

    async def connect():
        await shop.runner.session_service.create_session(app_name="shop", user_id="u", session_id="s")
        async for _ in shop.runner.run_live(
            user_id="u", session_id="s", live_request_queue=LiveRequestQueue()
        ):
            pass

    shop.adopt(prompt=NEW, model={"temperature": 0.5})
    shop.start(shop.agent(model=Live(model="live")))

    with pytest.raises(LookupError, match=NEW):
        shop.loop.run(connect())

    assert shop.differences() == ["model temperature"]
    assert set(shop.reports()[-1][0]["fixed"]) == {"tools", "model", "settings"}


# The app's callbacks


def replace_prompt(callback_context, llm_request):
    llm_request.config.system_instruction = OLD


def add_to_prompt(callback_context, llm_request):
    llm_request.append_instructions(["It is raining."])


def raise_temperature(callback_context, llm_request):
    llm_request.config.temperature = 0.9


@pytest.mark.parametrize("in_a_plugin", [True, False])
@pytest.mark.parametrize(
    ("callback", "differences"),
    [(replace_prompt, ["prompt"]), (raise_temperature, ["model temperature"]), (add_to_prompt, [])],
)
def test_a_callback_that_undoes_the_pin_makes_the_turn_unhooked(shop, callback, differences, in_a_plugin):
    class Later(BasePlugin):
        async def before_model_callback(self, **arguments):
            callback(**arguments)

    root = shop.agent(before_model_callback=None if in_a_plugin else callback)
    shop.adopt(prompt=NEW, model={"temperature": 0.5})
    shop.start(root, [shop.plugin(root), *[Later("later")] * in_a_plugin])

    shop.say()

    assert shop.differences() == differences
    assert shop.project.sql("SELECT unhooked FROM turn_reports") == [(bool(differences),)]


def test_a_callback_may_still_edit_its_agent(shop):
    def add_tool(callback_context):
        root.tools = [shop.book]

    root = shop.agent(before_agent_callback=add_tool)
    shop.adopt(prompt=NEW)
    shop.start(
        SequentialAgent(name="flow", sub_agents=[root])
    )  # ADK runs a copy of an LlmAgent that is the root

    shop.say()

    assert list(shop.offered) == ["book"]


def test_a_fault_in_the_hook_costs_no_answer(shop, monkeypatch):
    monkeypatch.setattr("migrator.hooks.adk.calls.describe_model", None)
    shop.adopt(prompt=NEW)
    shop.start(shop.agent())

    assert shop.say()[-1].content.parts[0].text == "Done."
    assert shop.differences() == ["The hook met an unexpected TypeError."]


# Tools

RESERVE = function("reserve", "Reserves a tandem.", "tandem")
RENAME = {"rename": {"book": {"to": "reserve", "arguments": {"bike": "tandem"}}}}


def start_with(shop, tool, **fields):
    root = shop.agent(tools=[tool], **fields)
    shop.adopt(tools=shop.loop.run(tool_definitions(root)))
    shop.start(root)
    shop.say()


def answer(call, response):
    return {"function_response": {"id": call.id, "name": call.name, "response": response}}


def called(asked):
    calls = [call["function"] for message in asked.messages for call in message.get("tool_calls") or []]
    return [(call["name"], json.loads(call["arguments"])) for call in calls]


def test_a_renamed_tool_keeps_its_own_name_for_the_app_and_has_the_new_one_for_the_model(shop):
    guarded = []
    start_with(
        shop, shop.book, before_tool_callback=lambda tool, args, tool_context: guarded.append(tool.name)
    )
    shop.say('book {"bike": 1}')
    shop.migrate({"tools": [RESERVE]}, tools=RENAME)

    shop.say('reserve {"tandem": 2}')

    assert shop.offered == {"reserve": RESERVE["function"]}
    assert called(shop.last) == [("reserve", {"tandem": 1}), ("reserve", {"tandem": 2})]
    assert (shop.booked, guarded, shop.differences()) == ([1, 2], ["book", "book"], [])
    shop.project.ok("rollback", "last")
    shop.say()
    assert called(shop.last) == [("book", {"bike": 1}), ("book", {"bike": 2})]


def test_a_callback_that_withholds_a_tool_by_its_own_name_still_does_after_a_rename(shop):
    def withhold(callback_context, llm_request):
        [group] = llm_request.config.tools
        if group.function_declarations[0].name == "book":
            llm_request.config.tools = None

    start_with(shop, shop.book, before_model_callback=withhold)
    shop.migrate({"tools": [RESERVE]}, tools=RENAME)

    shop.say()

    assert (shop.offered, shop.differences()) == ({}, [])


def test_a_confirmation_of_a_renamed_tool_is_asked_for_and_outlasts_a_rollback(shop):
    start_with(shop, FunctionTool(shop.book, require_confirmation=True))
    shop.migrate({"tools": [RESERVE]}, tools=RENAME)
    events = shop.say('reserve {"tandem": 2}')
    *_, request = [call for event in events for call in event.get_function_calls()]
    assert (request.name, shop.booked) == ("adk_request_confirmation", [])
    shop.project.ok("rollback", "last")

    shop.say(answer(request, {"confirmed": True}))

    assert shop.booked == [2]
    roles = [message["role"] for message in shop.project.transcripts()["shop/u/s"]]
    assert roles[2:] == ["user", "assistant", "tool", "assistant"]
    assert not shop.project.sql("SELECT * FROM failed_turns")


def test_a_renamed_tool_is_still_long_running(shop):
    def book(bike: int) -> None:
        """Starts a booking."""

    start_with(shop, LongRunningFunctionTool(book))
    shop.migrate({"tools": [RESERVE]}, tools=RENAME)
    [event] = [event for event in shop.say('reserve {"tandem": 2}') if event.long_running_tool_ids]

    shop.say(answer(event.get_function_calls()[0], {"state": "booked"}))

    assert called(shop.last) == [("reserve", {"tandem": 2})]
    assert "booked" in shop.last.messages[-1]["content"]


def test_a_run_can_take_every_tool_away_and_then_none_runs(shop):
    start_with(shop, shop.book, model=shop.model(parallel_tool_calls=False))
    shop.migrate({"tools": []})

    shop.say('book {"bike": 1}')

    assert not {"tools", "parallel_tool_calls"} & shop.last.body.keys()
    assert (shop.booked, shop.differences()) == ([], [])


# Models


@pytest.mark.parametrize(
    ("own", "observed", "pinned", "sent"),
    [
        ("openai/m", "m", "next", "next"),
        ("openai/m", "m", "openai/next", "next"),
        ("openai/m", "m", "anthropic/next", "anthropic/next"),
        ("gpt-4.1", "gpt-4.1", "next", "next"),
        ("openai/openai/m", "openai/m", "openai/next", "openai/next"),
        ("hosted_vllm/maker/m", "maker/m", "maker/next", "maker/next"),
    ],
)
def test_a_litellm_name_is_pinned_without_its_provider(shop, own, observed, pinned, sent):
    root = shop.agent(model=shop.model(own, top_p=0.5))
    shop.adopt(model={"name": pinned})
    shop.start(root, [shop.plugin(root, shadow=True)])
    shop.say()
    assert shop.observed()["model"] == {"name": observed, "top_p": 0.5}
    assert shop.last.body["model"] == observed
    shop.loop.run(shop.runner.close())
    shop.start(root)

    shop.say()

    assert (shop.last.body["model"], shop.differences()) == (sent, [])
    assert shop.last.headers["authorization"] == "Bearer secret-key"


def test_litellm_settings_are_set_and_removed_wherever_the_app_gave_them(shop):
    config = types.GenerateContentConfig(temperature=0.2)
    shop.adopt(model={"name": "m", "temperature": 0.2, "top_p": 0.5, "max_tokens": 50})
    shop.start(shop.agent(model=shop.model(top_p=0.5, max_tokens=50), generate_content_config=config))
    shop.say()
    before = shop.last.body
    assert shop.reports()[-1][0]["api"] == "chat"
    new = {"name": "next", "max_completion_tokens": 70, "reasoning_effort": "low"}
    shop.migrate({"model": new})

    shop.say()

    assert shop.last.body == {"model": new.pop("name"), "messages": shop.last.messages, **new}
    assert not shop.differences()
    shop.project.ok("rollback", "last")
    shop.say()
    assert shop.last.body == before | {"messages": shop.last.messages}


def test_a_pin_cannot_set_a_keyword_that_is_no_setting(shop):
    shop.adopt(model={"api_key": "another"})
    shop.start(shop.agent())

    shop.say()

    assert shop.last.headers["authorization"] == "Bearer secret-key"
    assert shop.differences() == ["model api_key"]


def test_gemini_gets_the_name_settings_and_tools_in_its_own_spelling(shop, serve):
    reply = {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Done."}]}, "finishReason": "STOP"}]
    }
    server = serve(lambda asked: Http(200, reply))
    server.rules = lambda body: None
    thinking = types.ThinkingConfig(include_thoughts=True, thinking_budget=512)
    config = types.GenerateContentConfig(temperature=0.2, thinking_config=thinking)
    model = Gemini(
        model="gemini-2.5-flash", base_url=server.url.removesuffix("/v1"), client_kwargs={"api_key": "none"}
    )
    tool = function("book", "Books a tandem.", "bike")
    settings = {"temperature": None, "max_tokens": 70, "stop": "END", "reasoning_effort": "low"}
    shop.adopt(tools=[tool], model={"name": "gemini-3-flash", **settings})
    shop.start(shop.agent(model=model, tools=[shop.book], generate_content_config=config))

    shop.say()

    [asked] = server.requests
    assert shop.reports()[-1][0]["api"] == "gemini"
    assert asked.path.endswith("/models/gemini-3-flash:generateContent")
    sent = types.GenerationConfig.model_validate(asked.body["generationConfig"])
    assert sent.model_dump(mode="json", exclude_none=True) == {
        "max_output_tokens": 70,
        "stop_sequences": ["END"],
        "thinking_config": {"include_thoughts": True, "thinking_level": "LOW"},
    }
    [declared] = types.Tool.model_validate(asked.body["tools"][0]).function_declarations
    assert declared.description == "Books a tandem."
    assert declared.parameters_json_schema == tool["function"]["parameters"]
    assert (shop.differences(), thinking.thinking_budget, config.temperature) == ([], 512, 0.2)


def test_a_model_class_that_ignores_the_requests_name_gets_the_new_one(shop):
    model = OpenAILlm(model="m", base_url=shop.server.url, api_key="none")
    shop.adopt(model={"name": "next"})
    shop.start(shop.agent(model=model, tools=[shop.book]))

    shop.say()

    assert (shop.last.body["model"], model.model, shop.differences()) == ("next", "m", [])


def test_the_first_of_several_models_is_pinned_and_falling_back_from_it_is_noted(shop):
    shop.adopt(model={"name": "next"})
    models = [shop.model(max_retries=0), shop.model("openai/spare")]
    shop.start(shop.agent(model=FallbackModel(models=models)))
    shop.say()
    assert (shop.last.body["model"], shop.differences()) == ("next", [])
    shop.server.behaviour = lambda asked: Http(503, {}) if asked.body["model"] == "next" else "Done."

    shop.say()

    assert shop.last.body["model"] == "spare"
    assert shop.differences() == ["desk fell back from its pinned model."]


def test_the_hook_can_be_imported_without_litellm():
    code = "import sys; sys.modules['litellm'] = None; import migrator.hooks.adk"
    subprocess.run([sys.executable, "-c", code], check=True)


# Ending a turn


def test_a_failed_turn_is_recorded_and_marked(shop):
    shop.adopt()
    shop.start(shop.agent())

    with pytest.raises(Exception, match=r"No\."):
        shop.say("Fail.")

    assert shop.project.said("shop/u/s") == ["Fail."]
    assert len(shop.project.sql("SELECT * FROM failed_turns")) == 1


def test_a_turn_that_times_out_ends_though_its_task_goes_on(shop):
    async def book(bike: int) -> str:
        """Never answers."""
        limit.reschedule(0)
        await asyncio.Event().wait()

    async def time_out():
        nonlocal limit
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                await shop.turn('book {"bike": 1}')
        await asyncio.to_thread(eventually, lambda: shop.project.sql("SELECT * FROM failed_turns"))

    limit = None
    shop.adopt()
    shop.start(shop.agent(tools=[book]))

    shop.loop.run(time_out())

    assert shop.project.said("shop/u/s") == ['book {"bike": 1}']
