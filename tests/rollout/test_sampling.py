"""How fast a wave grows, how much of it is replayed, and how much harm the result rules out."""

from itertools import groupby

import pytest

from tests.support import desk
from tests.support.desk import V1, agent, conversation, user


def greetings(size):
    return (conversation(f"s-{number}", user("Hello."), agent("Noted.")) for number in range(size))


def test_a_wave_starts_with_eight_sessions_and_doubles(project):
    project.load(greetings(150))
    project.run()
    kinds = (
        kind
        for (kind,) in project.sql(
            "SELECT kind FROM events WHERE kind IN ('applied', 'checked') ORDER BY seq"
        )
    )
    assert [len(list(batch)) for kind, batch in groupby(kinds) if kind == "applied"] == [8, 16, 32, 64, 30]


@pytest.mark.slow
def test_auto_checks_until_one_percent_is_ruled_out_and_thinly_after_that(project):
    project.load(greetings(700))
    runbook = project.runbook([{"migrate": 600}, {"migrate": "100%"}], replay={"sample": "auto"})
    estimate = project.ok("plan", runbook)["estimate"]

    run = project.ok("run", runbook, "--yes")

    first, second = (step["checks"]["passed"] for step in run["steps"])
    assert 300 < first < 320
    assert 8 <= second < 40, "no wave goes without"
    assert run["rules_out"]["harm_above"] <= 0.01
    assert estimate["model_calls"] - estimate["confirming_calls"] == first + second
    assert run["counts"] == {"applied": 700 - first - second, "verified": first + second}


@pytest.mark.slow
def test_a_result_tells_verified_from_screened_and_says_what_it_rules_out(project):
    project.load(desk.fleet(100))
    project.agent.behaviour = lambda asked: (
        "That is booked."
        if asked.messages[-1]["role"] == "tool" and desk.bike(asked) < 60
        else desk.desk(asked)
    )

    assert project.run()["assurance"] == {"verified": 40, "screened": 60, "accepted": 0}

    project.ok("report", "last", "--out", "r.md", "--out", "r.html", "--out", "r.xml")
    reports = [(project.folder / name).read_text() for name in ("r.md", "r.html", "r.xml")]
    replayed = project.cli("replay", "traces.jsonl", "--to", "v2.md").out
    for text in (project.cli("status", "last").out, replayed, *reports):
        assert "40 verified, 60 screened" in text
        assert "more than about 3% of the fleet" in text


def test_a_cohort_that_active_within_has_emptied_does_not_switch_the_default_unasked(project):
    project.load(desk.fleet(2))
    project.sql("UPDATE transcripts SET active_at = 1")

    run = project.run(sessions={"active_within": "1h"}, code=4)

    assert [hold["kind"] for hold in run["holds"]] == ["approval"]
    assert project.say("newborn") == V1
