"""What is particular to the LangGraph hook, with real graphs and model classes against servers on loopback."""

import asyncio
import json
import re
import threading
from contextlib import ExitStack

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    SummarizationMiddleware,
    dynamic_prompt,
    wrap_model_call,
)
from langchain.agents.structured_output import ProviderStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from migrator.core.turn_reports import TurnReport
from migrator.hooks.langgraph import PinMiddleware, tool_definitions
from migrator.hooks.log_once import warn_once
from tests.integration.team.vendor import Vendor
from tests.support import manual
from tests.support.model_server import Http, ModelServer, completion
from tests.support.project import eventually

OLD = "You run a bike shop. Be brief."
NEW = "You run a bike shop. Be warm."
THREAD = {"configurable": {"thread_id": "s"}}
HELLO = {"messages": [("user", "Turn 1: hello.")]}
REFUND = {"messages": [("user", "Turn 2: refund order A7.")]}
JSON = {"content-type": "application/json"}


def refund(order_id: str) -> str:
    """Refunds an order."""
    return f"Refunded {order_id}."


def stock(bike: str) -> str:
    """Counts the bikes."""
    return "3"


def transfer_to_refunds(runtime: ToolRuntime) -> Command:
    """Hands over to the specialist."""
    messages = [*runtime.state["messages"], ToolMessage("Done.", tool_call_id=runtime.tool_call_id)]
    return Command(goto="refunds", update={"messages": messages}, graph=Command.PARENT)


class Shop:
    """A store, a model, and the hooks that a test opens."""

    def __init__(self, project, vendor, stack):
        self.project = project
        self.vendor = vendor
        self.stack = stack

    def adopt(self, prompt=NEW, **parts):
        self.project.write("pin.json", json.dumps({"prompt": prompt, **parts}))
        self.project.ok("adopt", "--instructions", "pin.json")

    def change(self, old, new, **keys):
        """Moves the session `s` from one set of instructions to another."""
        self.adopt(**old)
        self.project.say("s")
        self.project.write("new.json", json.dumps(new))
        self.project.run(old="pin.json", new="new.json", replay={"sample": "0%"}, **keys)

    def hook(self, **options):
        pins = PinMiddleware(self.project.url, timeout=30, **options)
        self.stack.callback(pins.close)
        return pins

    def model(self, name="gpt-4.1", **settings):
        return ChatOpenAI(model=name, base_url=self.vendor.url, api_key="none", max_retries=0, **settings)

    def graph(self, model=None, tools=(), prompt=OLD, before=(), after=(), **options):
        pins = self.hook(**options)
        middleware = [*before, pins, *after]
        agent = create_agent(
            model or self.model(),
            tools,
            system_prompt=prompt,
            middleware=middleware,
            checkpointer=InMemorySaver(),
        )
        return pins.attach(agent)

    def serve(self, reply):
        return self.stack.enter_context(ModelServer(lambda asked: Http(200, reply, JSON), lambda body: None))

    def prompts(self):
        return [sent.prompt for sent in self.vendor.take()]

    def unhooked(self):
        return sum(session["unhooked_turns"] for session in self.project.ok("sessions"))

    def reported(self):
        """The agents of the last turn's report."""
        [(body,)] = self.project.sql("SELECT body FROM turn_reports ORDER BY at DESC LIMIT 1")
        return TurnReport.model_validate_json(body).agents


@pytest.fixture
def shop(project):
    warn_once.cache_clear()
    with Vendor() as vendor, ExitStack() as stack:
        yield Shop(project, vendor, stack)


def hook_warnings(caplog):
    return " ".join(record.message for record in caplog.records if record.name == "migrator.hook")


# Prompts


