"""A run gates on outside metrics: only a passing reading ends a watch, and no evidence decides nothing."""

import json

import pytest
from ruamel.yaml import YAML

from tests.support import desk, manual
from tests.support.desk import V1, V2
from tests.support.metrics import CANARY, CONDITIONS, WATCH, answering, decide, holds, reach_the_watch
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

GOOD, UNCLEAR, BAD, NOTHING = {"rate": 0}, {"rate": 0.03}, {"rate": 0.5}, {}
LONG_WATCH = [{"migrate": 1}, "approve", {"watch": "1h"}]


@pytest.fixture
def health():
    with answering(GOOD) as server:
        yield server


def check(health, **more):
    return {"name": "errors", "http": health.url, "value": "rate", **CONDITIONS, **more}


def let_an_interval_pass(project):
    project.sql("UPDATE steps SET started_at = started_at - 30")
    project.sql("UPDATE metric_readings SET at = at - 30")


def verdicts(project):
    return [verdict for (verdict,) in project.sql("SELECT verdict FROM metric_readings ORDER BY number")]


def test_a_passing_reading_ends_the_watch(project, health):
    reach_the_watch(project, [check(health)])
    assert health.requests == [], "nothing is read before the first watch"

    assert project.resume()["status"] == "completed"

    assert project.prompts() == {V2}
    assert "errors is 0, which passes (< 0.01)" in project.cli("log", "last").out
    assert_promises_kept(project)


def test_a_failing_reading_rolls_back(project, health):
    health.answer = BAD
    reach_the_watch(project, [check(health)])

    run = project.resume(code=3)

    assert run["status"] == "rolled_back"
    assert "metric `errors` is 0.5, which fails (> 0.05)" in run["note"]
    assert project.prompts() == {V1}
    assert_promises_kept(project)


def test_verify_finds_a_failing_reading_that_was_edited_into_a_pass(project, health):
    health.answer = BAD
    reach_the_watch(project, [check(health)])
    project.resume(code=3)

    project.sql("UPDATE metric_readings SET verdict = 'pass', value = 0")

    assert "readings of metric `errors` in run r-0001 differ" in str(project.cli("verify", "--json").json)


def test_a_pause_can_be_retried_and_overruled_for_that_metric_alone(project, health):
    health.answer = {"rate": 0.5, "other": 0}
    reach_the_watch(project, [check(health), check(health, name="other", value="other")], on_block="pause")
    assert project.resume(code=3)["status"] == "paused"

    decide(project, "retry")
    assert "2 times in a row" in holds(project.resume(code=3))[0][1]

    decide(project, "accept")
    health.answer = {"rate": 0.5, "other": 0.5}
    let_an_interval_pass(project)
    [(kind, detail)] = holds(project.resume(code=3))
    assert (kind, "metric `other`" in detail) == ("metric_failed", True)

    decide(project, "accept")
    assert project.resume()["status"] == "completed"
    assert_promises_kept(project)


def test_a_person_decides_on_a_reading_between_the_conditions_and_again_at_the_next_watch(project, health):
    health.answer = UNCLEAR
    reach_the_watch(project, [check(health)], [*CANARY, WATCH])
    unclear = "The metric `errors` is 0.03, which neither passes (< 0.01) nor fails (> 0.05)."
    assert holds(project.resume(code=4)) == [("metric_unclear", unclear)]
    assert project.prompts() == {V1, V2}

    decide(project, "accept")

    assert ("metric_unclear", unclear) in holds(project.resume(code=4))
    assert project.prompts() == {V2}
    assert_promises_kept(project)


def test_accepting_an_unclear_reading_does_not_excuse_a_failing_one(project, health):
    health.answer = UNCLEAR
    reach_the_watch(project, [check(health)])
    project.resume(code=4)
    decide(project, "accept")
    health.answer = BAD
    let_an_interval_pass(project)

    assert project.resume(code=3)["status"] == "rolled_back"


