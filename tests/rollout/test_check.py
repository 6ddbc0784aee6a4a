"""Each condition of running one queued check, with all the others met."""

from dataclasses import replace

import pytest

from migrator.core.errors import UnreadableError
from migrator.core.holds import HoldKind
from migrator.core.runs import RunStatus
from migrator.core.suspects import Suspect
from migrator.rollout import check as checking
from tests.support import desk
from tests.support.model_server import Http
from tests.support.stepper import OTHER, RUN, SESSION

REHEARSAL = [{"rehearse": "100%"}, {"migrate": "100%"}]
UNREADABLE = "its transcript could not be read"


@pytest.fixture
def moved(stepper):
    """Two sessions have moved, and their checks are queued."""
    return stepper.start().migrate()


def inputs(stepper, step=0):
    check = stepper.check(step=step)
    return stepper.read(lambda tx: tx.checks.inputs(check))


def result(stepper, step=0):
    """Runs the check, and returns its verdict and how many turns it judged."""
    stepper.run_check(step=step)
    check = stepper.check(step=step)
    return check.verdict, check.turns


OBSTACLES = {
    "paused": lambda stepper: stepper.update(status=RunStatus.PAUSED),
    "model down": lambda stepper: stepper.hold(HoldKind.OUTAGE),
    "dropped": lambda stepper: stepper.write(lambda tx: tx.checks.drop_queued(RUN)),
    "finished": lambda stepper: stepper.project.sql("UPDATE checks SET verdict = 'review'"),
    "no move": lambda stepper: stepper.project.sql("DELETE FROM moves"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES.values(), ids=OBSTACLES)
def test_a_check_that_is_not_due_asks_no_model_and_gives_no_verdict(moved, obstacle):
    obstacle(moved)
    moved.run_check()
    assert (moved.project.agent.requests, moved.logged("checked")) == ([], [])


def test_a_check_stays_queued_when_the_model_refuses_the_key(moved):
    moved.project.agent.behaviour = lambda asked: Http(401, {"error": {"message": "Bad key."}})
    assert result(moved) == (None, 0)
    assert moved.holds() == [HoldKind.OUTAGE]


def test_a_bug_makes_a_check_inconclusive(moved, monkeypatch):
    monkeypatch.setattr(checking.Checker, "run", lambda checker: 1 / 0)
    assert result(moved) == ("inconclusive", 0)


@pytest.mark.parametrize(("judge", "asked"), [("analyst", True), ("rules", False)])
def test_the_analyst_is_asked_only_if_it_is_the_judge(stepper, serve, judge, asked):
    analyst = serve(lambda asked: "No idea.")
    stepper.project.configure(analyst=analyst)
    stepper.project.agent.behaviour = lambda asked: "Very well, that is fine."
    greeting = desk.conversation(SESSION, desk.user("Hello."), desk.agent("Noted."))
    stepper.start(REHEARSAL, [greeting], replay={"judge": judge}).run_check()
    assert bool(analyst.requests) == asked


# What it reads


def test_a_move_is_checked_on_its_snapshot_and_not_on_later_turns(moved):
    moved.project.say(SESSION)
    assert result(moved) == ("pass", 2)
    assert (inputs(moved)["snapshot"], inputs(moved)["transcript"]) == (moved.move().snapshot_id, None)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE snapshot_contents SET exact = replace(exact, '$12', '$13')",
        "UPDATE moves SET state = 'pending', snapshot_id = NULL",
    ],
    ids=["altered", "none"],
)
def test_a_check_without_its_snapshot_is_inconclusive(moved, damage):
    moved.project.sql(damage)
    assert result(moved) == ("inconclusive", 0)
    assert moved.check().note == UNREADABLE


def test_a_rehearsal_of_a_session_that_is_gone_is_inconclusive(stepper):
    stepper.start(REHEARSAL).project.sql("DELETE FROM transcripts")
    assert result(stepper) == ("inconclusive", 0)
    assert stepper.check().note == UNREADABLE


def test_a_rehearsal_of_a_session_that_its_source_cannot_read_is_inconclusive(stepper, monkeypatch):
    async def read(source, session_id):
        raise UnreadableError("row 3 is not valid JSON")

    monkeypatch.setattr(type(stepper.start(REHEARSAL).context.source), "read", read)
    assert result(stepper) == ("inconclusive", 0)
    assert stepper.check().note == UNREADABLE


