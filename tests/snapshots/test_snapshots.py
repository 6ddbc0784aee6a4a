"""Tests what a snapshot contains when there is no analyst."""

import json
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.support import desk
from tests.support.desk import V1, V2, agent, calls, conversation, result, user

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas" / "snapshot-summary.schema.json").read_text())


def take(project, *messages, code=0):
    project.load([conversation("s", *messages)])
    return project.ok("snapshot", "take", "s", code=code)


def test_a_runs_snapshot_has_the_exact_copy_and_a_valid_summary(project):
    project.load([{**desk.hire(1), "metadata": {"shop": "north"}}])
    project.say(
        "s-001", user("I must be back by 6. I prefer a red one."), agent("Noted."), context={"plan": "gold"}
    )
    before = project.ok("show", "s-001")

    run = project.run()
    snapshot = project.ok("snapshot", "show", "s-001")

    assert before.pop("attributes") == {"shop": "north"}  # a run never changes them
    del before["timeline"], before["pin_changes"]  # these are worked out from the turns and the audit log
    assert snapshot["exact"] == before
    assert (before["context"], before["record"]) == ({"plan": "gold"}, {"metadata": {"shop": "north"}})
    assert snapshot["run"] == run["run"]
    summary = snapshot["summary"]
    Draft202012Validator(SCHEMA).validate(summary)
    assert summary["migration_context"] == {
        "reason": "A test.",
        "target_version": "v2",
        "operator_id": "ops1",
    }
    assert (summary["written_by"], summary["completeness_score"]) == ("code", 1)
    assert len(summary["conversation_context"]) == summary["conversation_summary"]["turn_count"] == 3
    assert summary["active_constraints"] == ["I must be back by 6."]
    assert summary["user_state"]["explicit_preferences"] == ["I prefer a red one."]
    assert "extracted by code" in run["method"]


def test_unanswered_calls_and_messages_are_pending(project):
    both = {
        "role": "assistant",
        "tool_calls": [*calls("find_bike", "a")["tool_calls"], *calls("find_bike", "b")["tool_calls"]],
    }
    project.load(
        [
            conversation("call", user("Look."), both, result("free", "a")),
            conversation("message", user("Anyone there?")),
        ]
    )

    [call] = project.ok("snapshot", "take", "call")["summary"]["pending_actions"]
    [message] = project.ok("snapshot", "take", "message")["summary"]["pending_actions"]

    assert (call["blocking"], "call b:" in call["description"]) == (True, True)
    assert "Anyone there?" in message["description"]


def test_a_session_with_no_turns_gets_the_exact_copy_only(project):
    project.load([desk.hire(1), conversation("empty")])
    assert project.run()["counts"] == {"applied": 1, "verified": 1}
    snapshot = project.ok("snapshot", "show", "empty")
    assert (snapshot["summary"], bool(snapshot["validation"]["exemption"])) == (None, True)


def test_a_write_that_timed_out_goes_to_review(project):
    project.load(
        [
            conversation(
                "s",
                user("Book bike 1."),
                calls("book_bike", bike=1),
                result("Error: timed out"),
                agent("It is booked."),
            )
        ]
    )
    run = project.run(code=4)
    assert (run["counts"], project.prompts()) == ({"review": 1}, {V1})
    assert "may have succeeded" in project.ok("snapshot", "show", "s")["summary"]["recovery_notes"]

    project.ok("review", "last", "--kind", "snapshot", "--accept")

    assert project.resume()["counts"] == {"verified": 1}


def test_a_target_can_list_its_read_only_tools(project):
    project.configure(target='read_only_tools = ["book_bike"]')
    assert (
        take(project, user("Book."), calls("book_bike"), result("timed out"))["validation"]["outcome"]
        == "proceed"
    )


def test_sensitive_data_is_marked_and_kept(project):
    snapshot = take(
        project, user("Hi."), agent("Hi."), user("Mail me at rider@example.org, card 4111 1111 1111 1111.")
    )
    notes = snapshot["summary"]["recovery_notes"]
    assert "an email address in turn 2" in notes
    assert "a card or account number in turn 2" in notes
    assert "rider@example.org" in snapshot["exact"]["messages"][-1]["content"]


def test_a_result_whose_call_is_gone_is_kept_and_the_history_called_incomplete(project):
    snapshot = take(project, result("free", "lost"), agent("It is free."), user("Good."), agent("Noted."))
    assert snapshot["exact"]["messages"][0] == result("free", "lost")
    assert snapshot["summary"]["completeness_score"] < 1
    assert "incomplete: message 1 is the result of lost" in project.cli("snapshot", "validate", "s").out


def test_high_risk_asks_for_each_snapshot_and_again_if_the_session_moves_on(project):
    project.load(desk.fleet(2))
    assert project.run(risk="high", code=4)["counts"] == {"review": 2}
    project.say("s-001")
    project.ok("review", "last", "--kind", "sign_off", "--accept")

    run = project.resume(code=4)

    assert [(hold["kind"], hold["session"]) for hold in run["holds"]] == [("sign_off", "s-001")]
    assert project.pinned() == {"s-000": V2, "s-001": V1}


def test_a_damaged_snapshot_is_found_and_never_applied_or_restored(project):
    project.load(desk.fleet(1))
    project.run(risk="high", code=4)
    project.sql("UPDATE snapshot_contents SET exact = replace(exact, '$12', '$13')")
    assert project.cli("snapshot", "validate", "s-000").code == 3
    assert project.cli("restore", "s-000").code == 3

    project.ok("review", "last", "--kind", "sign_off", "--accept")

    assert project.resume(code=4)["counts"] == {"review": 1}
    assert project.prompts() == {V1}
    assert project.ok("snapshot", "validate", "s-000")["valid"]
