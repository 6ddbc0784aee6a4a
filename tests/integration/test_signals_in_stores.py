"""Attributes and signals with an app's PostgreSQL role, in a copy of the store, and beside released hooks."""

import subprocess
from contextlib import suppress

import psycopg
import pytest

import migrator
from tests.support import desk
from tests.support.apps import CHECKOUT, FIRST_RELEASE
from tests.support.project import eventually

STORED = [("escalated", 1), ("rating", 2)]


def send(pins):
    """A turn that fails, and a rating of it."""
    with suppress(KeyError), pins.turn("s", attributes={"vip": True}) as turn:
        turn.record([desk.user("Hello.")])
        turn.signal("escalated", True)
        raise KeyError
    pins.signal("s", "rating", 2)


@pytest.fixture
def app_url(project):
    project.ok("adopt", "--instructions", "v1.md")
    project.ok("store", "grant", "app")
    return project.url.replace("postgres@", "app@")


@pytest.mark.postgres
def test_an_apps_role_writes_them_and_can_neither_read_nor_change_a_signal(project, app_url):
    project.say("s", attributes={"vip": False})
    with migrator.connect_sync(app_url) as pins:
        send(pins)

    assert project.sql("SELECT name, value FROM attributes") == [("vip", "true")]
    assert project.sql("SELECT name, value FROM signals ORDER BY name") == STORED
    with psycopg.connect(app_url, autocommit=True) as as_app:
        for statement in (
            "SELECT value FROM signals",
            "UPDATE signals SET value = 0",
            "DELETE FROM signals",
            "DELETE FROM attributes",
            "UPDATE attributes SET session_id = 'other'",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                as_app.execute(statement)


@pytest.mark.postgres
def test_a_role_without_their_grants_stores_the_rest_of_the_turn(project, app_url):
    project.sql("REVOKE ALL ON attributes, signals FROM app")
    with migrator.connect_sync(app_url) as pins:
        send(pins)

        assert project.sql("SELECT count(*) FROM chunks") == [(1,)]
    assert project.sql("SELECT name FROM attributes UNION SELECT name FROM signals") == []


def test_a_copy_of_the_store_has_them(project, postgres):
    project.ok("adopt", "--instructions", "v1.md")
    with project.hook() as pins:
        send(pins)
    url = postgres.new_database()

    project.ok("store", "copy", "--to", url)

    with psycopg.connect(url) as copy:
        for query in ("SELECT * FROM attributes", "SELECT * FROM signals ORDER BY name"):
            assert copy.execute(query).fetchall() == project.sql(query) != []


@pytest.mark.sqlite
@pytest.mark.parametrize("commit", [FIRST_RELEASE, "32eea70"])
def test_a_released_hook_delivers_the_turn_and_leaves_them_in_the_spool(
    project, app, tmp_path_factory, commit
):
    project.ok("adopt", "--instructions", "v1.md")
    spool = project.folder / "spool"
    with project.locked(), project.hook(timeout=0.3, spool=spool, fallback=desk.V1) as pins:
        send(pins)

    release = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", commit, "migrator"], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], cwd=release, input=archive, check=True)
    app(release=release).connect(project.url, spool=str(spool))
    eventually(lambda: not list(spool.glob("*.json")))
    assert project.sql("SELECT count(*) FROM chunks") == [(1,)]
    project.ok("store", "deliver", spool)

    assert project.sql("SELECT name, value FROM attributes") == [("vip", "true")]
    assert project.sql("SELECT name, value FROM signals ORDER BY name") == STORED
    assert project.sql("SELECT turn_id FROM failed_turns") == project.sql("SELECT id FROM turns")
