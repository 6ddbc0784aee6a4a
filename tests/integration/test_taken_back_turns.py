"""Tests sessions whose app has gone back to an earlier turn: by a branch, a fork or a rewind."""

import asyncio

import pytest

from tests.sources.graphs import chat, saver_at
from tests.sources.homes import AdkSqlite
from tests.sources.test_missing_turns import exchange, hooked_turns, left_behind
from tests.support.desk import agent
from tests.support.stored_snapshots import exact_copies

SAID = ["Hello.", "Monday.", "At noon."]


def user_texts(project, session_id):
    return [one["content"] for one in project.ok("show", session_id)["messages"] if one["role"] == "user"]


def on_session(project, name, act, **tables):
    from agents.extensions.memory import AdvancedSQLiteSession

    session = AdvancedSQLiteSession(
        session_id=name, db_path=project.folder / "sessions.db", create_tables=True, **tables
    )
    try:
        return asyncio.run(act(session))
    finally:
        session.close()


@pytest.fixture
def branched(project):
    async def edit_the_second_turn(session):
        for text in SAID:
            await session.add_items(exchange(text))
        await session.create_branch_from_turn(2, "edited")
        await session.add_items(exchange("Tuesday."))

    on_session(project, "s", edit_the_second_turn)
    project.configure(target='source = "openai-agents"\nurl = "sqlite:///sessions.db"')
    project.ok("adopt", "--instructions", "v1.md")


@pytest.mark.usefixtures("branched")
def test_a_branched_session_is_the_branch_that_was_written_last(project):
    assert user_texts(project, "s") == ["Hello.", "Tuesday."]

    on_session(project, "s", lambda session: session.add_items(exchange("Back on main.")))
    assert user_texts(project, "s") == [*SAID, "Back on main."]


@pytest.mark.usefixtures("branched")
def test_a_snapshot_keeps_every_branch_and_the_sdk_can_open_a_restored_copy(project):
    project.run()

    [exact] = exact_copies(project)
    assert "Monday." in exact
    assert "2 branches" in project.cli("snapshot", "show", "s").out
    restored = on_session(project, project.ok("restore", "s")["id"], lambda session: session.get_items())
    assert restored == exchange("Hello.") + exchange("Tuesday.")


@pytest.mark.usefixtures("branched")
def test_plain_sessions_in_the_same_file_are_not_read_by_its_branches(project):
    from agents import SQLiteSession

    def add_plainly(name, **tables):
        session = SQLiteSession(name, project.folder / "sessions.db", **tables)
        asyncio.run(session.add_items(exchange("Plain.") * 4))
        session.close()

    add_plainly("plain")
    assert user_texts(project, "plain") == ["Plain."] * 4
    add_plainly("s")
    assert "branches" in {row["id"]: row["problem"] for row in project.ok("sessions")}["s"]

    add_plainly("s", sessions_table="chats", messages_table="lines")
    tables = 'sessions_table = "chats"\nmessages_table = "lines"'
    project.configure(target=f'source = "openai-agents"\nurl = "sqlite:///sessions.db"\n{tables}')
    assert user_texts(project, "s") == ["Plain."] * 4


def branch(project):
    async def go_back(session):
        for text in SAID:
            await session.add_items(exchange(text))
        await session.create_branch_from_turn(2)

    on_session(project, "s", go_back)
    return "openai-agents", "s"


def fork(project):
    from langgraph.graph import MessagesState, StateGraph

    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [agent("Noted.")]})
    with saver_at(f"sqlite:///{project.folder / 'sessions.db'}") as saver:
        graph = builder.add_edge("__start__", "model").compile(saver)
        chat(graph, "s", *SAID)
        states = list(graph.get_state_history({"configurable": {"thread_id": "s"}}))
        graph.invoke(None, states[-2].config)  # answers the first turn again
    return "langgraph", "s"


def rewind(project):
    from google.adk.agents import LlmAgent
    from google.adk.events import Event
    from google.adk.runners import Runner
    from google.genai import types

    async def go_back():
        async with AdkSqlite(project).opened() as home:
            session = await home.service.create_session(app_name="shop", user_id="u", session_id="s")
            for text in SAID:
                for author, content in (
                    ("user", types.UserContent(text)),
                    ("desk", types.ModelContent("Noted.")),
                ):
                    await home.service.append_event(
                        session, Event(author=author, invocation_id=text, content=content)
                    )
            runner = Runner(app_name="shop", agent=LlmAgent(name="desk"), session_service=home.service)
            await runner.rewind_async(user_id="u", session_id="s", rewind_before_invocation_id=SAID[1])

    asyncio.run(go_back())
    return "adk", "shop/u/s"


@pytest.mark.parametrize("go_back", [branch, fork, rewind])
def test_turns_that_the_app_took_back_are_not_missing(project, go_back):
    project.ok("adopt", "--instructions", "v1.md")
    source, session_id = go_back(project)
    project.configure(target=f'source = "{source}"\nurl = "sqlite:///sessions.db"')
    hooked_turns(project, session_id, *SAID)

    assert user_texts(project, session_id) == SAID[:1]
    assert left_behind(project) == {}
