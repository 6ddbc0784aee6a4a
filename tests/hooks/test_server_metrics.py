"""Tests the /metrics page of a real `migrator serve`."""

import re

import httpx
import pytest

from tests.support import desk
from tests.support.metrics import scrape
from tests.support.services import free_port

TOKEN = "a-token-for-the-tests"


@pytest.mark.slow
def test_it_counts_turns_by_version_from_zero_and_needs_no_token(project, monkeypatch):
    monkeypatch.setenv("MIGRATOR_TOKEN", TOKEN)
    project.load(desk.fleet(1))
    url = re.search(r"http://127.0.0.1:\d+", project.spawn("serve", "--port", 0).stderr.readline())[0]
    project.run([{"migrate": 1}])
    [(old, new)] = project.sql("SELECT substr(from_digest, 1, 12), substr(to_digest, 1, 12) FROM moves")
    names = ("turns_total", "failed_turns_total", "tokens_total", "turn_duration_seconds_count")

    def counts(version):
        samples = scrape(url)
        return [samples[f"migrator_{name}", "default", version] for name in names]

    assert counts(old) == counts(new) == [0, 0, 0, 0]

    with httpx.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}) as app:
        for outcome in ({"failed": True}, {"signals": {"tokens": 30}}):
            turn = app.post("/v1/turns/begin", json={"session_id": "s-000"}).json()["turn"]
            for _ in range(2):
                app.post("/v1/turns/end", json={"turn": turn, **outcome}).raise_for_status()

        assert (counts(old), counts(new)) == ([0, 0, 0, 0], [2, 1, 30, 2])
        assert "s-000" not in httpx.get(f"{url}/metrics").text
        assert scrape(url)["migrator_store_reachable", "default"] == 1
        assert scrape(url)["migrator_spooled_turns", "default"] == 0

        turn = app.post("/v1/turns/begin", json={"session_id": "s-000"}).json()["turn"]
        with project.locked():
            app.post("/v1/turns/end", json={"turn": turn}, timeout=60).raise_for_status()
            assert scrape(url)["migrator_spooled_turns", "default"] == 1


def test_it_answers_while_the_store_is_down(project, monkeypatch):
    monkeypatch.setenv("MIGRATOR_TOKEN", TOKEN)
    monkeypatch.setenv("MIGRATOR_STORE", f"postgresql://app@127.0.0.1:{free_port()}/none")
    server = project.spawn("serve", "--port", 0)
    url = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]

    assert scrape(url)["migrator_store_reachable", "default"] == 0
