"""Sets up the places where apps keep sessions. Each is written by its framework's own code, and read by a source."""

import json
import sqlite3
import sys
import uuid
from contextlib import asynccontextmanager, closing
from pathlib import Path

import httpx
import psycopg

from tests.formats import shapes
from tests.sources.graphs import saver_at
from tests.support import manual
from tests.support.services import free_port, server


class Home:
    restores = True

    def __init__(self, project, url=None):
        self.project = project
        self.url = url or f"sqlite:///{project.folder / 'sessions.db'}"
        self.async_url = self.url.replace("sqlite:", "sqlite+aiosqlite:").replace(
            "postgresql:", "postgresql+asyncpg:"
        )

    def id_of(self, name):
        return name

    def sql(self, statement, *values):
        if self.url.startswith("sqlite"):
            with closing(sqlite3.connect(self.project.folder / "sessions.db", timeout=30)) as db, db:
                db.execute(statement, values)
        else:
            with psycopg.connect(self.url) as db:
                db.execute(statement.replace("?", "%s"), values)

    @asynccontextmanager
    async def opened(self):
        yield self


class Builtin(Home):
    target = ""
    delete = spoil = None

    @asynccontextmanager
    async def opened(self):
        with self.project.hook(timeout=30) as self._pins:
            yield self

    async def add(self, name, messages):
        with self._pins.turn(name) as turn:
            turn.record(messages)


class MessageStore(Home):
    restores = False

    @asynccontextmanager
    async def opened(self):
        self.target = manual.target("integrations/sql.md").replace("sqlite:///sessions.db", self.url)
        key = "INTEGER" if self.url.startswith("sqlite") else "SERIAL"
        self.sql(f"CREATE TABLE message_store (id {key} PRIMARY KEY, session_id TEXT, message TEXT)")
        self.sql("CREATE INDEX by_session ON message_store (session_id)")
        yield self

    async def add(self, name, messages):
        rows = [
            value
            for one in shapes.written(shapes.langchain_stored, messages)
            for value in (name, json.dumps(one))
        ]
        self.sql(
            f"INSERT INTO message_store (session_id, message) VALUES {', '.join(['(?, ?)'] * len(messages))}",
            *rows,
        )

    async def delete(self, name):
        self.sql("DELETE FROM message_store WHERE session_id = ?", name)

    async def spoil(self, name):
        self.sql("UPDATE message_store SET message = '{\"secret' WHERE session_id = ?", name)


class Agents(Home):
    @asynccontextmanager
    async def opened(self):
        from sqlalchemy.ext.asyncio import create_async_engine

        self.target = f'source = "openai-agents"\nurl = "{self.async_url}"'
        self._engine, self._new = create_async_engine(self.async_url), True
        yield self
        await self._engine.dispose()

    def _session(self, name):
        from agents import SQLiteSession
        from agents.extensions.memory import SQLAlchemySession

        if self.url.startswith("sqlite"):
            return SQLiteSession(name, self.project.folder / "sessions.db")
        new, self._new = self._new, False
        return SQLAlchemySession(name, engine=self._engine, create_tables=new)

    async def add(self, name, messages):
        session = self._session(name)
        await session.add_items(shapes.written(shapes.responses, messages))
        if self.url.startswith("sqlite"):
            session.close()

    async def delete(self, name):
        await self._session(name).clear_session()

    async def spoil(self, name):
        self.sql("UPDATE agent_messages SET message_data = '{\"secret' WHERE session_id = ?", name)

    async def size(self, session_id):
        return len(await self._session(session_id).get_items())


