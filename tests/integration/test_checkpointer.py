"""Tests reading LangGraph's own savers, on SQLite and PostgreSQL, after real graphs have written to them."""

import time
from typing import Annotated, TypedDict

import pytest

from tests.sources.graphs import chat, saver_at
from tests.support.desk import user
from tests.support.stored_snapshots import exact_copies


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, project):
    url = f"sqlite:///{project.folder / 'threads.db'}"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
    project.configure(target=f'source = "langgraph"\nurl = "{url}"')
    return url


@pytest.fixture
def saver(url):
    with saver_at(url) as opened:
        yield opened


def one_step(node, state=None):
    from langgraph.graph import MessagesState, StateGraph

    return StateGraph(state or MessagesState).add_node("step", node).add_edge("__start__", "step")


def noted(state):
    return {"messages": [{"role": "assistant", "content": "Noted.", "name": "desk"}]}


def listed(project):
    return {row["id"]: row for row in project.ok("sessions")}


def texts(project, thread):
    return [message["content"] for message in project.ok("show", thread)["messages"]]


async def test_a_thread_is_its_latest_checkpoint_and_says_who_answered_and_when(project, url, saver):
    from migrator.sources.checkpointer import CheckpointerSource
    from migrator.sources.database import open_database

    graph = one_step(noted).compile(saver)
    began = time.time()
    chat(graph, "t", "One.", "Two.")

    source = CheckpointerSource(open_database(url, project.folder), "messages")
    [[info]] = [page async for page in source.pages()]
    transcript = await source.read("t")
    await source.close()

    assert began - 1 < info.active_at < time.time() + 1
    said = [(message.text, message.agent) for message in transcript.history.messages]
    assert said == [("One.", ""), ("Noted.", "desk"), ("Two.", ""), ("Noted.", "desk")]


def test_a_thread_waits_at_an_interrupt_in_a_subgraph_until_it_is_resumed(project, saver):
    from langgraph.types import Command, interrupt

    def ask(state):
        interrupt("May I?")
        return noted(state)

    graph = one_step(one_step(ask).compile()).compile(saver)
    chat(graph, "t", "Book it.")
    assert listed(project)["t"]["activity"] == "waiting"

    graph.invoke(Command(resume=True), {"configurable": {"thread_id": "t"}})
    assert listed(project)["t"]["activity"] == "idle"
    assert texts(project, "t") == ["Book it.", "Noted."]


def test_a_forked_thread_is_read_as_the_fork(project, saver):
    graph = one_step(noted).compile(saver)
    chat(graph, "t", "One.")
    after_one = graph.get_state({"configurable": {"thread_id": "t"}}).config
    chat(graph, "t", "Monday.")
    graph.invoke({"messages": [user("Tuesday.")]}, after_one)

    assert texts(project, "t") == ["One.", "Noted.", "Tuesday.", "Noted."]


def test_the_exact_copy_keeps_the_rest_of_the_state(project, saver):
    from datetime import date

    from langgraph.graph import MessagesState

    class State(MessagesState):
        basket: dict

    basket = {7: date(2030, 1, 2), "scan": b"\xff\x00"}
    chat(one_step(lambda state: noted(state) | {"basket": basket}, State).compile(saver), "t", "One.")
    project.ok("adopt", "--instructions", "v1.md")
    project.run()

    [exact] = exact_copies(project)
    assert '"basket":{"7":[2030,1,2],"scan":"/wA="}' in exact


class Reversing:
    def encrypt(self, plaintext):
        return "reversed", plaintext[::-1]

    def decrypt(self, name, ciphertext):
        return ciphertext[::-1]


class OnlyPickles:
    pass


def test_messages_that_cannot_be_read_are_never_taken_for_an_empty_history(project, url):
    from langchain_core.messages import AIMessage
    from langgraph.channels.delta import DeltaChannel
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    def deltas(**options):
        channel = DeltaChannel(lambda old, writes: [*old, *(one for new in writes for one in new)], **options)
        return TypedDict("State", {"messages": Annotated[list, channel]})

    def unusual(state):
        return {"messages": [AIMessage("Noted.", additional_kwargs={"kept": OnlyPickles()})]}

    with saver_at(url) as saver:
        chat(one_step(noted).compile(saver), "plain", "One.")
        chat(one_step(noted, deltas()).compile(saver), "delta", "One.")
        chat(one_step(noted, deltas(snapshot_frequency=1)).compile(saver), "delta-snapshot", "One.")
        elsewhere = one_step(lambda state: {}, TypedDict("State", {"chat": list})).compile(saver)
        elsewhere.invoke({"chat": [user("One.")]}, {"configurable": {"thread_id": "elsewhere"}})
        saver.serde = EncryptedSerializer(Reversing())
        chat(one_step(noted).compile(saver), "encrypted", "One.")
        saver.serde = JsonPlusSerializer(pickle_fallback=True)
        chat(one_step(unusual).compile(saver), "pickled", "One.")

    problems = {thread: row["problem"] for thread, row in listed(project).items()}
    assert problems.pop("plain") is None
    assert "DeltaChannel" in problems["delta"]
    assert "DeltaChannel" in problems["delta-snapshot"]
    assert "messages_key" in problems["elsewhere"]
    assert "encrypted" in problems["encrypted"]
    assert "pickled" in problems["pickled"]
    project.ok("adopt", "--instructions", "v1.md")
    assert project.run(code=4)["counts"] == {"verified": 1, "skipped": 5}


def test_a_pointer_to_a_transcript_is_not_an_empty_history(project, saver):
    from langgraph.checkpoint.base import empty_checkpoint
    from langgraph.checkpoint.serde.types import _TranscriptRef

    versions = {"messages": saver.get_next_version(None, None)}
    checkpoint = empty_checkpoint()
    checkpoint.update(channel_values={"messages": _TranscriptRef("elsewhere", 4)}, channel_versions=versions)
    saver.put({"configurable": {"thread_id": "t", "checkpoint_ns": ""}}, checkpoint, {}, versions)

    assert "TranscriptChannel" in listed(project)["t"]["problem"]


def test_a_database_of_something_else_is_refused(project, url):
    (project.folder / "threads.db").touch()
    done = project.cli("sessions")
    assert done.code == 2
    assert "no table `checkpoints`" in " ".join(done.err.split())
