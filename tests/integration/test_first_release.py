"""The first release, installed from this repository's history, beside today's code. Apps upgrade last."""

import json
import os
import subprocess
import sys

import psycopg
import pytest

from tests.support import desk
from tests.support.apps import install_release
from tests.support.desk import V1, V2, V3
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

ON_BOTH = pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return install_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def old(project, release):
    """Runs the released command line."""

    def run(*arguments, code=0):
        command = [sys.executable, "-m", "migrator", *map(str, arguments), "--json"]
        environment = {**os.environ, "PYTHONPATH": str(release)}
        done = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout)

    run("import", project.traces(desk.fleet(4)))
    return run


def app_url(project, old):
    """With the role and the grants that the first release gave."""
    if not project.on_postgres:
        return project.url
    old("store", "grant", "app")
    return project.url.replace("postgres@", "app@")


def spool_a_turn(project, app, session_id, text):
    """Ends a turn while the store is locked, in an app that is gone before it comes free."""
    app.begin(session_id)
    with project.locked():
        app.end(session_id, desk.user(text), desk.agent("Noted."))
        app.close()


@ON_BOTH
def test_its_hook_serves_and_records_through_an_upgrade_a_run_and_a_rollback(
    project, old, release, app, database
):
    hooked = app(release=release).connect(app_url(project, old), spool=str(project.folder / "spool"))
    assert hooked.say("s-000", "0") == V1
    hooked.begin("s-001")

    assert project.ok("sessions")
    assert project.sql("SELECT count(*) FROM store_id") == [(1,)], "that has upgraded the store"
    hooked.end("s-001", desk.user("Across the upgrade."), desk.agent("Noted."))
    assert project.run(handover="Mind the change.")["status"] == "completed"
    assert (hooked.say("s-000", "1"), hooked.say("born", "0")) == (f"{V2}\n\nMind the change.", V2)
    assert project.ok("rollback", "last")["status"] == "rolled_back"
    assert (hooked.say("s-000", "2"), hooked.say("born", "1")) == (V1, V1)

    assert (project.said("s-000")[2:], project.said("born")) == (list("012"), list("01"))
    assert project.said("s-001")[2:] == ["Across the upgrade."]
    assert not (project.folder / "spool").exists()
    assert app(release=release).connect(app_url(project, lambda *_: None)).say("later", "Hello.") == V1
    assert_promises_kept(project)


@ON_BOTH
def test_its_open_run_goes_on_and_its_bundle_replays(project, old, database):
    steps = [{"migrate": 2}, "approve", {"migrate": "100%"}, "switch_default"]
    old("run", project.runbook(steps), "--yes", "--foreground", code=4)
    old("export", "last", "--out", "bundle", "--unredacted")

    project.ok("approve", "last")

    assert project.resume()["counts"] == {"verified": 4}
    assert project.run(old="v2.md", new="v3.md")["status"] == "completed"
    assert project.prompts() == {V3}
    project.ok("rollback", "r-0001", "--cascade")
    assert project.prompts() == {V1}
    assert project.ok("verify", "bundle")["intact"]
    assert [report["verdict"] for report in project.ok("replay", "bundle")] == ["pass"] * 2
    assert_promises_kept(project)


@ON_BOTH
@pytest.mark.parametrize("writer", ["released", "today's"])
def test_each_hook_delivers_the_others_spool(project, old, release, app, database, writer):
    options = {"timeout": 0.5, "spool": str(project.folder / "spool")}
    url = app_url(project, old)
    first, second = (release, None) if writer == "released" else (None, release)
    spool_a_turn(project, app(release=first).connect(url, **options), "new", "Spooled.")
    assert any((project.folder / "spool").iterdir())

    app(release=second).connect(url, **options)

    eventually(lambda: not any((project.folder / "spool").iterdir()))
    assert project.said("new") == ["Spooled."]


@ON_BOTH
def test_todays_hook_serves_its_store_and_states_its_version_once_that_is_upgraded(
    project, old, app, database
):
    hooked = app().connect(app_url(project, old))
    assert hooked.begin("new") == V1
    assert project.sql("SELECT count(*) FROM turns WHERE ended_at IS NULL") == [(1,)]
    hooked.end("new", desk.user("0"))
    assert old("show", "new")["messages"][0]["content"] == "0"

    project.ok("sessions")

    eventually(lambda: hooked.say("new", "1") and project.sql("SELECT 1 FROM turn_hooks"))


@pytest.mark.postgres
def test_its_hook_keeps_a_session_busy_though_its_clock_is_behind(project, old, release, app):
    project.ok("sessions")
    app(release=release, skew=-20).connect(project.url).begin("s-000")

    project.cli("run", project.runbook([{"migrate": "100%"}], patience="0.3s"), "--yes", "--foreground")

    assert (project.pinned()["s-000"], project.pinned()["s-001"]) == (V1, V2)


@pytest.mark.postgres
def test_its_app_role_cannot_block_the_upgrade_that_a_rollback_begins_with(project, old):
    old("run", project.runbook(), "--yes", "--foreground")
    with psycopg.connect(app_url(project, old)) as as_app:
        as_app.execute("UPDATE turns SET lease_until = 0")
        as_app.execute("SELECT id FROM runs")
        as_app.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"migrator")])
        assert project.ok("rollback", "last")["status"] == "rolled_back"
        assert not project.sql("SELECT 1 FROM pg_trigger WHERE tgname = 'guard_pin'")

    assert project.prompts() == {V1}
    assert project.sql("SELECT 1 FROM pg_trigger WHERE tgname = 'guard_pin'")
