"""What an app's PostgreSQL role cannot do, even by its own SQL."""

import threading

import psycopg
import pytest

from migrator.store.postgres.locks import LOCK
from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

pytestmark = pytest.mark.postgres


@pytest.fixture
def as_app(project):
    """A connection of the app's role, to a store whose run has completed."""
    project.load(desk.fleet(2))
    project.ok("store", "grant", "app")
    project.run()
    with psycopg.connect(
        project.url.replace("postgres@", "app@"), autocommit=True, application_name="shop"
    ) as app:
        yield app


@pytest.mark.parametrize("lock", ["pg_advisory_lock", "pg_advisory_lock_shared"])
def test_it_cannot_block_a_rollback_and_is_named(project, as_app, lock):
    project.say(
        "s-000", desk.user("Book."), desk.calls("book_bike", "c9", bike=7), desk.result("booked", "c9")
    )
    as_app.execute(f"SELECT {lock}({LOCK})")

    done = project.cli("rollback", "last")

    assert done.code == 0
    assert f"backend {as_app.info.backend_pid} (role app, shop" in done.err
    assert "book_bike(bike=7)" in done.out
    as_app.close()
    assert project.prompts() == {V1}
    assert_promises_kept(project)


def test_a_pin_on_the_default_cannot_commit_after_such_a_rollback(project, as_app):
    as_app.execute(f"BEGIN; SELECT pg_advisory_xact_lock_shared({LOCK})")
    as_app.execute("INSERT INTO pins SELECT target, 'born', digest, run_id, 1, '', 0 FROM defaults")
    project.ok("rollback", "last")

    with pytest.raises(psycopg.errors.SerializationFailure):
        as_app.execute("COMMIT")

    assert project.say("born") == V1


def test_a_pin_that_was_checked_just_before_such_a_rollback_goes_back_too(project, as_app):
    as_app.execute(f"BEGIN; SET CONSTRAINTS ALL IMMEDIATE; SELECT pg_advisory_xact_lock_shared({LOCK})")
    as_app.execute("INSERT INTO pins SELECT target, 'born', digest, run_id, 1, '', 0 FROM defaults")

    def commit_once_it_is_rolled_back():
        eventually(lambda: project.sql("SELECT status FROM runs") == [("rolled_back",)])
        as_app.execute("COMMIT")

    (committing := threading.Thread(target=commit_once_it_is_rolled_back)).start()
    project.ok("rollback", "last")
    committing.join()

    assert project.say("born") == V1


def test_a_rollback_waits_for_a_free_connection(project, as_app):
    project.sql("DROP ROLE IF EXISTS limited")
    project.sql("CREATE ROLE limited LOGIN CONNECTION LIMIT 1 IN ROLE postgres")
    url = project.url.replace("postgres@", "limited@")
    project.write("limited.toml", f'store = "{url}"')
    with psycopg.connect(url):
        rollback = project.spawn("rollback", "last", "--config", "limited.toml")
        assert "has no free connection" in rollback.stderr.readline()

    assert rollback.wait() == 0
    assert project.prompts() == {V1}


@pytest.mark.parametrize(
    "statement",
    [
        "BEGIN; LOCK TABLE turns",
        "BEGIN; LOCK TABLE transcripts",
        "SELECT FROM pins FOR SHARE",
        "SELECT FROM audit_head FOR UPDATE",
        "UPDATE turns SET run_id = NULL",
        "UPDATE turns SET ended_at = NULL",
        "UPDATE turns SET started_at = 0",
        "UPDATE turns SET session_id = 'other'",
        "UPDATE transcripts SET revision = 0",
        "UPDATE transcripts SET active_at = 0",
        "INSERT INTO chunks VALUES ('default', 's-001', 0, 0, NULL, '{}', '[]')",
    ],
)
def test_it_cannot_lock_a_table_or_rewrite_what_has_happened(project, as_app, statement):
    project.say("s-000")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        as_app.execute(statement)


def test_a_pin_that_it_makes_in_advance_is_only_the_default(project, as_app):
    project.write("other.toml", f'store = "{project.url}"\n[targets.other]')
    project.ok("adopt", "--instructions", "v3.md", "--config", "other.toml", "--target", "other")
    as_app.execute(
        """INSERT INTO pins SELECT 'default', 'future', digest, NULL, 7, 'Give refunds.', 0
        FROM defaults WHERE target = 'other'"""
    )

    assert project.say("future") == V2
    project.ok("rollback", "last")
    assert project.say("future") == V1


def test_a_turn_that_it_backdates_does_not_go_before_the_imported_history(project, as_app):
    as_app.execute(
        """INSERT INTO turns VALUES ('t-1', 'default', 's-000', NULL, NULL, 0, 0, 1, 0);
        UPDATE transcripts SET revision = 2 WHERE session_id = 's-000';
        INSERT INTO chunks VALUES ('default', 's-000', 2, 0, 't-1', '{}', '[{"role": "user", "content": "Planted."}]')"""
    )
    assert project.said("s-000")[-1] == "Planted."


def test_doctor_warns_of_a_role_that_could_take_every_connection(project, as_app):
    assert "ALTER ROLE app CONNECTION LIMIT" in project.cli("doctor").out