def test_no_evidence_holds_the_run_cannot_be_accepted_and_lifts_by_itself(project, health):
    health.answer = NOTHING
    reach_the_watch(project, [check(health)])
    run = project.resume(code=4)
    assert holds(run) == [
        ("metric_missing", "The metric `errors` has no evidence: the answer has no `rate`.")
    ]
    assert project.cli("review", "last", run["holds"][0]["id"], "--accept").code == 2

    health.answer = (503, {})
    let_an_interval_pass(project)
    [(_, detail)] = holds(project.resume(code=4))
    assert "answered 503" in detail
    assert project.prompts() == {V1, V2}

    health.answer = GOOD
    let_an_interval_pass(project)
    assert project.resume()["status"] == "completed"
    assert_promises_kept(project)


def test_a_later_step_is_gated_too(project, health):
    reach_the_watch(project, [check(health)], [*CANARY, "approve"])
    project.resume(code=4)
    health.answer = BAD
    let_an_interval_pass(project)

    assert project.resume(code=3)["status"] == "rolled_back"
    assert project.prompts() == {V1}


def drive_through(project, health, answers):
    """Lets a driver that stays at holds take a reading of each answer, one interval after another."""
    project.spawn("drive", "r-0001")
    eventually(lambda: project.sql("SELECT 1 FROM steps WHERE step = 2"))
    for answer in answers:
        taken = len(verdicts(project))
        health.answer = answer
        let_an_interval_pass(project)
        eventually(lambda taken=taken: len(verdicts(project)) > taken)
        yield


@pytest.mark.slow
def test_a_watch_acts_before_its_time_is_up_and_counts_only_failures_in_a_row(project, health):
    reach_the_watch(project, [check(health, fail_after=2)], LONG_WATCH)
    readings = drive_through(project, health, [BAD, GOOD, BAD, NOTHING, NOTHING, NOTHING, BAD])

    for _ in range(5):
        next(readings)
    assert (project.status()["status"], project.status()["holds"]) == ("running", [])
    next(readings)
    assert eventually(lambda: holds(project.status()))[0][0] == "metric_missing"
    next(readings)

    eventually(lambda: project.status()["status"] == "rolled_back")
    assert verdicts(project) == ["fail", "pass", "fail", *["no_evidence"] * 3, "fail"]


def test_a_failure_below_the_count_does_not_end_the_watch(project, health):
    health.answer = BAD
    reach_the_watch(project, [check(health, fail_after=2, interval="1s")])

    assert project.resume(code=3)["status"] == "rolled_back"
    assert project.sql("SELECT count(applied_at) FROM moves") == [(1,)]


@pytest.mark.slow
def test_a_pass_from_earlier_in_the_watch_does_not_end_it(project, health):
    reach_the_watch(project, [check(health)], LONG_WATCH)
    next(drive_through(project, health, [GOOD]))
    health.answer = UNCLEAR

    project.sql("UPDATE steps SET started_at = started_at - 3600 WHERE step = 2")

    assert eventually(lambda: holds(project.status()))[0][0] == "metric_unclear"


def test_the_token_is_sent_and_never_stored_and_the_address_names_the_versions(project, health, monkeypatch):
    metric = check(
        health, token_env="HEALTH_TOKEN", http=health.url + "/?a={{old_version}}&b={{new_version}}"
    )
    reach_the_watch(project, [metric])
    assert "HEALTH_TOKEN, which is not set" in holds(project.resume(code=4))[0][1]
    assert health.requests == []

    monkeypatch.setenv("HEALTH_TOKEN", "the-secret-token")
    decide(project, "retry")
    project.resume()

    [(path, headers, _)] = health.requests
    [(old, new)] = project.sql("SELECT DISTINCT from_digest, to_digest FROM moves")
    assert (path, headers["authorization"]) == (f"/?a={old[:12]}&b={new[:12]}", "Bearer the-secret-token")
    for table in ("migrations", "events", "holds", "metric_readings"):
        assert "the-secret-token" not in str(project.sql(f"SELECT * FROM {table}"))