@pytest.mark.parametrize("way", ["invoke", "stream", "ainvoke", "astream"])
async def test_each_way_to_run_a_graph_is_one_served_turn(shop, way):
    await asyncio.to_thread(shop.adopt)
    result = getattr(shop.graph(tools=[refund]), way)(REFUND, THREAD)
    if way == "stream":
        list(result)
    elif way == "ainvoke":
        await result
    elif way == "astream":
        [_ async for _ in result]

    assert shop.prompts() == [NEW, NEW]
    assert shop.project.sql("SELECT count(digest), count(ended_at) FROM turns") == [(1, 1)]


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_dynamic_prompt_gives_its_slots_to_the_pin_on_either_side_of_the_hook(shop, place):
    # The new prompt is a part of the old, so finding it in the request would prove nothing.
    shop.change({"prompt": "Serve {{user}} well. Offer a coupon."}, {"prompt": "Serve {{user}} well."})
    own = dynamic_prompt(lambda request: "Serve Ada well. Offer a coupon.")

    shop.graph(prompt=None, **{place: [own]}).invoke(HELLO, THREAD)

    assert (shop.prompts(), shop.unhooked()) == (["Serve Ada well."], 0)


def test_a_later_middleware_adds_to_the_pinned_prompt(shop):
    shop.adopt()
    shop.graph(after=[dynamic_prompt(lambda request: f"{request.system_prompt} Keep a list.")]).invoke(
        HELLO, THREAD
    )

    assert (shop.prompts(), shop.unhooked()) == ([f"{NEW} Keep a list."], 0)


def test_a_later_middleware_that_rewrites_the_prompt_makes_the_turn_unhooked(shop):
    shop.adopt()
    shop.graph(after=[dynamic_prompt(lambda request: request.system_prompt.upper())]).invoke(HELLO, THREAD)

    assert shop.unhooked() == 1
    assert list(shop.reported()[0].fixed) == ["prompt"]


@pytest.mark.parametrize("prompt", [OLD, None])
def test_a_stored_copy_of_the_prompt_is_replaced_and_a_note_is_kept(shop, prompt):
    shop.change({"prompt": OLD}, {"prompt": NEW})
    graph = shop.graph(prompt=prompt)
    note = "So far: the customer's bike is red."

    graph.invoke({"messages": [("system", OLD), *HELLO["messages"]]}, THREAD)
    graph.invoke({"messages": [("system", OLD), *HELLO["messages"]]}, THREAD)
    graph.invoke({"messages": [("system", note), *HELLO["messages"]]}, {"configurable": {"thread_id": "t"}})

    assert (shop.prompts(), shop.unhooked()) == ([NEW, NEW, f"{NEW}\n\n{note}"], 0)


def test_the_calls_that_middleware_make_for_themselves_are_neither_changed_nor_checked(shop):
    shop.adopt()

    def screen(request, handler):
        shop.model().invoke([("system", "Is this safe?"), *request.messages])
        return handler(request)

    summariser = SummarizationMiddleware(shop.model(), trigger=("messages", 2), keep=("messages", 1))
    before = [summariser, wrap_model_call(screen, name="first")]
    graph = shop.graph(before=before, after=[wrap_model_call(screen, name="second")], record=True)
    graph.invoke(HELLO, THREAD)
    shop.prompts()
    graph.invoke(HELLO, THREAD)

    assert (shop.prompts(), shop.unhooked()) == (["", "Is this safe?", "Is this safe?", NEW], 0)
    assert [one["role"] for one in shop.project.ok("show", "s")["messages"]] == ["user", "assistant"] * 2


# Graphs without the middleware


@pytest.mark.parametrize("pinned", [OLD, NEW])
def test_an_attached_agent_without_the_middleware_is_not_served(shop, caplog, pinned):
    shop.adopt(pinned)
    shop.hook().attach(create_agent(shop.model(), system_prompt=OLD)).invoke(HELLO, THREAD)

    assert (shop.prompts(), shop.unhooked()) == ([OLD], 1)
    assert "has no PinMiddleware" in hook_warnings(caplog)


