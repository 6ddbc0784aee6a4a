"""What only a PostgreSQL store has. The rest of the suite runs on it with `--store postgres`."""

import psycopg
import pytest

import migrator
from migrator.store.tables.groups import CONTENT_TABLES, TABLES
from tests.support import desk
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

HELLO = [desk.user("Hello."), desk.agent("Noted.")]


def talk(pins, session_id, **options):
    with pins.turn(session_id, **options) as turn:
        turn.record(HELLO)
        return turn.instructions.prompt


@pytest.mark.postgres
def test_the_apps_role_serves_turns_and_can_do_nothing_else(project):
    project.load(desk.fleet(2))
    url = project.url.replace("postgres@", "app@")
    with pytest.raises(migrator.StoreError, match="permission denied"), migrator.connect_sync(url):
        pass

    project.ok("store", "grant", "app")
    project.run()
    with migrator.connect_sync(url) as pins:
        assert [talk(pins, name, context={"a": 1}) for name in ("s-000", "new")] == [desk.V2] * 2
    assert project.ok("show", "new")["messages"] == HELLO

    forbidden = [f"SELECT * FROM {table}" for table in (*CONTENT_TABLES, "snapshots", "events")]
    forbidden += [
        "UPDATE pins SET digest = ''",
        "UPDATE defaults SET epoch = 9",
        "UPDATE runs SET status = 'paused'",
        "DELETE FROM turns",
    ]
    with psycopg.connect(url, autocommit=True) as app:
        for statement in forbidden:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                app.execute(statement)
    project.write("app.toml", f'store = "{url}"')
    assert project.cli("rollback", "last", "--config", "app.toml").code == 5


def test_a_sqlite_store_is_carried_over_whole_and_its_run_goes_on(project, postgres, monkeypatch):
    project.load(desk.fleet(4))
    project.say("s-000", context={"plan": "gold"})
    project.run([{"migrate": 2}, "approve", {"migrate": "100%"}], code=4)
    url = postgres.new_database()
    assert project.cli("store", "copy", "--to", url).code == 6
    project.ok("pause", "last")
    tables = {name for (name,) in project.sql("SELECT name FROM sqlite_master WHERE type = 'table'")}
    assert tables - set(TABLES) == {"migrator_schema", "migrator_upgrades", "leases", "paces"}
    before = {table: sorted(project.sql(f"SELECT * FROM {table}"), key=str) for table in TABLES}

    project.ok("store", "copy", "--to", url)

    assert "not empty" in project.cli("store", "copy", "--to", url).err
    project.url, project.on_postgres = url, True
    project.configure()
    for table in set(TABLES) - {"events", "audit_head"}:
        assert sorted(project.sql(f"SELECT * FROM {table}"), key=str) == before[table]
    assert project.ok("verify", "--digest", before["audit_head"][0][1])["intact"]
    project.ok("approve", "last")
    assert project.resume()["counts"] == {"verified": 4}
    assert project.ok("rollback", "last")["counts"] == {"reverted": 4}
    assert_promises_kept(project)


@pytest.mark.postgres
def test_turns_and_a_background_driver_outlast_a_crash_of_the_server(project, postgres):
    project.load(desk.fleet(2))
    project.ok("run", project.runbook(["approve", {"migrate": "100%"}]), "--yes", "--detach")
    eventually(lambda: project.status()["status"] == "waiting")
    with project.hook() as pins:
        talk(pins, "s-000")
        postgres.crash()
        try:
            assert talk(pins, "s-000") == desk.V1
            done = project.cli("rollback", "last")
            assert (done.code, "Traceback" in done.err) == (5, False)
        finally:
            postgres.start()
        eventually(lambda: project.sql("SELECT count(*) FROM turns") == [(2,)])

    project.ok("approve", "last")
    eventually(lambda: project.status()["status"] == "completed")
    assert project.ok("show", "s-000")["messages"][6:] == HELLO * 2


@pytest.mark.postgres
def test_a_locked_store_serves_the_committed_pin_and_not_a_remembered_one(project):
    project.load(desk.fleet(1))
    with project.hook(timeout=1) as pins, psycopg.connect(project.url) as other:
        talk(pins, "s-000")
        project.run()
        other.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"migrator")])
        assert talk(pins, "s-000") == desk.V2
        other.rollback()
        eventually(lambda: project.sql("SELECT count(*) FROM turns") == [(2,)])


@pytest.mark.postgres
def test_a_store_that_is_absent_foreign_or_newer_is_refused(project):
    assert "There is no store" in project.cli("status", "last").err
    project.sql("CREATE TABLE events (theirs TEXT)")
    assert "another program's" in project.cli("adopt", "--instructions", "v1.md").err
    project.empty_the_store()
    project.load(desk.fleet(1))
    project.sql("INSERT INTO migrator_schema VALUES (99)")
    assert "A newer migrator" in project.cli("sessions").err
