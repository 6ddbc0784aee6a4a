"""The team on the OpenAI Agents SDK, with its default API, Responses."""

from agents import Agent, ModelSettings, OpenAIProvider, RunConfig, Runner, SQLiteSession, function_tool
from openai import AsyncOpenAI

from migrator.hooks.openai_agents import PinnedRunner
from tests.integration.team import scenario


class App:
    target = 'source = "openai-agents"\nurl = "sqlite:///sessions.db"'

    def __init__(self, folder, model_url, hook):
        self.refunded = []
        self._database = folder / "sessions.db"
        self._client = AsyncOpenAI(base_url=model_url, api_key="none")
        provider = OpenAIProvider(openai_client=self._client, use_responses=True)
        self._config = RunConfig(model_provider=provider, tracing_disabled=True)
        self._runner = hook and PinnedRunner(**hook)
        self._last_agent = {}

        @function_tool
        def refund(order_id: str) -> str:
            """Refunds an order."""
            self.refunded.append(order_id)
            return scenario.refund_result(order_id)

        model = {"model": scenario.MODEL, "model_settings": ModelSettings(temperature=scenario.TEMPERATURE)}
        self._specialist = Agent(
            scenario.SPECIALIST,
            instructions=lambda run, agent: scenario.specialist_prompt(run.context),
            tools=[refund],
            **model,
        )
        self._desk = Agent(
            scenario.DESK,
            instructions=lambda run, agent: scenario.desk_prompt(run.context),
            handoffs=[self._specialist],
            **model,
        )

    async def say(self, session_id, customer, text):
        agent = self._last_agent.get(session_id, self._desk)
        session = SQLiteSession(session_id, self._database)
        try:
            if not self._runner:
                return await self._stream(agent, text, session, customer)
            async with self._runner.turn(agent, text, session=session) as pinned:
                return await self._stream(pinned, text, session, customer)
        finally:
            session.close()

    async def _stream(self, agent, text, session, customer):
        result = Runner.run_streamed(agent, text, session=session, context=customer, run_config=self._config)
        async for _ in result.stream_events():
            pass
        assert result.last_agent is self._desk or result.last_agent is self._specialist
        self._last_agent[session.session_id] = result.last_agent
        return result.final_output

    async def close(self):
        if self._runner:
            self._runner.close()
        await self._client.close()
