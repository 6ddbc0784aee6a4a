"""`migrator demo`, as a process among a user's own settings."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import eventually

pytestmark = pytest.mark.sqlite


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the demo makes its folder."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.slow
def test_the_stories_end_as_told_whatever_the_user_has_set(project, scratch, monkeypatch):
    project.write("migrator.toml", "this is not TOML")
    monkeypatch.setenv("MIGRATOR_CONFIG", "missing.toml")
    monkeypatch.setenv("MIGRATOR_STORE", project.url)
    monkeypatch.delenv("NO_PROXY")
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, project.agent.url)

    process = project.spawn("demo", "--json")
    out, narration = process.communicate()

    assert process.returncode == 0, narration
    told = json.loads(out)
    assert (told["good"]["status"], set(told["good"]["counts"])) == ("completed", {"verified"})
    assert (told["bad"]["status"], told["bad"]["from"]) == ("rolled_back", "support-v2")
    assert [hold["kind"] for hold in told["decided"] if hold["session"]] == ["snapshot"]
    assert [(cause["summary"], cause["decision"]) for cause in told["good"]["causes"]] == [
        ("30 days became 45 days", "accept")
    ]
    assert sum(step["checks"]["by_chance"] for step in told["good"]["steps"]) > 0
    assert told["rollback"]["reverted"] == told["good"]["counts"]["verified"] >= 300
    canary = told["canary"]
    assert (canary["status"], canary["failing"]) == ("rolled_back", [])
    assert canary["rules_out"]["clean_sessions"] > 0
    assert canary["comparisons"][-1]["signals"][0]["outcome"] == "harm"
    assert told["audit"]["turns_stored"] == told["audit"]["turns_sent"] > 2
    assert "simulated" in narration
    assert "As the operator" in narration
    assert not project.store.exists()
    assert not project.agent.requests
    assert not any(scratch.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "code"),
    [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM), (signal.SIGHUP, -signal.SIGHUP)],
)
def test_a_signal_leaves_nothing_behind(project, scratch, number, code):
    # A suite that was started in the background has inherited an ignored signal.
    process = project.spawn("demo", "--headless", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert any("As the operator" in line for line in process.stdout)
    [store] = scratch.glob("*/.migrator/store.db")
    with closing(sqlite3.connect(store)) as connection:
        [(driver,)] = eventually(lambda: connection.execute("SELECT pid FROM leases").fetchall())

    process.send_signal(number)
    _, err = process.communicate()

    assert process.returncode == code
    assert "Traceback" not in err
    assert not any(scratch.iterdir())
    with pytest.raises(ProcessLookupError):
        os.kill(driver, 0)
