"""Tests `migrator serve` as a real process."""

import re
import subprocess

import httpx
import pytest

from tests.support import desk, manual
from tests.support.project import eventually
from tests.support.services import program

TOKEN = "a-token-for-the-tests"
SAID = [desk.user("Hello."), desk.agent("Noted.")]


@pytest.fixture
def start(project, monkeypatch):
    monkeypatch.setenv("MIGRATOR_TOKEN", TOKEN)
    project.load(desk.fleet(2))

    def started(*options):
        process = project.spawn("serve", "--port", 0, *options)
        url = re.search(r"http://127.0.0.1:\d+", process.stderr.readline())[0]
        return process, httpx.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=60)

    return started


def begin(client, session_id="s", **more):
    return client.post("/v1/turns/begin", json={"session_id": session_id, **more})


def end(client, begun):
    return client.post("/v1/turns/end", json={"turn": begun.json()["turn"], "messages": SAID})


def activity(project):
    return {row["id"]: row["activity"] for row in project.ok("sessions")}["s"]


@pytest.mark.integration
def test_a_node_script_follows_a_migration_and_a_rollback(project, start, monkeypatch):
    monkeypatch.setenv("MIGRATOR_URL", str(start()[1].base_url))
    echo = "await answer('s-000', 'Hello.', (prompt) => (console.log(prompt), 'Noted.'));"
    script = project.folder / project.write("app.mjs", manual.block("integrations/http.md", "js") + echo)

    def prompt():
        return subprocess.run(
            [program("node"), script], capture_output=True, text=True, check=True
        ).stdout.strip()

    assert prompt() == desk.V1
    project.run()
    assert prompt() == desk.V2
    project.ok("rollback", "last")
    assert prompt() == desk.V1
    assert project.ok("show", "s-000")["messages"][-6:] == SAID * 3


def test_a_turn_outlives_its_server_and_is_stored_once(project, start):
    process, client = start()
    begun = begin(client)
    process.kill()
    assert activity(project) == "busy"

    _, another = start()
    assert [end(another, begun).status_code for _ in range(2)] == [204, 204]
    assert (activity(project), project.ok("show", "s")["messages"]) == ("idle", SAID)


def test_a_turn_that_is_never_ended_frees_its_session_and_can_still_be_stored(project, start):
    _, client = start()
    begun = begin(client, lease=1)
    eventually(lambda: activity(project) == "idle")
    end(client, begun)
    assert project.ok("show", "s")["messages"] == SAID


@pytest.mark.sqlite
def test_turns_are_served_while_the_store_is_away(project, start):
    _, client = start()
    project.store.parent.rename(project.folder / "away")
    begun = begin(client)
    assert (begun.json()["instructions"]["prompt"], end(client, begun).status_code) == (desk.V1, 204)
    assert client.get("/health").json() == {"store": "unreachable"}

    (project.folder / "away").rename(project.store.parent)
    eventually(lambda: project.sql("SELECT * FROM chunks WHERE session_id = 's'"))
    eventually(lambda: client.get("/health").json() == {"store": "ok"})


def test_what_it_refuses(project, start):
    _, client = start("--max-body", 2000)
    forged = begin(client).json()["turn"].replace("e", "f", 1)
    refusals = [
        (
            401,
            client.post("/v1/turns/begin", json={"session_id": "x"}, headers={"authorization": "Bearer no"}),
        ),
        (413, begin(client, context={"a": "x" * 2000})),
        (
            413,
            client.post(
                "/v1/turns/begin",
                content=iter([b" " * 1500] * 2),
                headers={"content-type": "application/json"},
            ),
        ),
        (413, begin(client, context={"a": "too large to come back " * 50})),
        (422, begin(client, " ")),
        (422, begin(client, sesion="x")),
        (422, client.post("/v1/turns/begin", content=b"{", headers={"content-type": "application/json"})),
        (422, client.post("/v1/turns/end", json={"turn": forged})),
    ]
    assert [(answer.status_code, list(answer.json())) for _, answer in refusals] == [
        (s, ["error"]) for s, _ in refusals
    ]
    assert set(httpx.get(f"{client.base_url}/openapi.json").json()["paths"]) == {
        "/health",
        "/v1/turns/begin",
        "/v1/turns/end",
        "/v1/signals",
    }
    assert len(project.ok("sessions")) == 3


def test_it_does_not_start_without_a_token_or_on_a_port_in_use(project, start, monkeypatch):
    assert "Cannot listen" in project.cli("serve", "--port", start()[1].base_url.port).err
    monkeypatch.delenv("MIGRATOR_TOKEN")
    assert "MIGRATOR_TOKEN must contain" in project.cli("serve").err


def test_ending_a_turn_again_brings_nothing_erased_back(project, start):
    _, client = start()
    begun = begin(client, context={"name": "Zed"})
    end(client, begun)
    project.ok("erase", "s", "--yes")

    assert end(client, begun).status_code == 204
    assert not project.sql("SELECT * FROM turn_contexts")
