"""The team app, with Google's ADK."""

from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App as AdkApp
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types

from migrator.hooks.adk import PinPlugin
from tests.integration.team import scenario


class App:
    def __init__(self, folder, model_url, hook):
        self.target = f'source = "adk"\nurl = "sqlite:///{folder / "sessions.db"}"\n'
        self.refunded = []

        def refund(order_id: str) -> str:
            """Refunds an order."""
            self.refunded.append(order_id)
            return scenario.refund_result(order_id)

        model = LiteLlm(f"openai/{scenario.MODEL}", api_base=model_url, api_key="none")
        settings = types.GenerateContentConfig(temperature=scenario.TEMPERATURE)
        specialist = Agent(
            name=scenario.SPECIALIST,
            description="Makes refunds.",
            instruction=lambda context: scenario.specialist_prompt(context.state["customer"]),
            generate_content_config=settings,
            tools=[refund],
        )
        desk = Agent(
            name=scenario.DESK,
            model=model,
            instruction=scenario.desk_prompt("{customer}"),
            generate_content_config=settings,
            sub_agents=[specialist],
        )
        plugins = [PinPlugin(desk, **hook)] if hook else []
        self._runner = Runner(
            app=AdkApp(name="shop", root_agent=desk, plugins=plugins),
            session_service=SqliteSessionService(str(folder / "sessions.db")),
            auto_create_session=True,
        )

    async def say(self, session_id, customer, text):
        events = self._runner.run_async(
            user_id="u",
            session_id=session_id,
            new_message=types.UserContent(text),
            state_delta={"customer": customer},
            run_config=RunConfig(streaming_mode=StreamingMode.SSE),
        )
        replies = [event.content.parts[0].text async for event in events if event.is_final_response()]
        return replies[-1]

    async def close(self):
        await self._runner.close()
