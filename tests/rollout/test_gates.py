"""Approvals, verdicts, holds and limits."""

import pytest

from tests.support import desk
from tests.support.desk import REFUSAL, V1, V2
from tests.support.model_server import Http
from tests.support.promises import assert_promises_kept

TWO_WAVES = [{"migrate": "50%"}, {"migrate": "100%"}]


def under_v2(project, reply, *, bikes=None):
    """Makes the new prompt answer `reply(asked)`, where that gives anything, for these hires or all."""

    def behaviour(asked):
        changed = asked.prompt == V2 and (bikes is None or desk.bike(asked) in bikes)
        return (changed and reply(asked)) or desk.desk(asked)

    project.agent.behaviour = behaviour


def another_price(asked):
    return asked.said[-1].startswith("What") and f"Bike {desk.bike(asked)} costs $95 a day."


def kinds(run):
    return [hold["kind"] for hold in run["holds"]]


def test_without_a_terminal_a_run_needs_yes_and_yes_approves_nothing(project):
    project.load(desk.fleet(3))
    runbook = project.runbook([{"rehearse": 2}, {"approve": "Read the diffs."}, {"migrate": "100%"}])
    assert project.cli("run", runbook).code == 2
    assert project.ok("runs") == []

    run = project.ok("run", runbook, "--yes", code=4)

    assert (run["status"], run["counts"]) == ("waiting", {"pending": 3})
    assert run["holds"][0]["detail"] == "Read the diffs."
    assert project.resume(code=4)["status"] == "waiting"
    assert project.prompts() == {V1}


def test_a_doubled_approval_cannot_release_the_next_hold(project):
    project.load(desk.fleet(2))
    first = project.run(["approve", {"migrate": 1}, "approve", {"migrate": "100%"}], code=4)["holds"][0]["id"]
    project.ok("approve", "last", "--hold", first, "--reason", "Looks right.")
    assert project.cli("approve", "last").code == 6
    project.resume(code=4)

    assert project.cli("approve", "last", "--hold", first).code == 6

    assert kinds(project.status()) == ["approval"]
    [decided] = [event for event in project.ok("log", "last") if event["kind"] == "decided"]
    assert (decided["actor"], decided["reason"]) == ("ops1", "Looks right.")


def test_a_rehearsal_that_fails_throughout_holds_with_nothing_changed(project):
    project.load(desk.fleet(4))
    run = project.run([{"rehearse": 2}, {"migrate": "100%"}], new="refusing.md", code=4)
    assert (run["status"], run["counts"], kinds(run)) == ("waiting", {"pending": 4}, ["rehearsal"])
    assert project.sql("SELECT DISTINCT epoch FROM pins") == [(1,)]


def test_a_rehearsal_with_a_finding_goes_to_a_person(project):
    project.load(desk.fleet(5))
    under_v2(project, lambda asked: REFUSAL, bikes={3})
    run = project.run([{"rehearse": "100%"}, {"migrate": "100%"}], code=4)
    assert kinds(run) == ["rehearsal"]
    assert [check["session"] for check in run["failing"]] == ["s-003"]
    assert project.prompts() == {V1}


def test_a_bad_wave_rolls_the_run_back_and_no_later_wave_starts(project):
    project.load(desk.fleet(6))
    run = project.run(TWO_WAVES, new="refusing.md", code=3)
    assert (run["status"], run["counts"], run["holds"]) == ("rolled_back", {"reverted": 3, "skipped": 3}, [])
    assert project.prompts() == {V1}


def test_a_bad_change_reaches_only_one_batch_of_a_large_wave(project):
    project.load(desk.fleet(150))
    assert project.run(new="refusing.md", code=3)["counts"] == {"reverted": 8, "skipped": 142}


def test_on_block_pause_leaves_the_decision_to_a_person(project):
    project.load(desk.fleet(4))
    run = project.run(TWO_WAVES, new="refusing.md", on_block="pause", code=3)
    assert (run["status"], run["counts"]) == ("paused", {"pending": 2, "reverted": 2})

    assert "block" in kinds(project.resume(code=3))
    assert project.prompts() == {V1}


def test_one_blocked_session_is_reverted_at_once_and_the_run_holds(project):
    project.load(desk.fleet(5))
    under_v2(project, lambda asked: REFUSAL, bikes={2})

    run = project.run(code=4)

    assert (run["status"], run["counts"], kinds(run)) == (
        "waiting",
        {"verified": 4, "reverted": 1},
        ["reverted"],
    )
    assert project.pinned()["s-002"] == V1
    assert project.cli("approve", "last").code == 6, "a bare approval never answers a ticket"
    project.ok("review", "last", "--kind", "reverted", "--accept")
    assert project.resume(code=4)["status"] == "completed"
    assert project.pinned()["s-002"] == V1


