"""What a watch found shows in `status`, in the output of a run and in every report."""

import time
from xml.etree.ElementTree import fromstring

from tests.rollout.test_canary import BRIEF, LONG, NO_REPLAY, REST, failing, go_on, healthy, on, start, talk
from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.metrics import CONDITIONS, answering, reach_the_watch


def reports(project):
    """Returns the last run's report in Markdown, in HTML, and as JUnit's test cases by name."""
    project.cli("report", "last", "--out", "r.md", "--out", "r.html", "--out", "r.xml")
    markdown, html, xml = ((project.folder / f"r.{suffix}").read_text() for suffix in ("md", "html", "xml"))
    return markdown, html, {case.get("name"): case[0] for case in fromstring(xml).iter("testcase")}


def test_harm_is_shown_against_its_control_everywhere(project):
    start(project, LONG, *REST)
    talk(project, new=failing)
    run = go_on(project, 3)

    failed = run["comparisons"][0]["signals"][0]
    assert (failed["name"], failed["gates"], failed["outcome"]) == ("failed", True, "harm")
    assert (failed["changed"]["bad_turns"], failed["control"]["bad_turns"]) == (10, 0)
    assert run["waiting_for"] is None
    status = " ".join(project.cli("status", "last").out.split())
    assert "ON THE CHANGE UNMOVED GATES FINDING failed 10 of 10 0 of 30 yes HARM" in status
    markdown, html, cases = reports(project)
    assert "| failed | 10 of 10 | 0 of 30 | yes | HARM |" in markdown
    assert '<span class="harm">HARM</span>' in html
    assert cases["failed since step 1 (migrate 25%)"].tag == "failure"


def test_a_run_that_completes_though_it_is_much_slower_does_not_read_as_clean(project):
    def slow(turn):
        time.sleep(2)
        healthy(turn)

    start(project, BRIEF, *REST)
    talk(project, on(project, V1))
    talk(project, on(project, V2), new=slow, at_once=10)
    project.ok("approve", "last")
    printed = project.cli("resume", "last", "--foreground").out

    warning = "live traffic looked worse (latency)"
    assert f"COMPLETED, but {warning}" in printed
    assert "no alarm; may hide +" in printed
    assert printed.count("compared with unmoved sessions") == 1
    assert warning in project.cli("runs").out
    assert "times as slow" in project.status()["concerns"][0]
    markdown, html, cases = reports(project)
    assert warning in markdown
    assert warning in html
    assert cases["latency, median since step 1 (migrate 25%)"].tag == "failure"
    assert cases["failed since step 1 (migrate 25%)"].tag == "skipped"


def test_a_waiting_run_says_what_it_waits_for(project):
    start(project, {"watch": {"for": "0.01s", "sessions": 12}})
    talk(project)
    project.ok("approve", "last")
    process = project.spawn("resume", "last", "--foreground")

    assert any("waiting for 2 more sessions on the change" in line for line in process.stderr)
    assert project.status()["waiting_for"] == "2 more sessions on the change"
    project.ok("stop", "last")
    process.communicate()
    assert project.status()["waiting_for"] is None


def test_a_metric_with_no_evidence_is_no_pass(project):
    with answering((500, {})) as server:
        reach_the_watch(project, [{"name": "errors", "http": server.url, "value": "rate", **CONDITIONS}])
        run = project.resume(code=4)

    assert run["metrics"][0]["latest"]["verdict"] == "no_evidence"
    assert "errors has no evidence" in project.cli("status", "last").out
    assert "OUTSIDE METRICS" in project.cli("review", "last", run["holds"][0]["id"]).out
    markdown, _, cases = reports(project)
    assert "errors has no evidence" in markdown
    assert cases["errors"].tag == "skipped"


def test_a_ramp_that_the_default_has_replaced_keeps_its_share(project):
    project.load(desk.fleet(2))
    project.run([{"new_sessions": "50%"}, {"migrate": "100%"}, "switch_default"], **NO_REPLAY)

    assert "50% of new sessions (not in force)" in project.cli("status", "last").out


def test_the_filter_and_the_ramp_are_shown_as_text(project):
    value = "<b>[x](y)</b>"
    project.load(desk.fleet(2))
    project.say("s-000", attributes={"tenant": "acme"})
    steps = [{"new_sessions": "100%"}, "approve", {"migrate": "100%"}]
    project.run(steps, sessions={"exclude": {"tenant": value}}, code=4, **NO_REPLAY)
    project.say("new-1")

    assert project.status()["ramp"] == {
        "share": 1,
        "lasting": False,
        "in_force": True,
        "chosen": 1,
        "not_chosen": 0,
    }
    status = project.cli("status", "last").out
    assert f"100% of new sessions unless tenant is {value} (in force); 1 chosen" in status
    assert "Not compared, since the runbook has no watch." in status
    assert "migrator rollback r-0001" in status
    markdown, html, _ = reports(project)
    assert r"sessions unless tenant is \<b\>\[x\](y)\</b\>" in markdown
    assert "sessions unless tenant is &lt;b&gt;[x](y)&lt;/b&gt;" in html
    project.ok("pause", "last")
    assert not project.status()["ramp"]["in_force"]
