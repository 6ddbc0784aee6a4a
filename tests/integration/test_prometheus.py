"""Runs that gate on a real Prometheus, which scrapes two small apps and a real `migrator serve`."""

import threading
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.metrics import CANARY, CONDITIONS, answering, decide, holds, reach_the_watch
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.services import Prometheus, free_port

TOKEN = "a-token-for-the-tests"


class Exporter:
    """An app's /metrics page, on which traffic grows with each scrape."""

    def __init__(self):
        self.turns = 0
        self.more = ""

    def __call__(self):
        self.turns += 10
        page = f'turns_total {self.turns}\nerrors_total 0\nidle_total 7\ndepth{{q="a"}} 0\ndepth{{q="b"}} 0\n'
        return (page + self.more).encode()


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    serve_port = free_port()
    with answering(Exporter()) as app, answering(Exporter()) as doomed:
        ports = {"app": app.server_port, "doomed": doomed.server_port, "serve": serve_port}
        with closing(Prometheus(tmp_path_factory.mktemp("prometheus"), **ports)) as prometheus:
            eventually(lambda: len(prometheus.values("rate(turns_total[1m]) > 0")) == 2)
            yield SimpleNamespace(prometheus=prometheus, app=app, doomed=doomed, serve_port=serve_port)


def metric(world, name, query, **more):
    return {"name": name, "prometheus": world.prometheus.url, "query": query, **CONDITIONS, **more}


def rate(series, job="app", window="5m"):
    return f'sum(rate({series}{{job="{job}"}}[{window}]))'


def test_each_answer_that_is_no_evidence_holds_the_run_and_names_its_cause(project, world):
    world.doomed.shutdown()
    world.doomed.server_close()
    eventually(lambda: world.prometheus.values('up{job="doomed"}') == [0])
    stale_ratio = f"{rate('errors_total', 'doomed')} / {rate('turns_total', 'doomed')}"
    assert world.prometheus.values(stale_ratio) == [0], "the dead app's ratio still looks healthy"
    turns, idle = rate("turns_total"), rate("idle_total")
    traps = {
        "no_error_series": (f"{rate('timeouts_total')} / {turns}", {}, "`query` gave an empty answer"),
        "no_traffic": (f"{idle} / {idle}", {}, "`query` is NaN"),
        "by_zero": (f"{turns} / {idle}", {}, "`query` is infinite"),
        "no_volume": (rate("errors_total"), {"volume": idle}, "`volume` is not above zero"),
        "misspelt": (
            f"{rate('erors')} or vector(0)",
            {"volume": rate("trns")},
            "`volume` gave an empty answer",
        ),
        "app_died": (
            stale_ratio,
            {"volume": rate("turns_total", "doomed") + ' * min(up{job="doomed"})'},
            "`volume` is not above zero",
        ),
        "short_window": (rate("errors_total", window="100ms"), {}, "too short for the scrape interval"),
        "bad_syntax": ("sum(rate(", {}, "parse error"),
        "several": ('depth{job="app"}', {}, "`query` gave several series"),
        "range": ('errors_total{job="app"}[1m]', {}, "`query` gave a range"),
        "dead": ("up", {"prometheus": f"http://127.0.0.1:{free_port()}"}, "is unreachable"),
    }
    healthy = [
        metric(world, "vector", f"{rate('errors_total')} / {turns}", volume=turns),
        metric(world, "scalar", f"scalar({rate('errors_total')})"),
    ]
    reach_the_watch(
        project, [*healthy, *(metric(world, name, query, **more) for name, (query, more, _) in traps.items())]
    )

    run = project.resume(code=4)

    assert (run["status"], project.prompts()) == ("waiting", {V1, V2})
    for (kind, detail), (name, (_, _, cause)) in zip(holds(run), traps.items(), strict=True):
        assert (kind, f"`{name}`" in detail, cause in detail) == ("metric_missing", True, True), detail
    assert_promises_kept(project)


def test_a_misspelt_name_with_a_fallback_would_pass_so_the_plan_warns_of_it(project, world):
    query = f"{rate('erors_total')} or vector(0)"
    assert world.prometheus.values(query) == [0]
    project.load(desk.fleet(1))

    plan = project.ok("plan", project.runbook(CANARY, metrics=[metric(world, "errors", query)]))

    assert any("has `or vector(0)`" in warning for warning in plan["warnings"])


def test_a_hold_lifts_by_itself_when_the_series_appears(project, world):
    reach_the_watch(project, [metric(world, "late", "sum(increase(late_total[5m]))", interval="1s")])
    driver = project.spawn("drive", "r-0001")
    assert "empty answer" in eventually(lambda: holds(project.status()))[0][1]

    # Prometheus sees no increase in a counter that first appears at 5. That is why `serve` exports zeros.
    world.app.answer.more = "late_total 5\n"

    assert driver.wait() == 0
    assert (project.status()["status"], project.prompts()) == ("completed", {V2})
    assert project.sql("SELECT DISTINCT value FROM metric_readings WHERE verdict = 'pass'") == [(0,)]


def test_the_first_failures_of_a_new_version_in_serve_roll_the_run_back(project, world, monkeypatch):
    monkeypatch.setenv("MIGRATOR_TOKEN", TOKEN)
    turns = 'sum(increase(migrator_turns_total{version="{{new_version}}"}[5m]))'
    failures = turns.replace("turns_total", "failed_turns_total")
    volume = turns + ' * min(up{job="serve"})'
    reach_the_watch(project, [metric(world, "errors", f"{failures} / {turns}", volume=volume)])
    server = project.spawn("serve", "--port", world.serve_port)
    assert "Serving" in server.stderr.readline()
    threading.Thread(target=server.stderr.read, daemon=True).start()
    eventually(lambda: world.prometheus.values("increase(migrator_turns_total[5m])") == [0, 0])
    assert "`volume` is not above zero" in holds(project.resume(code=4))[0][1]

    headers = {"authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=f"http://127.0.0.1:{world.serve_port}", headers=headers) as app:
        for session_id in ("s-000", "s-001"):
            begun = app.post("/v1/turns/begin", json={"session_id": session_id}).json()
            failed = begun["instructions"]["prompt"] == V2
            app.post("/v1/turns/end", json={"turn": begun["turn"], "failed": failed}).raise_for_status()
    eventually(lambda: world.prometheus.values("migrator_turns_total") == [1, 1])
    decide(project, "retry")

    run = project.resume(code=3)

    assert "metric `errors` is 1, which fails" in run["note"]
    assert project.prompts() == {V1}
    assert_promises_kept(project)
