"""Tests the gateway through a crash of PostgreSQL, with and without a pooler in between."""

import json
import signal
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest

from tests.support import desk
from tests.support.gateway import (
    ChatApp,
    GatewayProcess,
    ScriptedUpstream,
    ThreadedGateway,
    booking,
    counts,
    session,
    transcript,
    turns,
)
from tests.support.project import eventually

pytestmark = [pytest.mark.integration, pytest.mark.postgres]


@pytest.fixture
def upstream(project):
    """Starts the upstream, once a run has moved the sessions `s-000` and `s-001`."""
    project.load(desk.fleet(2))
    project.run()
    with closing(ScriptedUpstream()) as server:
        yield server


@contextmanager
def crashed(postgres):
    postgres.crash()
    try:
        yield
    finally:
        postgres.start()


def moved(server, number):
    return ChatApp(server, f"s-00{number}", desk.hire(number)["messages"][1:])


def test_a_turn_keeps_its_pin_through_a_crash_behind_a_pooler(project, postgres, pgbouncer, upstream):
    url = pgbouncer.through(project.url)
    with closing(
        ThreadedGateway(url, upstream.url, spool=project.folder / "spool", store_timeout=2)
    ) as gateway:
        app = moved(gateway, 0)
        upstream.will(booking("c2"))
        app.say("Book it.")
        with crashed(postgres):
            app.give_result()
            app.say("Thanks.")
            assert httpx.get(f"{gateway.url}/health?ready", timeout=90).status_code == 200
        eventually(lambda: turns(project, "s-000") == ["served"] * 2)
        eventually(lambda: transcript(project, "s-000") == app.said)
    assert set(upstream.prompts) == {desk.V2}


def test_a_replica_that_starts_in_an_outage_records_its_turns_as_unhooked(project, postgres, upstream):
    with ExitStack() as replicas:
        with crashed(postgres):
            started = ThreadedGateway(
                project.url, upstream.url, spool=project.folder / "spool", store_timeout=2
            )
            gateway = replicas.enter_context(closing(started))
            assert httpx.get(f"{gateway.url}/health", timeout=90).status_code == 200
            assert httpx.get(f"{gateway.url}/health?ready", timeout=90).status_code == 503
            ended = moved(gateway, 0)
            ended.say("Hello.")
            ended.ask(keep=False, prompt="Give this a title.", tools=None)
            under_way = moved(gateway, 1)
            upstream.will(booking("c2"))
            under_way.say("Book it.")
        eventually(lambda: turns(project, "s-001") == ["open"])
        eventually(lambda: httpx.get(f"{gateway.url}/health?ready").status_code == 200)
        under_way.give_result()
        under_way.say("Thanks.")

        assert upstream.prompts[-3:] == [desk.V1, desk.V1, desk.V2]
        eventually(lambda: project.sql("SELECT * FROM gateway_sessions WHERE due_at IS NOT NULL") == [])
    for app in (ended, under_way):
        assert transcript(project, app.session_id) == app.said
        assert session(project, app.session_id)["unhooked_turns"] == 1
    assert counts(project)["before_store"] == 3
    assert "passed unchanged, whatever their session's pin" in project.cli("doctor", "--json").out


def test_a_turn_with_no_tools_on_such_a_replica_is_taken_from_the_next_history(
    project, postgres, upstream, caplog
):
    with ExitStack() as replicas:
        with crashed(postgres):
            started = ThreadedGateway(
                project.url, upstream.url, spool=project.folder / "spool", store_timeout=2
            )
            gateway = replicas.enter_context(closing(started))
            app = moved(gateway, 0)
            app.say("Hello.", tools=None)
        assert "requests pass unchanged, whatever their session's pin" in caplog.text
        eventually(lambda: httpx.get(f"{gateway.url}/health?ready").status_code == 200)
        eventually(lambda: counts(project) == {"before_store": 1})
        app.say("Thanks.", tools=None)
        eventually(lambda: transcript(project, "s-000") == app.said)
    assert upstream.prompts == [desk.V1, desk.V2]
    assert session(project, "s-000")["unhooked_turns"] == 1


def test_the_log_of_an_outage_is_only_json(project, postgres, upstream):
    gateway = GatewayProcess(project, upstream.url)
    with crashed(postgres):
        assert httpx.get(f"{gateway.url}/health", timeout=90).json() == {"store": "unreachable"}
    gateway.process.send_signal(signal.SIGTERM)
    _, log = gateway.process.communicate(timeout=90)
    assert {json.loads(line)["logger"] for line in log.splitlines()} <= {"migrator.hook"}
