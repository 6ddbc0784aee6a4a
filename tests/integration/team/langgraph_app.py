"""The team app in LangGraph: two agents as the nodes of one graph, with a plain SQLite checkpointer."""

from dataclasses import dataclass

import aiosqlite
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from migrator.hooks.langgraph import PinMiddleware
from tests.integration.team import scenario


@dataclass
class Customer:
    name: str


@dynamic_prompt
def desk_prompt(request):
    return scenario.desk_prompt(request.runtime.context.name)


@dynamic_prompt
def specialist_prompt(request):
    return scenario.specialist_prompt(request.runtime.context.name)


def transfer_to_refunds(runtime: ToolRuntime[Customer]) -> Command:
    """Hands the customer to the refunds specialist."""
    messages = [*runtime.state["messages"], ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)]
    return Command(goto=scenario.SPECIALIST, update={"messages": messages}, graph=Command.PARENT)


class App:
    target = 'source = "langgraph"\nurl = "sqlite:///checkpoints.db"'

    def __init__(self, folder, model_url, hook):
        self.refunded = []
        self._pins = [PinMiddleware(**hook)] if hook else []
        self._connection = aiosqlite.connect(folder / "checkpoints.db")
        model = ChatOpenAI(
            model=scenario.MODEL, temperature=scenario.TEMPERATURE, base_url=model_url, api_key="none"
        )

        def refund(order_id: str) -> str:
            """Refunds an order."""
            self.refunded.append(order_id)
            return scenario.refund_result(order_id)

        def agent(name, tool, prompt):
            return create_agent(model, [tool], middleware=[prompt, *self._pins], name=name)

        team = StateGraph(MessagesState, context_schema=Customer)
        team.add_node(scenario.DESK, agent(scenario.DESK, transfer_to_refunds, desk_prompt))
        team.add_node(scenario.SPECIALIST, agent(scenario.SPECIALIST, refund, specialist_prompt))
        team.add_edge(START, scenario.DESK)
        self._graph = team.compile(checkpointer=AsyncSqliteSaver(self._connection))
        for pins in self._pins:
            self._graph = pins.attach(self._graph)

    async def say(self, session_id, customer, text):
        stream = self._graph.astream(
            {"messages": [("user", text)]},
            {"configurable": {"thread_id": session_id}},
            context=Customer(customer),
            stream_mode=["messages", "values"],
            subgraphs=True,
        )
        states = [data async for _, mode, data in stream if mode == "values"]
        return states[-1]["messages"][-1].text

    async def close(self):
        await self._connection.close()
        for pins in self._pins:
            pins.close()