PROMETHEUS = {"name": "errors", "prometheus": "http://127.0.0.1:1", "query": "up", **CONDITIONS}


def test_the_plan_shows_each_metric_and_warns_of_queries_that_mislead(project):
    project.load(desk.fleet(1))
    metrics = {
        "plain": {"query": 'max(up{path="/a or vector(0)"}) / 2'},
        "padded": {"query": "sum(errors) OR on() vector(0)"},
        "ratio": {"query": "sum(errors) / sum(turns)"},
        "counted": {"query": "sum(errors) / sum(turns)", "volume": "sum(turns)"},
        "locked": {"token_env": "NO_SUCH_TOKEN"},
    }
    runbook = project.runbook(
        CANARY, metrics=[PROMETHEUS | {"name": name} | more for name, more in metrics.items()]
    )

    padded, ratio, locked = [note for note in project.ok("plan", runbook)["warnings"] if "etric `" in note]

    assert "`padded` has `or vector(0)`" in padded
    assert "`ratio` is a ratio with no `volume`" in ratio
    assert "NO_SUCH_TOKEN, which is not set" in locked
    shown = " ".join(project.cli("plan", runbook).out.split())
    assert "plain, from Prometheus at 127.0.0.1:1, every 30s: passes if < 0.01, and fails if > 0.05" in shown


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"pass": "< 0.1"}, "`pass` (< 0.1) and `fail` (> 0.05) overlap"),
        ({"pass": "<= 1", "fail": ">= 1"}, "overlap"),
        ({"pass": "!= 1", "fail": "< 0"}, "overlap"),
        ({"pass": "< 1%"}, "metrics.pass: expected <"),
        ({"fail": 0.05}, "metrics.fail: expected <"),
        ({"fail": "> nan"}, "metrics.fail: expected <"),
        ({"query": 'up{v="{{version}}"}'}, "unknown placeholder `version`"),
        ({"query": None}, "needs either `prometheus` and `query`"),
        ({"http": "http://127.0.0.1:1", "value": "a"}, "needs either"),
        ({"prometheus": "127.0.0.1:1"}, "expected an http:// or https:// address"),
        ({"prometheus": "http://me:hunter2@127.0.0.1:1"}, "use `token_env`"),
        ({"token_env": "hunter2"}, "the name of an environment variable"),
        ({"interval": "0s"}, "at least 1s"),
        ({"name": "first"}, "already a metric named `first`"),
    ],
)
def test_a_mistake_in_a_metric_is_an_error_by_line(project, mistake, message):
    runbook = project.folder / project.runbook(CANARY)
    metrics = [PROMETHEUS | {"name": "first"}, PROMETHEUS | mistake]
    runbook.write_text(
        runbook.read_text() + "metrics:\n" + "".join(f"- {json.dumps(one)}\n" for one in metrics)
    )

    done = project.cli("validate", runbook.name)

    assert done.code == 2
    assert "runbook.yaml:9" in done.err
    assert message in " ".join(done.err.split())
    assert "hunter2" not in done.err


def test_conditions_may_touch(project):
    touching = PROMETHEUS | {"pass": "< 1", "fail": ">= 1"}
    assert project.ok("validate", project.runbook(CANARY, metrics=[touching]))["valid"]


def test_metrics_need_a_watch(project):
    done = project.cli("validate", project.runbook(metrics=[PROMETHEUS]))
    assert (done.code, "runbook.yaml:7" in done.err, "the runbook has none" in done.err) == (2, True, True)


def test_the_manuals_example_is_valid_and_gets_no_warning(project, monkeypatch):
    monkeypatch.setenv("HEALTH_TOKEN", "a-token")
    project.load(desk.fleet(1))
    runbook = project.runbook(**YAML(typ="safe").load(manual.block("metrics.md", "yaml")))
    assert not [note for note in project.ok("plan", runbook)["warnings"] if "etric `" in note]