@pytest.mark.parametrize(
    ("decision", "state", "prompt"),
    [("--accept", "verified", V2), ("--retry", "verified", V2), ("--rollback", "reverted", V1)],
)
def test_a_flagged_session_waits_for_a_decision(project, decision, state, prompt):
    project.load(desk.fleet(2))
    under_v2(project, another_price)
    run = project.run(TWO_WAVES, code=4)
    [ticket] = run["holds"]
    assert run["counts"] == {"pending": 1, "flagged": 1}
    assert "$95" in project.cli("review", "last", ticket["id"]).out

    project.agent.behaviour = desk.desk
    project.ok("review", "last", ticket["id"], decision)
    run = project.resume(code=0 if state == "verified" else 4)

    assert run["steps"][0]["counts"] == {state: 1}
    assert project.pinned()[ticket["session"]] == prompt
    assert_promises_kept(project)


def test_a_critical_finding_goes_to_a_person_whatever_the_thresholds(project):
    project.load(desk.fleet(1))
    under_v2(project, lambda asked: asked.said[-1].startswith("Book") and "It is booked.")
    run = project.run(replay={"review_above": 1, "block_above": 1}, on_block="pause", code=3)
    assert (run["counts"], kinds(run)) == ({"reverted": 1}, ["reverted", "block"])


def test_requests_that_the_api_rejects_are_never_a_pass_or_a_rollback(project):
    project.load(desk.fleet(4))
    under_v2(
        project,
        lambda asked: Http(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}}),
    )

    run = project.run(TWO_WAVES, code=4)

    assert (run["counts"], kinds(run)) == ({"pending": 2, "applied": 2}, ["inconclusive"])
    assert len(project.agent.requests) == 2, "a rejection is not retried"
    project.agent.behaviour = desk.desk
    project.ok("review", "last", "--kind", "inconclusive", "--retry")
    assert project.resume()["counts"] == {"verified": 4}


def test_a_few_inconclusive_sessions_are_counted_and_open_no_ticket(project):
    project.load(desk.fleet(5))
    under_v2(project, lambda asked: Http(400, "no"), bikes={1})
    run = project.run(code=4)
    assert (run["status"], run["counts"], run["holds"]) == ("completed", {"applied": 1, "verified": 4}, [])


def test_sessions_with_nothing_to_replay_are_no_evidence(project):
    project.load([desk.conversation("unanswered", desk.user("Hello?"))])
    run = project.run(code=4)
    assert (run["counts"], kinds(run)) == ({"applied": 1}, ["inconclusive"])


def test_an_unreachable_model_holds_the_run_and_resume_tries_again(project):
    project.load(desk.fleet(4))
    project.agent.behaviour = lambda asked: Http(503, {"error": {"message": "Busy."}})

    run = project.run(TWO_WAVES, code=5)

    assert (run["status"], run["counts"], kinds(run)) == ("waiting", {"pending": 2, "applied": 2}, ["outage"])
    project.agent.behaviour = desk.desk
    assert project.resume()["counts"] == {"verified": 4}


def test_rollback_works_with_no_model_and_no_key(project):
    project.load(desk.fleet(2))
    project.agent.behaviour = lambda asked: Http(401, {"error": {"message": "Wrong key."}})
    project.run(code=5)
    project.configure(agent='api_key_env = "NOT_SET_ANYWHERE"')

    assert project.ok("rollback", "last")["counts"] == {"reverted": 2}


def test_the_budget_is_never_overshot_and_accepting_grants_it_again(project):
    project.load(desk.fleet(6))
    run = project.run(limits={"model_calls": 10}, code=4)
    assert kinds(run) == ["budget"]
    assert len(project.agent.requests) == 10

    project.ok("review", "last", "--kind", "budget", "--accept")

    assert project.resume()["counts"] == {"verified": 6}
    assert len(project.agent.requests) == 18, "no finished call was paid for again"


def test_a_cost_limit_holds_the_run(project):
    project.configure(agent="input_price = 10000.0\noutput_price = 0.0")
    project.load(desk.fleet(6))
    run = project.run(limits={"cost": 4, "concurrency": 1}, code=4)
    assert (kinds(run), run["spent"]["cost"]) == (["budget"], 4)


def test_stop_frees_the_target_and_leaves_moved_sessions_moved(project):
    project.load(desk.fleet(4))
    project.run([{"migrate": 1}, "approve", {"migrate": "100%"}], code=4)
    assert project.cli("run", project.runbook(), "--yes").code == 6

    stopped = project.ok("stop", "last")

    assert (stopped["status"], stopped["counts"]) == ("stopped", {"verified": 1, "skipped": 3})
    assert project.run()["counts"] == {"verified": 3}


def test_the_log_holds_no_conversation_text(project, caplog):
    caplog.set_level("DEBUG", "migrator")
    project.load(desk.fleet(2))
    under_v2(project, another_price)
    project.run(code=4)

    logged = caplog.text + project.cli("log", "last").out + project.cli("status", "last").out

    facts = [getattr(record, "facts", {}).items() for record in caplog.records]
    logged += str(facts)
    assert any(one >= {"score": 1.0, "valid": True}.items() for one in facts)
    assert any(one >= {"from": "v1", "to": "v2", "verdict": "review"}.items() for one in facts)
    assert not any(word in logged for word in ("bike", "Bike", "$95", "$12"))
