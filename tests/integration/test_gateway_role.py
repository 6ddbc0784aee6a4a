"""Tests that the gateway needs only the app's role on PostgreSQL."""

from contextlib import closing

import psycopg
import pytest

from tests.support import desk
from tests.support.gateway import (
    ChatApp,
    ScriptedUpstream,
    ThreadedGateway,
    booking,
    counts,
    error,
    session,
    transcript,
)
from tests.support.project import eventually

pytestmark = [pytest.mark.integration, pytest.mark.postgres]


def test_the_apps_role_is_enough_and_cannot_lock_the_gateways_tables(project):
    project.load(desk.fleet(2))
    project.ok("store", "grant", "app")
    url = project.url.replace("postgres@", "app@")
    with (
        closing(ScriptedUpstream()) as upstream,
        closing(ThreadedGateway(url, upstream.url, lease=1)) as gateway,
    ):
        app = ChatApp(gateway, history=desk.hire(5)["messages"][1:])
        app.say("Hello.", headers={"x-session-attributes": "tenant=acme"})
        project.run()
        upstream.will(error(401), booking("c2"))
        app.say("Book it.")
        app.ask()
        eventually(lambda: session(project)["activity"] == "waiting")
        app.give_result()
        app.say("Round.", upstream)
        app.say("Thanks.")
        assert (upstream.prompts[0], upstream.prompts[-1]) == (desk.V1, desk.V2)
        assert (transcript(project), session(project)["unhooked_turns"]) == (app.said, 1)
        eventually(lambda: counts(project) == {"served": 4, "key_refused": 1})

    with psycopg.connect(url) as connection:
        for table in ("gateway_sessions", "gateway_counts", "run_instructions"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege), connection.transaction():
                connection.execute(f"LOCK TABLE {table}")
    project.ok("erase", "s", "--yes")


ASKED = [desk.user("Hello."), desk.agent("Noted."), desk.user("Is the shop open?")]


@pytest.fixture
def gateway(project):
    """Starts a replica with the app's role, on a store whose session `s` ends on a message that had no reply."""
    project.load([desk.conversation("s", *ASKED), desk.hire(1)])
    project.ok("store", "grant", "app")
    url = project.url.replace("postgres@", "app@")
    with closing(ScriptedUpstream()) as upstream, closing(ThreadedGateway(url, upstream.url)) as started:
        yield started


@pytest.mark.parametrize("keeps", [None, 1])
def test_an_imported_message_that_had_no_reply_is_stored_once(project, gateway, keeps):
    app = ChatApp(gateway, history=ASKED, keeps=keeps)
    app.ask()
    app.say("Thanks.")
    assert (transcript(project), session(project)["unhooked_turns"]) == (app.said, 0)


def test_unanswered_messages_of_two_imports_are_stored_once(project, gateway):
    history = [*ASKED, desk.user("Anyone there?")]
    project.load([desk.conversation("s", *history)])
    app = ChatApp(gateway, history=history)
    app.say("Hello?")
    assert transcript(project) == app.said


def test_another_message_than_the_unanswered_one_is_stored(project, gateway):
    ChatApp(gateway, history=ASKED[:2]).say("Is the shop shut?")
    assert transcript(project) == ["Hello.", "Noted.", "Is the shop open?", "Is the shop shut?", "Reply 1."]


def test_a_message_that_has_had_its_reply_since_is_stored_when_it_is_said_again(project, gateway):
    history = [*ASKED, desk.agent("Yes.")]
    project.load([desk.conversation("s", *history)])
    app = ChatApp(gateway, history=history)
    app.say("Is the shop open?")
    assert transcript(project) == app.said


def test_importing_again_helps_a_session_that_an_earlier_release_imported(project, gateway):
    project.sql("DELETE FROM transcript_ends")
    project.load([desk.conversation("s", *ASKED)])
    app = ChatApp(gateway, history=ASKED)
    app.ask()
    assert transcript(project) == app.said


def test_an_erasure_removes_the_hashes_of_a_transcripts_end(project, gateway):
    assert project.sql("SELECT session_id FROM transcript_ends") == [("s",)]
    project.ok("erase", "s", "--yes")
    assert project.sql("SELECT session_id FROM transcript_ends") == []
