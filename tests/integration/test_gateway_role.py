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