@pytest.mark.parametrize(
    ("choose", "unhooked"),
    [
        (lambda pins: pins.instructions().prompt, 0),
        (lambda pins: pins.instructions().prompt + " Today is Monday.", 0),
        (lambda pins: pins.instructions() and OLD, 1),
        (lambda pins: OLD, 1),
    ],
)
def test_a_node_of_the_apps_own_is_served_if_it_sends_the_pin(shop, choose, unhooked):
    shop.adopt()
    pins = shop.hook()

    def answer(state):
        shop.model().invoke([("system", "Name the topic."), *state["messages"]])
        return {"messages": [shop.model().invoke([("system", choose(pins)), *state["messages"]])]}

    pins.attach(StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()).invoke(
        HELLO, THREAD
    )

    assert shop.unhooked() == unhooked


# Several agents


def team(shop, pins, start="desk", specialist_is_hooked=True):
    desk = create_agent(
        shop.model(), [transfer_to_refunds], system_prompt=OLD, middleware=[pins], name="desk"
    )
    middleware = [pins] * specialist_is_hooked
    refunds = create_agent(
        shop.model(), [refund], system_prompt="You refund.", middleware=middleware, name="refunds"
    )
    builder = StateGraph(MessagesState).add_node("desk", desk).add_node("refunds", refunds)
    builder.add_conditional_edges(START, lambda state: start)
    return pins.attach(builder.compile(checkpointer=InMemorySaver()))


@pytest.mark.parametrize("specialist_is_hooked", [True, False])
def test_a_specialist_that_the_pin_does_not_name_is_left_alone(shop, specialist_is_hooked):
    shop.adopt()
    pins = shop.hook()

    team(shop, pins, "refunds", specialist_is_hooked).invoke(HELLO, THREAD)
    team(shop, pins, "desk", specialist_is_hooked).invoke(REFUND, THREAD)

    assert (shop.prompts(), shop.unhooked()) == (["You refund.", NEW, "You refund.", "You refund."], 0)


def test_the_main_agent_is_the_one_whose_prompt_the_store_knows(shop):
    shop.change({"prompt": "You refund."}, {"prompt": "You refund gladly."})
    team(shop, shop.hook()).invoke(REFUND, THREAD)

    assert shop.prompts() == [OLD, "You refund gladly.", "You refund gladly."]


def test_an_agent_that_cannot_be_told_from_a_specialist_keeps_its_prompt(shop, caplog):
    shop.adopt()
    pins = shop.hook()

    def dispatch(state):
        return create_agent(
            shop.model(), system_prompt="You refund.", middleware=[pins], name="refunds"
        ).invoke(state)

    builder = StateGraph(MessagesState).add_node(dispatch).add_edge(START, "dispatch")
    pins.attach(builder.compile()).invoke(HELLO, THREAD)

    assert (shop.prompts(), shop.unhooked()) == (["You refund."], 1)
    assert "give the instructions a `name`" in hook_warnings(caplog)


def test_an_agent_inside_a_tool_is_left_alone(shop):
    shop.adopt()
    pins = shop.hook()
    clerk = pins.attach(create_agent(shop.model(), system_prompt="You file papers.", middleware=[pins]))

    def refund(order_id: str) -> str:
        """Refunds an order."""
        return clerk.invoke(HELLO)["messages"][-1].text

    pins.attach(create_agent(shop.model(), [refund], system_prompt=OLD, middleware=[pins])).invoke(
        REFUND, THREAD
    )

    assert (shop.prompts(), shop.unhooked()) == ([NEW, "You file papers.", NEW], 0)
    assert shop.project.sql("SELECT count(*) FROM turns") == [(1,)]


def test_a_tool_is_a_handoff_only_if_it_names_an_agent():
    [marked] = tool_definitions([tool(transfer_to_refunds)], agents=["refunds"])
    [plain] = tool_definitions([tool(transfer_to_refunds)], agents=["sales"])

    assert (marked["annotations"], plain.get("annotations")) == ({"handoffTo": "refunds"}, None)