class Adk(Home):
    def _service(self):
        from google.adk.sessions import DatabaseSessionService

        return DatabaseSessionService(self.async_url)

    @asynccontextmanager
    async def opened(self):
        self.target = f'source = "adk"\nurl = "{self.url}"'
        self.service = self._service()
        yield self
        await self.service.close()

    def id_of(self, name):
        return "shop/a%2Fuser/" + name.replace("%", "%25").replace("/", "%2F")

    async def add(self, name, messages):
        from google.adk.events import Event

        key = {"app_name": "shop", "user_id": "a/user", "session_id": name}
        session = await self.service.get_session(**key) or await self.service.create_session(**key)
        for message, content in zip(messages, shapes.written(shapes.gemini, messages), strict=True):
            if message["role"] == "tool":
                response = content["parts"][0]["functionResponse"]
                response["response"] = json.loads(response["response"])
            author = "user" if message["role"] == "user" else "desk"
            await self.service.append_event(session, Event(author=author, invocation_id="i", content=content))

    async def delete(self, name):
        await self.service.delete_session(app_name="shop", user_id="a/user", session_id=name)

    async def spoil(self, name):
        self.sql("UPDATE events SET event_data = '\"secret\"' WHERE session_id = ?", name)

    async def size(self, session_id):
        key = {"app_name": "shop", "user_id": "a/user", "session_id": session_id.rpartition("/")[2]}
        return len((await self.service.get_session(**key)).events)


class AdkSqlite(Adk):
    def _service(self):
        from google.adk.sessions.sqlite_session_service import SqliteSessionService

        return SqliteSessionService(str(self.project.folder / "sessions.db"))


class Checkpointer(Home):
    restores = False

    @asynccontextmanager
    async def opened(self):
        from langgraph.graph import MessagesState, StateGraph

        self.target = f'source = "langgraph"\nurl = "{self.url}"'
        builder = StateGraph(MessagesState).add_node("model", lambda state: {}).add_edge("__start__", "model")
        with saver_at(self.url) as self._saver:
            self._graph = builder.compile(self._saver)
            yield self

    async def add(self, name, messages):
        values = {"messages": [message | {"content": message["content"] or ""} for message in messages]}
        self._graph.update_state({"configurable": {"thread_id": name}}, values, as_node="model")

    async def delete(self, name):
        self._saver.delete_thread(name)

    async def spoil(self, name):
        table, column = (
            ("checkpoints", "checkpoint") if "sqlite" in self.url else ("checkpoint_blobs", "blob")
        )
        self.sql(f"UPDATE {table} SET {column} = ? WHERE thread_id = ?", b"\xc1secret", name)


_GRAPH = """
from langgraph.graph import StateGraph, MessagesState
class State(MessagesState):
    other: str
graph = StateGraph(State).add_node("model", lambda state: {}).add_edge("__start__", "model").compile()
"""


def langgraph_server(project, code, port, **environment):
    project.write("graph.py", code)
    project.write(
        "langgraph.json", json.dumps({"dependencies": ["."], "graphs": {"desk": "./graph.py:graph"}})
    )
    command = [
        Path(sys.executable).with_name("langgraph"),
        "dev",
        "--no-browser",
        "--no-reload",
        "--port",
        port,
    ]
    return server([*command, "--n-jobs-per-worker", 8], port, project.folder, **environment)


class LangGraph(Home):
    @asynccontextmanager
    async def opened(self):
        port = free_port()
        self.target = f'source = "langgraph"\nurl = "http://127.0.0.1:{port}"'
        with langgraph_server(self.project, _GRAPH, port):
            async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=120) as self._client:
                yield self

    def id_of(self, name):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))

    async def _post(self, path, body):
        (await self._client.post(path, json=body)).raise_for_status()

    async def add(self, name, messages):
        await self._post(
            "/threads",
            {"thread_id": self.id_of(name), "metadata": {"graph_id": "desk"}, "if_exists": "do_nothing"},
        )
        values = {"messages": [message | {"content": message["content"] or ""} for message in messages]}
        await self._post(f"/threads/{self.id_of(name)}/state", {"values": values, "as_node": "model"})

    async def delete(self, name):
        await self._client.delete(f"/threads/{self.id_of(name)}")

    async def spoil(self, name):
        odd = {"type": "human", "content": [{"secret": "a part with no type"}]}
        await self._post(
            f"/threads/{self.id_of(name)}/state", {"values": {"messages": [odd]}, "as_node": "model"}
        )

    async def size(self, session_id):
        state = (await self._client.get(f"/threads/{session_id}/state")).json()
        assert not state["next"]
        return len(state["values"]["messages"])
