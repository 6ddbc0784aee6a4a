"""The app on each framework's page of the manual, with what a test needs to talk to it."""

import uuid
from contextlib import asynccontextmanager

import httpx

from tests.sources.homes import langgraph_server
from tests.support import manual
from tests.support.services import free_port


class Agents:
    page = "integrations/openai-agents.md"

    @asynccontextmanager
    async def running(self, project):
        import agents
        from openai import AsyncOpenAI

        agents.set_default_openai_api("chat_completions")
        agents.set_default_openai_client(AsyncOpenAI(), use_for_tracing=False)
        self._app, self._states = {"__name__": "app"}, {}
        exec(manual.block(self.page, "python").replace(", shadow=True", ""), self._app)
        yield self
        self._app["runner"].close()

    def id_of(self, name):
        return name

    async def say(self, name, text):
        result = await self._app["answer"](name, text)
        if result.interruptions:
            self._states[name] = result.to_state().to_json()
        return result.final_output

    async def approve(self, name):
        from agents import RunState

        state = await RunState.from_json(self._app["agent"], self._states.pop(name))
        state.approve(state.get_interruptions()[0])
        return await self.say(name, state)

    async def tools(self):
        from migrator.hooks.openai_agents import tool_definitions

        return tool_definitions(self._app["agent"])


class Adk:
    page = "integrations/adk.md"

    @asynccontextmanager
    async def running(self, project):
        from google.adk.runners import Runner
        from google.adk.sessions.sqlite_session_service import SqliteSessionService

        self._app, self._asked = {"__name__": "app"}, {}
        exec(manual.block(self.page, "python").replace(", shadow=True", ""), self._app)
        self.runner = Runner(
            app=self._app["app"],
            session_service=SqliteSessionService("sessions.db"),
            auto_create_session=True,
        )
        yield self
        await self.runner.close()

    def id_of(self, name):
        return f"shop/u/{name}"

    async def say(self, name, text):
        from google.genai import types

        part, reply = {"text": text} if isinstance(text, str) else text, None
        message = types.Content(role="user", parts=[part])
        async for event in self.runner.run_async(user_id="u", session_id=name, new_message=message):
            for call in event.get_function_calls():
                self._asked[name] = call
            reply = (event.content and event.content.parts[0].text) or reply
        return reply

    async def approve(self, name):
        call = self._asked.pop(name)
        return await self.say(
            name, {"function_response": {"id": call.id, "name": call.name, "response": {"confirmed": True}}}
        )

    async def tools(self):
        from migrator.hooks.adk import tool_definitions

        return await tool_definitions(self._app["agent"])


class LangGraph:
    page = "integrations/langgraph.md"

    @asynccontextmanager
    async def running(self, project):
        self.port = free_port()
        self.target = f'source = "langgraph"\nurl = "http://127.0.0.1:{self.port}"'
        code = manual.block(self.page, "python").replace(", shadow=True", "")
        # The server brings its own checkpointer.
        code = "\n".join(line for line in code.splitlines() if "checkpointer" not in line)
        with langgraph_server(project, code, self.port):
            async with httpx.AsyncClient(
                base_url=f"http://127.0.0.1:{self.port}", timeout=120
            ) as self._client:
                yield self

    def id_of(self, name):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))

    async def _run(self, name, **given):
        body = {"assistant_id": "desk", "if_not_exists": "create", **given}
        state = (
            (await self._client.post(f"/threads/{self.id_of(name)}/runs/wait", json=body))
            .raise_for_status()
            .json()
        )
        return state["messages"][-1]["content"] or None

    async def say(self, name, text):
        return await self._run(name, input={"messages": [{"role": "user", "content": text}]})

    async def approve(self, name):
        return await self._run(name, command={"resume": {"decisions": [{"type": "approve"}]}})

    async def tools(self):
        from migrator.hooks.langgraph import tool_definitions

        app = manual.executed(self.page)
        app["pins"].close()
        app["checkpointer"].conn.close()
        return tool_definitions([app["find_bike"], app["book_bike"]])