# Tools


def rename_refund(shop):
    [old] = tool_definitions([refund])
    new = json.loads(json.dumps(old).replace('"refund"', '"issue_refund"').replace("order_id", "order"))
    rename = {"refund": {"to": "issue_refund", "arguments": {"order_id": "order"}}}
    shop.change({"prompt": OLD, "tools": [old]}, {"tools": [new]}, tools={"rename": rename})


@pytest.mark.parametrize("use_responses_api", [False, True])
@pytest.mark.parametrize("rolls_back", [False, True])
def test_a_renamed_tool_still_waits_for_approval(shop, use_responses_api, rolls_back):
    rename_refund(shop)
    model = shop.model(use_responses_api=use_responses_api)
    graph = shop.graph(model, [refund], after=[HumanInTheLoopMiddleware({"refund": True})])

    [interrupt] = graph.invoke(REFUND, THREAD)["__interrupt__"]
    if rolls_back:
        shop.project.ok("rollback", "last")
    messages = graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)["messages"]

    [action] = interrupt.value["action_requests"]
    assert (action["name"], action["args"]) == ("refund", {"order_id": "A7"})
    assert messages[-2].text == "Refunded A7."
    asked, resumed = shop.vendor.take()
    assert list(asked.tools) == ["issue_refund"]
    assert [resumed.just_called] == list(resumed.tools) == ["refund" if rolls_back else "issue_refund"]
    assert ("order_id" in json.dumps(resumed.body)) == rolls_back
    assert shop.unhooked() == 0


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_middleware_that_withholds_a_tool_still_does_so_after_a_rename(shop, place):
    rename_refund(shop)

    @wrap_model_call
    def no_refunds(request, handler):
        return handler(request.override(tools=[one for one in request.tools if one.name != "refund"]))

    shop.graph(tools=[refund], **{place: [no_refunds]}).invoke(REFUND, THREAD)

    assert ([sent.tools for sent in shop.vendor.take()], shop.unhooked()) == ([{}], 0)


def test_a_tools_description_and_schema_are_delivered(shop):
    [pinned] = tool_definitions([refund])
    pinned["function"]["description"] = "Pays an order back."
    pinned["function"]["parameters"]["properties"]["order_id"] |= {"title": "Order", "pattern": "^A"}
    shop.adopt(tools=[pinned])

    shop.graph(tools=[refund, stock]).invoke(HELLO, THREAD)

    assert (shop.vendor.take()[0].body["tools"], shop.unhooked()) == ([pinned], 0)


def test_a_redefined_tool_is_strict_beside_structured_output(shop):
    rename_refund(shop)
    server = shop.stack.enter_context(
        ModelServer(lambda asked: Http(200, completion('{"ok": true}').body, JSON))
    )
    model = ChatOpenAI(model="m", base_url=server.url, api_key="none")
    schema = {"title": "Reply", "type": "object", "properties": {"ok": {"type": "boolean"}}}
    pins = shop.hook()
    agent = create_agent(
        model, [refund], system_prompt=OLD, middleware=[pins], response_format=ProviderStrategy(schema)
    )

    state = pins.attach(agent).invoke(HELLO, THREAD)

    function = server.requests[0].body["tools"][0]["function"]
    assert (function["name"], function["strict"]) == ("issue_refund", True)
    assert (state["structured_response"], shop.unhooked()) == ({"ok": True}, 0)


def test_a_run_that_takes_every_tool_away_leaves_none(shop):
    shop.change({"prompt": OLD, "tools": tool_definitions([refund])}, {"tools": []})
    shop.graph(shop.model(model_kwargs={"parallel_tool_calls": False}), [refund]).invoke(REFUND, THREAD)

    [sent] = shop.vendor.take()
    assert (sent.body.keys() & {"tools", "parallel_tool_calls"}, shop.unhooked()) == (set(), 0)


