"""Tests the gateway when its store is away, and when its process is stopped or killed."""

import signal
import threading
from contextlib import contextmanager

import httpx
import pytest

from migrator.core.errors import StoreError
from tests.support import desk, streams
from tests.support.gateway import (
    KEY,
    ChatApp,
    GatewayProcess,
    Raw,
    booking,
    chat_body,
    counts,
    session,
    stream,
    transcript,
    turns,
)
from tests.support.project import eventually
from tests.support.services import listening
from tests.support.streams import Answer

HELLO = [desk.user("Hello.")]


@pytest.fixture(autouse=True)
def _settles_quickly(monkeypatch):
    for module in ("sessions", "transactions"):
        monkeypatch.setattr(f"migrator.gateway.{module}.SETTLING_SECONDS", 1.5)


@contextmanager
def gone(project, *gateways):
    away = project.store.parent.rename(project.folder / "away")
    yield
    away.rename(project.store.parent)
    for gateway in gateways:
        eventually(lambda url=gateway.url: httpx.get(f"{url}/health").json() == {"store": "ok"})


@pytest.mark.sqlite
def test_turns_get_the_last_pin_and_are_spooled_while_the_store_is_away(project, adopted, upstream, start):
    project.run()
    spool = project.folder / "spool"
    gateway = start(spool=spool)
    app = ChatApp(gateway, "s-000", desk.hire(0)["messages"][1:])
    upstream.will(booking("c2"), "Done.", "Noted.", booking("c3"))
    app.say("Book it.")
    with gone(project, gateway):
        app.give_result()
        app.say("Thanks.")
        app.say("And another.")
        assert httpx.get(f"{gateway.url}/health").json() == {"store": "unreachable"}
        assert len(list(spool.glob("*.json"))) == 2
        assert not any(KEY in path.read_text() for path in spool.iterdir())

    eventually(lambda: turns(project, "s-000") == ["served", "served", "open"])
    app.give_result(start())
    assert set(upstream.prompts) == {desk.V2}
    assert (transcript(project, "s-000"), turns(project, "s-000")) == (app.said, ["served"] * 3)
    eventually(lambda: counts(project) == {"served": 5})


@pytest.mark.sqlite
@pytest.mark.parametrize("keeps", [None, 5])
def test_two_replicas_take_turns_through_an_outage_and_each_turn_is_stored_once(
    project, adopted, upstream, start, keeps
):
    replicas = [start(spool=project.folder / name) for name in "ab"]
    app = ChatApp(replicas[0], keeps=keeps)

    def talk(numbers):
        for number in numbers:
            upstream.will(booking(f"c{number}"))
            app.say(f"Book {number}.", replicas[number % 2])
            app.give_result(replicas[number // 2 % 2])

    talk([0, 1])
    with gone(project):
        talk([2, 3, 4, 5])
    talk([6, 7])
    eventually(lambda: not list(project.folder.glob("[ab]/*")))
    talk([8])
    eventually(lambda: '"found"' not in str(project.sql("SELECT state FROM gateway_sessions")))
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 9)


@pytest.mark.sqlite
def test_a_session_first_seen_in_an_outage_gets_its_earlier_turns(project, gateway):
    new = ChatApp(gateway, history=desk.hire(5)["messages"][1:])
    known = ChatApp(gateway, "s-000", desk.hire(0)["messages"][1:])
    with gone(project, gateway):
        new.say("Hello.")
        known.say("Hello.")
    eventually(lambda: transcript(project) == new.said)
    eventually(lambda: project.sql("SELECT * FROM gateway_sessions WHERE due_at IS NOT NULL") == [])
    assert transcript(project, "s-000") == known.said


def test_a_locked_store_is_still_read_and_only_the_first_turn_waits(project, adopted, upstream, start):
    gateway = start(store_timeout=2)
    project.run()
    app = ChatApp(gateway, "s-000", desk.hire(0)["messages"][1:])
    with project.locked():
        app.say("One.")
        assert not gateway.runner.connection.takes_writes
        app.say("Two.")
    assert upstream.prompts == [desk.V2] * 2
    eventually(lambda: transcript(project, "s-000") == app.said)


@pytest.mark.sqlite
def test_a_replica_that_stops_in_an_outage_spools_its_open_turns(project, adopted, upstream, start):
    gateway = start(spool=project.folder / "spool")
    upstream.will(booking())
    with gone(project):
        ChatApp(gateway).say("Book it.")
        gateway.close()
    project.ok("store", "deliver", "spool")
    assert transcript(project) == ["Book it.", "book_bike"]


def held(upstream, text):
    """Makes the next reply stop before its last event, until the Event that is returned is set."""
    *most, last = streams.events("chat", Answer(text))
    go = threading.Event()
    upstream.will(Raw([*most, go, last]))
    return go


def test_sigterm_lets_a_stream_finish(project, adopted, upstream):
    gateway = GatewayProcess(project, upstream.url)
    go = held(upstream, "All of it.")
    with stream(gateway, chat_body(HELLO)) as response:
        gateway.process.send_signal(signal.SIGTERM)
        eventually(lambda: not listening(httpx.URL(gateway.url).port))
        go.set()
        assert response.read().endswith(b"[DONE]\n\n")
    assert gateway.process.communicate(timeout=90) == ("", "")
    assert (gateway.process.returncode, transcript(project)) == (0, ["Hello.", "All of it."])
    assert counts(project) == {"served": 1}


def test_the_reply_of_a_replica_that_was_killed_is_recovered_from_the_next_history(
    project, upstream, gateway
):
    killed = GatewayProcess(project, upstream.url)
    go = held(upstream, "All of it.")
    with stream(killed, chat_body(HELLO)):
        eventually(lambda: turns(project) == ["open"])
        killed.process.kill()
        killed.process.wait()
    go.set()
    app = ChatApp(gateway, history=[*HELLO, desk.agent("All of it.")])
    app.say("Thanks.")
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 2)
    assert session(project)["unhooked_turns"] == 0


def test_metrics_count_turns_by_version(gateway):
    ChatApp(gateway).say("Hello.")
    lines = httpx.get(f"{gateway.url}/metrics").text.splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("migrator_turns_total")] == ["1.0"]


@pytest.mark.sqlite
def test_a_store_without_the_gateways_tables_is_refused(project, adopted, start):
    project.sql("ALTER TABLE gateway_sessions RENAME TO hidden")
    with pytest.raises(StoreError, match="no tables for the gateway"):
        start()
    project.sql("ALTER TABLE hidden RENAME TO gateway_sessions")


def test_the_command_refuses_a_bad_upstream(project, adopted):
    done = project.cli("gateway", "--upstream", "api.example.com", "--port", 0)
    assert (done.code, "is not a URL" in done.err) == (2, True)
