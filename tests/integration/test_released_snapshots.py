"""Tests the snapshots that earlier releases stored whole, beside new ones that are stored in pieces."""

import json
import os
import subprocess
import sys

import psycopg
import pytest

from migrator.core.holds import HoldKind
from tests.support import desk
from tests.support.apps import FIRST_RELEASE, install_release
from tests.support.promises import assert_promises_kept
from tests.support.stored_snapshots import long_fleet, stored_pieces

UNCHECKED = {"replay": {"sample": "0%"}}


@pytest.fixture(scope="session", params=[FIRST_RELEASE, "44fb050"])
def release(request, tmp_path_factory):
    return install_release(tmp_path_factory.mktemp("release"), request.param)


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_released_snapshots_are_read_applied_and_erased(project, release, database):
    def old(*arguments):
        command = [sys.executable, "-m", "migrator", *arguments, "--json"]
        environment = {**os.environ, "PYTHONPATH": str(release)}
        done = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True)
        return json.loads(done.stdout)

    fleet = long_fleet(2)
    old("import", project.traces(fleet))
    old("run", project.runbook(risk="high", **UNCHECKED), "--yes", "--foreground")
    shown = old("snapshot", "show", "s-000")

    assert project.ok("snapshot", "show", "s-000")["summary"] == shown["summary"]
    project.ok("review", "last", "--kind", HoldKind.SIGN_OFF, "--accept", "--reason", "Signed off.")
    assert project.resume()["counts"] == {"applied": 2}
    assert stored_pieces(project) == {}, "they moved on the snapshots that the release took"

    project.run(old="v2.md", new="v3.md", **UNCHECKED)
    assert stored_pieces(project)
    assert_promises_kept(project)
    restored = project.ok("restore", "s-000", "--snapshot", shown["snapshot"])["id"]
    assert project.ok("show", restored)["messages"] == fleet[0]["messages"][1:]
    assert project.pinned()[restored] == desk.V1
    assert project.ok("erase", "s-001", "--yes")["snapshots"] == 2
    assert project.ok("verify")["intact"]


@pytest.mark.sqlite
def test_a_copy_of_the_store_has_the_pieces_which_an_app_cannot_read(project, postgres):
    project.load(long_fleet(2))
    project.run(**UNCHECKED)
    pieces = stored_pieces(project)
    url = postgres.new_database()

    project.ok("store", "copy", "--to", url)

    project.url, project.on_postgres = url, True
    project.configure()
    assert stored_pieces(project) == pieces != {}
    assert_promises_kept(project)
    project.ok("store", "grant", "app")
    with psycopg.connect(url.replace("postgres@", "app@"), autocommit=True) as app:
        for table in ("snapshot_pieces", "piece_uses"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                app.execute(f"SELECT * FROM {table}")