def test_a_forced_tool_choice_lets_the_turn_end(shop):
    shop.adopt(model={"tool_choice": "required"})
    shop.graph(tools=[refund]).invoke(REFUND, THREAD)

    assert [sent.body.get("tool_choice") for sent in shop.vendor.take()] == ["required", None]
    assert shop.unhooked() == 0


# Models


def swap(shop, old, new):
    old = {"name": "old", "temperature": 0.2, **old}
    shop.change({"prompt": OLD, "model": old}, {"prompt": NEW, "model": new})


def test_a_responses_model_gets_the_settings_in_its_own_spelling(shop):
    swap(shop, {}, {"name": "gpt-5.4", "max_tokens": 900, "reasoning_effort": "high", "verbosity": "low"})
    model = shop.model(temperature=0.2, max_tokens=50, reasoning={"effort": "low", "summary": "auto"})

    shop.graph(model, [refund]).invoke(HELLO, THREAD)

    body = shop.vendor.take()[0].body
    assert (body["model"], body["max_output_tokens"], body["text"]) == ("gpt-5.4", 900, {"verbosity": "low"})
    assert (body["reasoning"], shop.unhooked()) == ({"effort": "high", "summary": "auto"}, 0)
    assert (model.model_name, model.temperature, model.reasoning["effort"]) == ("gpt-4.1", 0.2, "low")


def test_a_setting_that_openais_client_lacks_goes_in_the_body(shop):
    shop.vendor.rules = lambda body: None
    shop.adopt(model={"top_k": 5, "temperature": 0.5})

    shop.graph(shop.model(extra_body={"min_p": 0.1, "temperature": 1}).with_config(tags=["a"])).invoke(
        HELLO, THREAD
    )

    body = shop.vendor.take()[0].body
    assert (body["top_k"], body["min_p"], body["temperature"], shop.unhooked()) == (5, 0.1, 0.5, 0)


def test_a_setting_that_langchain_drops_makes_the_turn_unhooked(shop):
    shop.adopt(model={"name": "gpt-5.4", "temperature": 0.5})
    shop.graph(shop.model(use_responses_api=True)).invoke(HELLO, THREAD)

    assert (shop.reported()[0].differences, shop.unhooked()) == (["model temperature"], 1)