def test_a_check_is_told_of_the_accepted_causes_and_of_no_obstacle(stepper):
    stepper.start(accept=["c-00000001"]).migrate().run_check()
    assert (inputs(stepper)["accepted"], inputs(stepper)["obstacle"]) == (["c-00000001"], "")


def test_a_rehearsal_is_inconclusive_if_the_new_prompt_would_have_a_hole(stepper):
    stepper.project.write("v2.md", "You serve {{customer}}.")
    assert result(stepper.start(REHEARSAL)) == ("inconclusive", 0)
    assert "{{customer}}" in stepper.check().note


def test_probes_are_asked_whatever_would_keep_a_session_from_being_replayed(moved, monkeypatch):
    monkeypatch.setattr(checking, "reason_to_stay", lambda *given: "a reason to stay")
    moved.queue("probe")
    moved.run_check(step=1)
    assert inputs(moved, 1)["obstacle"] == ""


def test_a_reopened_check_reads_what_it_read_before_and_a_retry_reads_afresh(stepper):
    stepper.start(REHEARSAL).run_check()
    stepper.project.say(SESSION)

    stepper.reopen()
    assert result(stepper) == ("pass", 2)

    stepper.project.sql("UPDATE checks SET attempt = 2, verdict = NULL")
    assert result(stepper) == ("pass", 3)


def test_the_old_side_has_the_note_that_the_session_had_before_it_moved(stepper):
    stepper.start(REHEARSAL, handover="A new note.")
    stepper.project.sql("UPDATE pins SET handover = 'An old note.'")
    stepper.run_check()
    stepper.update(step=1)
    stepper.write(lambda tx: tx.steps.begin(tx.now, RUN, 1))
    stepper.migrate().run_check(step=1)

    assert [inputs(stepper, step)["old_handover"] for step in (0, 1)] == ["An old note."] * 2


# A watch


@pytest.fixture
def watched(stepper):
    """Turns 1 and 2 were imported, turn 3 had the old instructions, and turns 4 and 5 the new."""
    stepper.start([{"migrate": "100%"}, {"watch": "1h"}, {"watch": "1h"}]).project.say(SESSION)
    stepper.migrate()
    for _ in range(2):
        stepper.project.say(SESSION)
    stepper.update(step=1)
    stepper.queue("watch")
    return stepper


def test_a_watch_checks_only_the_turns_that_the_run_served(watched):
    assert result(watched, 1) == ("pass", 2)
    assert (inputs(watched, 1)["watched"], inputs(watched, 1)["snapshot"]) == ([4, 5], None)


def finish_the_first_watch(stepper):
    stepper.run_check(step=1)
    stepper.write(lambda tx: tx.steps.begin(tx.now, RUN, 1))
    stepper.write(lambda tx: tx.steps.end(tx.now, RUN, 1, ""))
    stepper.update(step=2)


def test_a_watch_leaves_out_the_turns_of_an_earlier_one(watched):
    finish_the_first_watch(watched)
    watched.project.say(SESSION)
    watched.queue("watch", step=2)
    watched.run_check(step=2)
    assert inputs(watched, 2)["watched"] == [6]


def test_a_reopened_watch_keeps_to_its_turns_though_its_step_is_over(watched):
    finish_the_first_watch(watched)
    watched.reopen(step=1)
    assert result(watched, 1) == ("pass", 2)


# Suspects


@pytest.mark.parametrize(("status", "verdict"), [(RunStatus.RUNNING, None), (RunStatus.STOPPED, "pass")])
def test_a_pass_is_reopened_when_its_suspect_is_confirmed_unless_the_run_is_over(moved, status, verdict):
    moved.run_check()
    suspect = Suspect(SESSION, 0, 1, 1, new_worse=5, causes=("c-00000001",))
    moved.write(lambda tx: tx.suspects(RUN).put(suspect))
    moved.update(status=status)

    assert moved.write(checking._record_pair, RUN, replace(suspect, session_id=OTHER, new_worse=15))

    assert moved.check().verdict == verdict
