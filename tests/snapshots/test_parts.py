"""Tests sessions that are too long for the analyst to take whole."""

import json

import pytest

from tests.support import desk
from tests.support.desk import V1, V2, agent, calls, conversation, result, user
from tests.support.model_server import Http, completion

WINDOW = 12_000
TOO_LONG = Http(400, {"error": {"message": "That is more than I can take."}})
NO_REPLAY = {"sample": "0%"}


def turns(count):
    said = [(user(f"Is bike {n} free? " + "Please check. " * 30), agent("It is free.")) for n in range(count)]
    return [message for turn in said for message in turn]


def narrow(asked):
    return TOO_LONG if len(json.dumps(asked.body)) > WINDOW else desk.summary(asked)


def brief(asked):
    """It has room to write about ten turns, and no more."""
    answer = desk.summary(asked)
    return completion(answer[:500], "length") if len(asked.data["turns"]) > 10 else answer


def counts_from_one(asked):
    lines = [desk.outline(turn | {"turn": n}) for n, turn in enumerate(asked.data["turns"], 1)]
    return narrow(asked) if narrow(asked) is TOO_LONG else desk.summary(asked, conversation_context=lines)


@pytest.mark.parametrize("behaviour", [narrow, brief, counts_from_one])
def test_a_long_session_is_summarized_in_parts_says_so_and_moves(project, serve, behaviour):
    project.configure(analyst=serve(behaviour))
    project.load([conversation("s", *turns(60))])

    project.run(replay=NO_REPLAY)

    snapshot = project.ok("snapshot", "show", "s")
    summary = snapshot["summary"]
    assert (project.prompts(), summary["completeness_score"]) == ({V2}, 1)
    assert [line.partition(":")[0] for line in summary["conversation_context"]] == [
        f"Turn {n}" for n in range(1, 61)
    ]
    [warning] = snapshot["validation"]["warnings"]
    assert "parts, each without sight of the others" in warning
    assert "parts, each without sight of the others" in summary["recovery_notes"]
    assert project.ok("snapshot", "validate", "s")["score"] == 1


def test_a_stated_window_is_never_exceeded(project, serve):
    analyst = serve(desk.summary)
    project.configure(
        agent=f'[models.analyst]\nbase_url = "{analyst.url}"\nmodel = "a"\ncontext_tokens = 3000'
    )
    project.load([conversation("s", *turns(60))])
    assert project.ok("snapshot", "take", "s")["validation"]["score"] == 1
    assert [turn["turn"] for asked in analyst.requests for turn in asked.data["turns"]] == list(range(1, 61))


HUGE = "Brakes, gears and tyres. " * 20_000


@pytest.mark.parametrize(
    ("messages", "prompt"),
    [
        ([user(HUGE), agent("Noted.")], V1),
        ([user("Look."), calls("find_bike"), result(HUGE), agent("Found."), *turns(2)], V1),
        ([user("Look."), *[calls("find_bike"), result("free")] * 500, agent("Found.")], V1),
        ([agent(HUGE), *turns(2)], V1),
        (turns(2), HUGE),
    ],
    ids=["a message", "a result", "many calls", "the opening", "the prompt"],
)
def test_one_text_that_is_too_long_is_excerpted_and_the_exact_copy_keeps_it(project, serve, messages, prompt):
    project.configure(analyst=serve(narrow))
    project.load([conversation("s", *messages, prompt=prompt)])
    snapshot = project.ok("snapshot", "take", "s")
    assert "only an excerpt" in snapshot["validation"]["warnings"][-1]
    assert snapshot["exact"]["messages"] == messages


def test_what_an_early_part_found_is_kept_and_dated(project, serve):
    promise = {"action_type": "email", "description": "Send the map.", "priority": "low", "blocking": True}

    def behaviour(asked):
        if narrow(asked) is TOO_LONG or asked.data["turns"][0]["turn"] > 1:
            return narrow(asked)
        return desk.summary(asked, pending_actions=[promise], active_constraints=["No calls."])

    project.configure(analyst=serve(behaviour))
    project.load([conversation("s", *turns(60))])
    summary = project.ok("snapshot", "take", "s")["summary"]
    [action] = summary["pending_actions"]
    assert action["description"].endswith("and perhaps settled since: Send the map.")
    assert summary["active_constraints"] == ["No calls."]


@pytest.mark.parametrize("answer", [TOO_LONG, desk.REFUSAL])
def test_a_part_that_gets_no_summary_keeps_the_session_where_it_is(project, serve, answer):
    analyst = serve(lambda asked: answer if "bike 59 " in asked.said[-1] else narrow(asked))
    project.configure(analyst=analyst)
    project.load([conversation("s", *turns(60))])
    [ticket] = project.run(code=4)["holds"]
    assert (ticket["kind"], project.prompts()) == ("invalid", {V1})
    assert len(analyst.requests) < 30
