"""Sources from plug-ins: the ways to write one, and what becomes of those that misbehave."""

import asyncio
import json

import pytest

from migrator.api import Migrator
from migrator.core.errors import PluginError
from migrator.plugins import plugin_thread
from migrator.sources import plugin_source
from tests.support.desk import V1, V2
from tests.support.plugins import write_package

CODE = """
import asyncio, itertools, sqlite3, sys, threading
from datetime import datetime
from pydantic import BaseModel

CHAT = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Noted."}]

class Human(BaseModel):
    type: str = "human"
    content: str

class Plain:
    def __init__(self):
        self.database = sqlite3.connect(":memory:")  # it may be used on this thread only
    def sessions(self):
        yield from (row[0] for row in self.database.execute("SELECT 7"))
    def read(self, session_id):
        asyncio.run(asyncio.sleep(0))  # it fails inside a running loop
        return [Human(content="Hello."), {"choices": [{"message": CHAT[1]}]}]

class Async:
    def __init__(self, config_folder):
        self.folder = config_folder
    async def sessions(self):
        return {"7": datetime(2024, 5, 1)}
    async def read(self, session_id):
        yield {"role": "user", "parts": [{"text": "Hello."}]}
        yield {"role": "assistant", "content": [{"type": "text", "text": "Noted."}]}
    async def close(self):
        (self.folder / "closed").touch()

class Faulty:
    def __init__(self, fault, config_folder):
        self.fault, self.folder, self.count = fault, config_folder, itertools.count()
    def sessions(self):
        return {"text": "s-1", "none": None, "rows": [("s-1",)]}.get(self.fault, ["s-1"])
    def read(self, session_id):
        match self.fault:
            case "raises": raise OSError("postgresql://me:secret@db")
            case "exits": sys.exit(0)
            case "hangs": threading.Event().wait()
            case "prints": print("Reading.")
            case "hangs once" if not (self.folder / "hung").exists():
                (self.folder / "hung").touch()
                threading.Event().wait()
            case "mapping": return {"messages": CHAT}
            case "changes": return [CHAT[0], {**CHAT[1], "id": next(self.count)}]
        return CHAT
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    sources = {"plain": "Plain", "async": "Async", "faulty": "Faulty", "human": "Human"}
    return write_package(tmp_path_factory.mktemp("site"), "odd_sources", CODE, sources=sources)


@pytest.fixture(autouse=True)
def _installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)


def faulty(project, fault):
    project.configure(target=f'source = "faulty"\n[targets.default.options]\nfault = "{fault}"')


@pytest.mark.parametrize("name", ["plain", "async"])
def test_plain_and_async_methods_may_give_messages_in_any_shape(project, name):
    project.configure(target=f'source = "{name}"')
    project.ok("adopt", "--instructions", "v1.md")
    assert project.run()["counts"] == {"verified": 1}
    assert project.agent.requests[0].said == ["Hello."]
    assert (project.folder / "closed").exists() is (name == "async")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raises", "raised OSError at odd_sources.py:39, while reading session s-1"),
        ("exits", "exited at odd_sources.py:40"),
        ("hangs", "gave no answer for 2 seconds"),
        ("mapping", "returned dict, not a list of messages"),
        ("text", "returned str, not a list of ids"),
        ("none", "returned NoneType, not a list of ids"),
        ("rows", "returned a list of tuple, not of ids"),
    ],
)
def test_a_fault_is_an_error_and_never_an_empty_fleet(project, monkeypatch, fault, message):
    if fault == "hangs":
        monkeypatch.setattr(plugin_thread, "_HANG_SECONDS", 2)
    faulty(project, fault)
    done = project.cli("sessions")
    assert (done.code, f"The source `faulty` (odd_sources 1.0) {message}" in done.err) == (2, True), done.err
    assert "secret" not in done.err


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ('source = "faulty"', "missing a required argument: 'fault'"),
        ('source = "faulty"\noptions = {falt = 1}', "unexpected keyword argument 'falt'"),
        ('source = "faulty"\nurl = "sqlite:///a.db"', "a plug-in's settings go under `options`"),
        ('source = "human"\noptions = {content = "x"}', "has no method `sessions`"),
        ('source = "plane"', "migrator.toml:"),
        ("options = {a = 1}", "`options` is not a setting of the builtin source"),
    ],
)
def test_a_mistake_in_the_target_is_named(project, target, message):
    project.configure(target=target)
    done = project.cli("sessions")
    assert (done.code, message in done.err) == (2, True), done.err


def test_a_source_that_fails_in_a_run_holds_it_with_nothing_moved(project):
    faulty(project, "no")
    project.ok("adopt", "--instructions", "v1.md")
    project.run(["approve", {"migrate": "100%"}], code=4)
    project.ok("pause", "last")
    project.ok("approve", "last")
    faulty(project, "raises")

    [hold] = project.resume(code=5)["holds"]

    assert (hold["kind"], "secret" in hold["detail"]) == ("outage", False)
    faulty(project, "no")
    assert project.prompts() == {V1}


def test_a_session_that_changes_after_its_snapshot_does_not_move(project):
    faulty(project, "changes")
    project.ok("adopt", "--instructions", "v1.md")
    project.run([{"migrate": "100%"}], patience="1s", code=4)
    assert project.prompts() == {V1}


@pytest.mark.slow
@pytest.mark.parametrize("code", [None, "raise SystemExit(0)"], ids=["missing", "broken"])
def test_no_plugin_stands_in_the_way_of_an_urgent_command(project, elsewhere, tmp_path, example, code):
    faulty(project, "no")
    project.ok("adopt", "--instructions", "v1.md")
    project.run([{"migrate": "100%"}, "approve"], checks=["no-promises"], code=4)
    assert project.say("s-1") == V2
    site = tmp_path / "site"
    if code:
        write_package(site, "broken", code, sources={"faulty": "Faulty"}, checks={"no-promises": "check"})

    for command in ("status", "pause", "stop", "rollback"):
        exit_code, said = elsewhere(command, "last", site=site)
        assert exit_code == 0, said

    assert project.prompts() == {V1}


def test_doctor_names_a_plugin_that_does_not_load_or_takes_a_name(project, tmp_path, monkeypatch):
    sources = {"sql": "A", "plain": "A", "unsound": "A"}
    site = write_package(tmp_path / "site", "unsound", "def (", sources=sources, prompt_sources={"git": "A"})
    monkeypatch.syspath_prepend(site)

    found = {check["check"]: check for check in project.cli("doctor", "--json").json["checks"]}

    assert found["plug-in async"]["status"] == "ok"
    for name, why in {
        "sql": "a built-in one has that name",
        "git": "a built-in one has that name",
        "plain": "each have a source named `plain`",
        "unsound": "does not load: SyntaxError",
    }.items():
        assert (found[f"plug-in {name}"]["status"], why in found[f"plug-in {name}"]["detail"]) == (
            "failed",
            True,
        )


def test_what_a_source_prints_stays_out_of_json(project):
    faulty(project, "prints")
    project.ok("adopt", "--instructions", "v1.md")

    for command in (["sessions", "--json"], ["record", "s-1"]):
        done = project.cli(*command)
        assert (bool(json.loads(done.out)), "Reading." in done.err) == (True, True)


def test_a_source_that_hung_is_rested_and_then_made_again(project, monkeypatch):
    faulty(project, "hangs once")

    async def read_three_times():
        async with Migrator(project.folder / "migrator.toml") as opened:
            source = opened.resources.external_source("default")
            with monkeypatch.context() as impatient:
                impatient.setattr(plugin_thread, "_HANG_SECONDS", 2)
                for _ in range(2):  # a new object would answer the second time
                    with pytest.raises(PluginError, match="gave no answer"):
                        await source.read("s-1")
            monkeypatch.setattr(plugin_source, "_REST_SECONDS", 0)
            return await source.read("s-1")

    assert len(asyncio.run(read_three_times()).history.messages) == 2


@pytest.mark.parametrize(("options", "stream"), [([], "stdout"), (["--json"], "stderr")])
def test_a_rollback_is_announced_while_its_source_still_hangs(project, site, monkeypatch, options, stream):
    faulty(project, "no")
    project.ok("adopt", "--instructions", "v1.md")
    project.run(replay={"sample": "0%", "judge": "rules"})
    assert project.say("s-1") == V2
    faulty(project, "hangs")
    monkeypatch.setenv("PYTHONPATH", str(site))

    process = project.spawn("rollback", "last", *options)

    assert getattr(process, stream).readline().startswith("Rolled back r-0001")
    assert (project.say("s-1"), process.poll()) == (V1, None)
