"""Checks that are run again, and holds that must outlast what an operator does meanwhile."""

from tests.support import desk
from tests.support.desk import REFUSAL, V2
from tests.support.model_server import Http
from tests.support.promises import assert_promises_kept


def dearer(asked):
    return "It costs $99 a day." if asked.said[-1].startswith("What") else desk.desk(asked)


def flag_the_one_session(project):
    project.load(desk.fleet(1))
    project.agent.behaviour = lambda asked: dearer(asked) if asked.prompt == V2 else desk.desk(asked)
    assert project.run(code=4)["counts"] == {"flagged": 1}
    project.ok("review", "last", "--kind", "flagged", "--retry")


def test_a_recheck_may_pass_after_its_session_was_accepted(project):
    flag_the_one_session(project)
    project.agent.behaviour = lambda asked: Http(400, "No.")
    assert {hold["kind"] for hold in project.resume(code=4)["holds"]} == {"flagged", "inconclusive"}
    project.ok("review", "last", "--kind", "flagged", "--accept")
    project.agent.behaviour = desk.desk
    project.ok("review", "last", "--kind", "inconclusive", "--retry")

    assert project.resume()["counts"] == {"verified": 1}
    assert_promises_kept(project)


def test_a_recheck_that_passes_closes_the_ticket_of_the_one_before(project):
    flag_the_one_session(project)
    project.agent.behaviour = lambda asked: Http(400, "No.")
    project.resume(code=4)
    project.agent.behaviour = desk.desk
    project.ok("review", "last", "--kind", "inconclusive", "--retry")

    assert project.resume()["holds"] == []


def test_a_recheck_that_never_ran_stays_on_record(project):
    flag_the_one_session(project)

    [failing] = project.ok("stop", "last")["failing"]

    assert (failing["verdict"], failing["reason"]) == ("inconclusive", "its recheck never ran")


def test_rolling_a_reverted_session_back_again_releases_no_hold(project):
    project.load(desk.fleet(4))
    project.agent.behaviour = lambda asked: (
        REFUSAL if (asked.prompt, desk.bike(asked)) == (V2, 1) else desk.desk(asked)
    )
    holds = project.run(code=4)["holds"]

    again = project.cli("rollback", "last", "--session", "s-001")

    assert "Nothing changed" in again.out
    assert project.ok("resume", "last", "--foreground", code=4)["holds"] == holds
    assert project.cli("review", "last", 99).code == 2


def test_a_first_wave_that_checked_nothing_is_no_canary(project):
    project.load(desk.fleet(4))
    project.run(["approve", {"migrate": 1}, {"migrate": "100%"}], patience="1ms", code=4)
    [(first,)] = project.sql("SELECT session_id FROM moves WHERE position = 0")
    project.say(first, desk.user("Book again."), desk.calls("book_bike", "c2", bike=1))
    project.ok("approve", "last")

    run = project.resume(code=4)

    assert run["counts"] == {"pending": 3, "skipped": 1}
    assert "without a canary" in run["holds"][0]["detail"]


def test_a_recheck_that_never_ran_leaves_the_other_checks_of_a_bundle_replayable(project):
    project.load(desk.fleet(2))
    project.agent.behaviour = lambda asked: (
        dearer(asked) if (asked.prompt, desk.bike(asked)) == (V2, 0) else desk.desk(asked)
    )
    project.run(code=4)
    project.ok("review", "last", "--kind", "flagged", "--retry")
    project.ok("rollback", "last")
    project.ok("export", "last", "--out", "b", "--unredacted", "--reason", "A test.")

    assert [report["session_id"] for report in project.ok("replay", "b")] == ["s-001"]


def test_a_few_sessions_with_only_probes_do_not_delay_the_hold_on_inconclusive_replays(project):
    project.load([*(desk.conversation(f"a-{n}", desk.user("Hello?")) for n in range(10)), *desk.fleet(90)])
    project.agent.behaviour = lambda asked: "It is $15." if "Remind" in asked.said[-1] else Http(400, "No.")

    run = project.run(
        [{"migrate": "100%"}], probes=[{"ask": "Remind me of the price?", "includes": [15]}], code=4
    )

    assert run["counts"]["pending"] == 100 - 8
