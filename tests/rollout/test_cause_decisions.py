"""Tests each condition of noting a cause and of deciding it, with all the others met."""

import pytest

from migrator.core.errors import ConflictError, InputError
from migrator.core.findings import Severity
from migrator.core.holds import Decision, HoldKind
from migrator.core.runs import RunStatus
from migrator.core.suspects import Suspect
from migrator.rollout.causes import accepted_causes, decide_cause
from migrator.rollout.rollback import roll_back
from tests.support.desk import V1
from tests.support.stepper import OPERATOR, OTHER, RUN, SESSION, finding, report

FIRST = "c-00000001"
SECOND = "c-00000002"


@pytest.fixture
def moved(stepper):
    return stepper.start().migrate()


@pytest.fixture
def flagged(moved):
    """One session is flagged for the first cause."""
    moved.conclude(moved.check(), report("review", finding(FIRST)))
    return moved


def decide(stepper, cause_id=FIRST, decision=Decision.ACCEPT, actor=OPERATOR):
    stepper.write(decide_cause, RUN, cause_id, decision, actor)


def causes(stepper):
    return {cause.id: cause for cause in stepper.read(lambda tx: tx.causes.all(RUN))}


# Noting


def test_a_cause_is_logged_once_and_waits_for_a_decision(flagged):
    flagged.conclude(flagged.check(OTHER), report("review", finding(FIRST)))
    cause = causes(flagged)[FIRST]
    assert (len(flagged.logged("cause")), cause.session_ids, cause.decision) == (1, [SESSION, OTHER], None)


def test_an_example_is_the_first_turn_that_shows_its_own_cause(moved):
    later = finding(SECOND).model_copy(update={"turn_index": 2})
    moved.conclude(moved.check(), report("review", finding(FIRST), later))
    assert {id_: cause.examples[0].turn for id_, cause in causes(moved).items()} == {FIRST: 1, SECOND: 2}


def test_a_cause_that_a_recheck_does_not_show_is_gone(flagged):
    flagged.conclude(flagged.reopen(), report("pass"))
    assert causes(flagged) == {}


def test_a_cause_that_the_runbook_accepts_needs_no_decision(stepper):
    stepper.start(accept=[FIRST]).migrate()
    assert stepper.read(accepted_causes, stepper.run) == {FIRST}

    stepper.conclude(stepper.check(), report("pass", finding(FIRST, accepted=True)))
    assert causes(stepper)[FIRST].outcome == "accepted by the runbook"


# What may be decided


@pytest.mark.parametrize(
    ("cause_id", "decision", "words"),
    [(SECOND, Decision.ACCEPT, "has no cause"), (FIRST, Decision.RETRY, "takes accept or rollback")],
)
def test_a_decision_that_makes_no_sense_is_refused(flagged, cause_id, decision, words):
    with pytest.raises(InputError, match=words):
        decide(flagged, cause_id, decision)


def test_a_cause_is_decided_once(flagged):
    decide(flagged)
    with pytest.raises(ConflictError, match="already accepted by ops1"):
        decide(flagged, decision=Decision.ROLLBACK)


def test_a_run_that_is_over_can_be_rolled_back_for_a_cause_but_accepts_none(flagged):
    flagged.update(status=RunStatus.STOPPED)
    with pytest.raises(ConflictError, match="no more decisions"):
        decide(flagged)

    decide(flagged, decision=Decision.ROLLBACK)
    assert (flagged.run.status, flagged.prompt(OTHER)) == ("rolled_back", V1)


@pytest.mark.parametrize(("given", "logged"), [("", f"cause {FIRST}"), ("Too dear.", "Too dear.")])
def test_a_rollback_for_a_cause_has_a_reason(flagged, given, logged):
    decide(flagged, decision=Decision.ROLLBACK, actor=OPERATOR.because(given))
    assert flagged.logged("rolled_back")[0].reason == logged


# Accepting


def test_accepting_a_cause_frees_its_session_to_be_checked_again_and_verifies_nothing(flagged):
    suspect = Suspect(OTHER, 0, 1, 1, new_worse=2, causes=(FIRST,))
    flagged.write(lambda tx: tx.suspects(RUN).put(suspect))

    decide(flagged)

    assert (flagged.move().state, flagged.check().verdict, flagged.holds()) == ("applied", None, [])
    assert flagged.read(lambda tx: tx.suspects(RUN).get(suspect)) is None


def test_a_session_with_two_causes_is_held_until_both_are_accepted(moved):
    moved.conclude(moved.check(), report("review", finding(FIRST), finding(SECOND)))
    moved.hold(HoldKind.REHEARSAL)

    decide(moved)
    assert (moved.move().state, moved.holds()) == ("flagged", ["flagged", "rehearsal"])

    decide(moved, SECOND)
    assert (moved.move().state, moved.holds()) == ("applied", [])


def test_accepting_a_cause_leaves_a_ticket_that_is_about_something_else(flagged):
    flagged.hold(HoldKind.INVALID, SESSION)
    decide(flagged)
    assert flagged.holds() == ["invalid"]


def test_a_cause_can_be_accepted_though_the_move_of_its_session_is_gone(flagged):
    flagged.project.sql("DELETE FROM moves")
    decide(flagged)
    assert causes(flagged)[FIRST].decision == "accept"


def test_a_session_that_a_cause_rolled_back_moves_again_from_the_start(moved):
    moved.conclude(moved.check(), report("block", finding(FIRST, Severity.CRITICAL)))
    decide(moved)
    assert (moved.move().state, moved.move().applied_at, moved.prompt()) == ("pending", None, V1)


def test_a_session_that_a_person_rolled_back_stays_rolled_back(flagged):
    flagged.write(lambda tx: roll_back(tx, RUN, OPERATOR, session_id=SESSION))
    decide(flagged)
    assert flagged.move().state == "reverted"


def test_only_a_session_that_is_rolled_back_is_put_back(flagged):
    flagged.project.sql("UPDATE moves SET state = 'verified'")
    flagged.write(lambda tx: tx.causes.record_rollback(RUN, SESSION))
    decide(flagged)
    assert flagged.move().state == "verified"


@pytest.mark.parametrize(("hold", "failed_gate"), [(HoldKind.BLOCK, False), (HoldKind.BUDGET, True)])
def test_accepting_a_cause_lets_the_gate_look_again_only_if_it_blocks(flagged, hold, failed_gate):
    flagged.hold(hold)
    flagged.update(failed_gate=True)
    decide(flagged)
    assert (flagged.run.failed_gate, hold in flagged.holds()) == (failed_gate, failed_gate)


@pytest.mark.parametrize(
    ("before", "holds", "after"),
    [
        (RunStatus.WAITING, [], "running"),
        (RunStatus.WAITING, [HoldKind.BUDGET], "waiting"),
        (RunStatus.PAUSED, [], "paused"),
    ],
)
def test_a_run_goes_on_if_only_the_cause_kept_it_waiting(flagged, before, holds, after):
    for kind in holds:
        flagged.hold(kind)
    flagged.update(status=before)
    decide(flagged)
    assert flagged.run.status == after
