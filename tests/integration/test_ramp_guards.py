"""A ramp on PostgreSQL, for an app's role: what its hook can do, and what its own SQL cannot."""

import psycopg
import pytest

import migrator
from migrator.store.postgres.locks import LOCK
from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.promises import assert_promises_kept
from tests.support.tenants import ids_beyond, ids_within, ramp_up, say

pytestmark = pytest.mark.postgres

[CHOSEN] = ids_within(50, 1)
[CONTROL] = ids_beyond(50, 1)
PIN_LIKE_THE_CHOSEN = """INSERT INTO pins SELECT target, 'other', digest, run_id, 1, '', 0 FROM pins
    WHERE run_id IS NOT NULL"""


@pytest.fixture
def as_app(project):
    """A connection of the app's role, whose hook has begun a session on each side of a ramp."""
    project.load(desk.fleet(2))
    project.ok("store", "grant", "app")
    ramp_up(project, "50%")
    url = project.url.replace("postgres@", "app@")
    with migrator.connect_sync(url, timeout=60) as pins:
        assert [say(pins, CHOSEN), say(pins, CONTROL)] == [V2, V1]
    with psycopg.connect(url, autocommit=True) as app:
        yield app


def test_the_hook_stores_pins_and_draws_and_the_role_can_change_neither_ramp_nor_draw(project, as_app):
    assert project.pinned()[CHOSEN] == V2
    assert dict(project.sql("SELECT session_id, chosen FROM ramp_draws")) == {CHOSEN: 1, CONTROL: 0}
    for statement in ("UPDATE ramps SET percent = '100'", "UPDATE ramp_draws SET chosen = 1"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            as_app.execute(statement)
    assert_promises_kept(project)


def test_a_pin_that_names_the_run_and_other_instructions_gets_the_default(project, as_app):
    as_app.execute("INSERT INTO pins SELECT target, 'other', digest, 'r-0001', 1, '', 0 FROM defaults")
    assert project.sql("SELECT run_id FROM pins WHERE session_id = 'other'") == [(None,)]


def test_a_pin_on_the_ramp_cannot_commit_after_a_rollback_that_did_not_wait_for_it(project, as_app):
    as_app.execute(f"BEGIN; SELECT pg_advisory_xact_lock_shared({LOCK})")
    as_app.execute(PIN_LIKE_THE_CHOSEN)
    project.ok("rollback", "last")
    with pytest.raises(psycopg.errors.SerializationFailure):
        as_app.execute("COMMIT")
    assert project.prompts() == {V1}


def test_a_hook_that_read_the_ramp_before_an_incomplete_rollback_has_to_choose_again(project, as_app):
    project.sql("UPDATE runs SET status = 'rollback_incomplete'")
    with pytest.raises(psycopg.errors.SerializationFailure):
        as_app.execute(PIN_LIKE_THE_CHOSEN)
