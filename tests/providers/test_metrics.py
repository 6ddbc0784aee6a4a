"""Whatever a metric's server does, the answer is a finite number or the reason why there is none."""

import threading
from urllib.parse import parse_qs

import pytest

from migrator.core.metrics import Metric
from migrator.providers.metrics import read_metric
from tests.support.metrics import CONDITIONS, answering
from tests.support.services import free_port

VERSIONS = {"old_version": ["aa", "bb"], "new_version": []}


async def read(**keys):
    return await read_metric(Metric.model_validate({"name": "m", **CONDITIONS, **keys}), VERSIONS)


@pytest.mark.parametrize(("given", "value"), [(0.5, 0.5), ("0.25", 0.25), (True, 1), (False, 0)])
async def test_a_path_leads_through_objects_and_lists(given, value):
    with answering({"checks": [{"rate": given}], "turns": 3}) as server:
        assert (await read(http=server.url, value="checks.0.rate", volume="turns")).value == value


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (b"<html>Sign in</html>", "not JSON"),
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b" " * 1_000_001, "larger than the limit of 1 MB"),
        (b'{"turns": 1, "rate": NaN}', "`rate` is NaN"),
        (b'{"turns": 1, "rate": -1e999}', "`rate` is infinite"),
        ({"turns": 1, "rate": None}, "`rate` is not a number"),
        ({"turns": 1, "rate": [0]}, "`rate` is not a number"),
        ({"turns": 1, "rate": "fine"}, "`rate` is not a number"),
        ({"turns": 0, "rate": 0}, "`volume` is not above zero"),
        ({"rate": 0}, "has no `turns`"),
        ((500, {"turns": 1, "rate": 0}), "answered 500"),
        ((401, {}), "check `token_env`"),
        ((302, {"turns": 1, "rate": 0}), "redirects are not followed"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_an_unusable_answer_is_no_evidence(answer, problem):
    with answering(answer) as server:
        found = await read(http=server.url, value="rate", volume="turns")
    assert (found.value, problem in found.problem, len(server.requests)) == (None, True, 1), found


async def test_a_dead_or_hanging_server_is_no_evidence():
    dead = await read(http=f"http://127.0.0.1:{free_port()}/private", value="rate")
    assert "is unreachable (Connection refused)" in dead.problem
    assert "private" not in dead.problem

    over = threading.Event()
    with answering(over.wait) as server:
        hanging = await read(prometheus=server.url, query="up", timeout="50ms")
        over.set()
    assert "did not finish a reply within its `timeout`" in hanging.problem


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ({"status": "ok"}, "did not answer with the result of a query"),
        ((400, b"<html>"), "rejected `query`: status 400"),
        ((400, {"error": "bad header: Bearer the-token"}), "bad header: Bearer [token]"),
        (
            {
                "status": "success",
                "warnings": ["a shard is down"],
                "data": {"resultType": "scalar", "result": [1, "0"]},
            },
            "may be partial: a shard is down",
        ),
    ],
)
async def test_what_stands_in_front_of_prometheus_is_no_evidence(answer, problem, monkeypatch):
    monkeypatch.setenv("TOKEN", "the-token")
    with answering(answer) as server:
        assert problem in (await read(prometheus=server.url, query="up", token_env="TOKEN")).problem


async def test_a_placeholder_matches_each_of_several_versions():
    query = 'a{v="{{old_version}}"} + b{v != "{{ old_version }}"} + c{v=~"{{old_version}}", w="x"}'
    with answering({}) as server:
        await read(prometheus=server.url + "/prefix/", query=query)
        unfilled = await read(prometheus=server.url, query='a{v="{{new_version}}"}')

    [(path, _, form)] = server.requests
    assert path == "/prefix/api/v1/query"
    assert parse_qs(form)["query"] == ['a{v=~"aa|bb"} + b{v !~"aa|bb"} + c{v=~"aa|bb", w="x"}']
    assert unfilled.problem == "the run has no {{new_version}} yet"
