"""The team app in Pydantic AI. The desk hands off with an output function, and the app keeps the history."""

from collections import defaultdict

from openai import AsyncOpenAI
from pydantic_ai import Agent, RunContext, ToolOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from migrator.hooks.pydantic_ai import PinCapability
from tests.integration.team import scenario


class App:
    target = 'source = "builtin"'

    def __init__(self, folder, model_url, hook):
        self.refunded = []
        self._histories = defaultdict(list)
        self._client = AsyncOpenAI(base_url=model_url, api_key="unused")
        self._pins = [PinCapability(**hook, record=True)] if hook else []
        shared = {
            "model": OpenAIChatModel(scenario.MODEL, provider=OpenAIProvider(openai_client=self._client)),
            "model_settings": {"temperature": scenario.TEMPERATURE},
            "deps_type": str,
            "capabilities": self._pins,
        }
        specialist = Agent(name=scenario.SPECIALIST, **shared)

        async def transfer_to_refunds(ctx: RunContext[str]) -> str:
            """Hands the conversation to the refunds specialist."""
            async with specialist.run_stream(message_history=ctx.messages, deps=ctx.deps) as run:
                return await run.get_output()

        handoff = ToolOutput(transfer_to_refunds, name="transfer_to_refunds")
        self._desk = Agent(name=scenario.DESK, output_type=[str, handoff], **shared)

        @self._desk.instructions
        def desk_prompt(ctx: RunContext[str]) -> str:
            return scenario.desk_prompt(ctx.deps)

        @specialist.instructions
        def specialist_prompt(ctx: RunContext[str]) -> str:
            return scenario.specialist_prompt(ctx.deps)

        @specialist.tool_plain
        def refund(order_id: str) -> str:
            """Refunds an order."""
            self.refunded.append(order_id)
            return scenario.refund_result(order_id)

    async def say(self, session_id, customer, text):
        history = self._histories[session_id]
        async with self._desk.run_stream(
            text, conversation_id=session_id, message_history=history, deps=customer
        ) as run:
            reply = await run.get_output()
        self._histories[session_id] = run.all_messages()
        return reply

    async def close(self):
        await self._client.close()
        for pins in self._pins:
            pins.close()