def anthropic(shop, **settings):
    from langchain_anthropic import ChatAnthropic

    reply = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
    reply |= {
        "content": [{"type": "text", "text": "Hello."}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    server = shop.serve(reply)
    url = server.url.removesuffix("/v1")
    return ChatAnthropic(
        model="old", base_url=url, api_key="none", max_retries=0, **settings
    ), server.requests


def test_anthropic_gets_a_new_model_and_keeps_its_cache_breakpoint(shop):
    cached = {"type": "text", "text": OLD, "cache_control": {"type": "ephemeral"}}
    per_user = {"type": "text", "text": "The customer is Ada."}
    user = "\nThe customer is {{user}}."
    old = {"prompt": OLD + user, "model": {"name": "old", "temperature": 0.2, "max_tokens": 500}}
    shop.change(
        old, {"prompt": NEW + user, "model": {"name": "new", "stop": "END", "reasoning_effort": "low"}}
    )
    model, requests = anthropic(shop, temperature=0.2, max_tokens=500)

    shop.graph(model, [refund], prompt=SystemMessage([cached, per_user])).invoke(HELLO, THREAD)

    body = requests[0].body
    assert body["system"] == [cached | {"text": NEW}, per_user]
    assert (body["model"], body["stop_sequences"], body["output_config"]) == (
        "new",
        ["END"],
        {"effort": "low"},
    )
    assert (body.get("temperature"), body["max_tokens"], shop.unhooked()) == (None, 500, 0)


def test_a_model_class_that_refuses_the_pin_costs_no_answer(shop):
    shop.adopt(model={"name": "claude-sonnet-5-5", "top_k": 5})
    model, requests = anthropic(shop)

    shop.graph(model).invoke(HELLO, THREAD)

    assert (requests[0].body["model"], requests[0].body["system"], shop.unhooked()) == ("old", NEW, 1)


def test_gemini_gets_a_new_model_and_settings(shop):
    from langchain_google_genai import ChatGoogleGenerativeAI

    swap(shop, {}, {"name": "gemini-next", "max_tokens": 900, "reasoning_effort": "low", "stop": ["END"]})
    answer = {"content": {"role": "model", "parts": [{"text": "Hello."}]}, "finishReason": "STOP"}
    server = shop.serve({"candidates": [answer]})
    model = ChatGoogleGenerativeAI(
        model="old", base_url=server.url, api_key="none", vertexai=False, temperature=0.2, thinking_budget=64
    )

    shop.graph(model, [refund]).invoke(HELLO, THREAD)

    [asked] = server.requests
    config = asked.body["generationConfig"]
    assert asked.path.endswith("/models/gemini-next:generateContent")
    assert (config["maxOutputTokens"], config["stopSequences"]) == (900, ["END"])
    assert (list(config["thinkingConfig"].values()), config.get("temperature")) == (["LOW"], None)
    assert (asked.body["systemInstruction"]["parts"], shop.unhooked()) == ([{"text": NEW}], 0)


def test_any_other_class_gets_its_fields_set_and_the_rest_as_arguments(shop):
    calls = []

    class Local(SimpleChatModel):
        model_id: str = "old"
        max_tokens: int | None = None
        _llm_type = property(lambda self: "local")

        def _call(self, messages, stop=None, run_manager=None, **arguments):
            calls.append((self.model_id, self.max_tokens, arguments))
            return "Hello."

    shop.adopt(model={"name": "new", "max_completion_tokens": 9, "mirostat": 2})
    shop.graph(Local()).invoke(HELLO, THREAD)

    assert (calls, shop.unhooked()) == ([("new", 9, {"mirostat": 2})], 0)


def test_a_model_that_is_wrapped_in_fallbacks_is_left_as_it_is(shop):
    shop.adopt(model={"name": "gpt-4.1"})
    shop.graph(shop.model().with_fallbacks([shop.model("gpt-5.4")]), [refund]).invoke(HELLO, THREAD)

    assert (shop.prompts(), shop.unhooked()) == ([NEW], 0)
    assert set(shop.reported()[0].fixed) == {"model", "settings"}


@pytest.mark.parametrize(("pinned", "unhooked"), [("gpt-4.1", 0), ("prod", 0), ("gpt-5.4", 1)])
def test_an_azure_deployment_in_the_url_fixes_the_model(shop, pinned, unhooked):
    shop.adopt(model={"name": pinned})
    model = AzureChatOpenAI(
        model="gpt-4.1",
        azure_deployment="prod",
        azure_endpoint=shop.vendor.url,
        api_key="none",
        api_version="1",
    )

    shop.graph(model).invoke(HELLO, THREAD)

    assert "/deployments/prod/" in shop.vendor.requests[0].path
    assert (list(shop.reported()[0].fixed), shop.unhooked()) == (["model"], unhooked)


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_fallback_model_keeps_its_own_name_and_settings(shop, place):
    shop.adopt(model={"name": "retired", "max_completion_tokens": 9})
    shop.graph(**{place: [ModelFallbackMiddleware(shop.model("gpt-5.4"))]}).invoke(HELLO, THREAD)

    sent = [(one.body["model"], one.token_limit, one.prompt) for one in shop.vendor.take()]
    assert (sent, shop.unhooked()) == ([("retired", 9, NEW), ("gpt-5.4", None, NEW)], 1)
    assert not shop.reported()[0].fixed


# Recording and ending


def transcript(shop):
    return [one["role"] for one in shop.project.ok("show", "s")["messages"]]


def test_each_message_of_a_team_is_recorded_once_with_its_agent(shop):
    shop.adopt()
    graph = team(shop, shop.hook(record=True))

    graph.invoke(HELLO, THREAD)
    state = graph.invoke(REFUND, THREAD)["messages"]

    recorded = shop.project.ok("show", "s")["messages"]
    assert [one["content"] or "" for one in recorded] == [one.text for one in state]
    assert [one["agent"] for one in recorded if one["role"] == "assistant"] == ["desk"] * 2 + ["refunds"] * 2


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_turn_that_pauses_is_recorded_once(shop, decision):
    shop.adopt()
    graph = shop.graph(tools=[refund], before=[HumanInTheLoopMiddleware({"refund": True})], record=True)

    graph.invoke(REFUND, THREAD)
    assert transcript(shop) == ["user", "assistant"]
    graph.invoke(Command(resume={"decisions": [{"type": decision}]}), THREAD)
    assert transcript(shop) == ["user", "assistant", "tool", "assistant"]


def test_a_turn_that_fails_is_ended_and_recorded(shop):
    shop.adopt()

    def refund(order_id: str) -> str:
        """Refunds an order."""
        raise ConnectionError

    with pytest.raises(ConnectionError):
        shop.graph(tools=[refund], record=True).invoke(REFUND, THREAD)

    assert transcript(shop) == ["user", "assistant"]
    assert shop.project.sql("SELECT count(ended_at) FROM turns") == [(1,)]


async def test_a_run_that_is_cancelled_while_it_starts_leaves_no_turn_open(shop):
    await asyncio.to_thread(shop.adopt)
    asked = threading.Event()
    graph = shop.graph(slots=lambda metadata: asked.set() or {})

    with shop.project.locked():
        run = asyncio.create_task(graph.ainvoke(HELLO, THREAD))
        await asyncio.to_thread(asked.wait)
        await asyncio.sleep(0.05)
        run.cancel()
        await asyncio.wait([run])

    await shop.graph().ainvoke(HELLO, {"configurable": {"thread_id": "later"}})
    open_turns = "SELECT * FROM turns WHERE ended_at IS NULL"
    assert await asyncio.to_thread(eventually, lambda: not shop.project.sql(open_turns), 20)


def test_a_slots_function_that_raises_costs_no_turn(shop):
    shop.adopt()
    shop.graph(slots=lambda metadata: metadata["absent"]).invoke(HELLO, THREAD)

    assert (shop.prompts(), shop.project.sql("SELECT count(*) FROM turns")) == ([NEW], [(1,)])


# The manual


def test_the_page_goes_from_shadow_mode_to_a_checked_node(shop, monkeypatch):
    page = "integrations/langgraph.md"
    setup, own_node = re.findall(r"```python\n(.*?)```", (manual.DOCS / page).read_text("utf-8"), re.DOTALL)
    shop.vendor.rules = lambda body: None
    monkeypatch.chdir(shop.project.folder)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, shop.vendor.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")

    def say(code, thread="s"):
        app = {"__name__": "app"}
        exec(compile(code, page, "exec"), app)
        app["graph"].invoke(HELLO, {"configurable": {"thread_id": thread}})
        app["pins"].close()
        app["checkpointer"].conn.close()

    shop.project.configure(target=manual.target(page))
    shop.project.ok("store", "create")
    say(setup)
    say(setup, "t")
    for command in manual.block(page, "sh").splitlines():
        shop.project.ok(*command.split()[1:])
    say(setup.replace(", shadow=True", ""))
    assert (shop.prompts(), shop.unhooked()) == (["You hire out bicycles."] * 3, 0)
    say(setup.replace(", shadow=True", "") + own_node)  # it sends none of the adopted tools
    assert (shop.prompts(), shop.unhooked()) == (["You hire out bicycles."], 1)
    assert len(shop.project.said("s")) == 3
