"""Tests each condition of storing a verdict and of acting on it, with all the others met."""

from dataclasses import replace

import pytest

from migrator.core.findings import Severity
from migrator.core.holds import Decision, HoldKind
from migrator.core.suspects import Suspect
from migrator.rollout.causes import decide_cause
from migrator.rollout.commands import decide_holds
from migrator.rollout.rollback import roll_back
from tests.support.desk import V1, V2
from tests.support.stepper import OPERATOR, OTHER, RUN, SESSION, finding, report

CAUSE = "c-00000001"
FIRM = finding(severity=Severity.CRITICAL)
INTENDED = finding("c-00000002", Severity.CRITICAL, expected=True)
SUSPECT = Suspect(SESSION, 0, 1, 1, new_worse=2, causes=(CAUSE,))


@pytest.fixture
def moved(stepper):
    """Two sessions have moved, and their checks are queued."""
    return stepper.start().migrate()


@pytest.fixture
def flagged(moved):
    moved.conclude(moved.check(), report("review", finding()))
    return moved


def state_prompt_and_holds(stepper):
    return stepper.move().state, stepper.prompt(), stepper.holds()


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (report("pass"), ("verified", V2, [])),
        (report("inconclusive"), ("applied", V2, [])),
        (report("review"), ("flagged", V2, ["flagged"])),
        (report("review", finding()), ("flagged", V2, ["flagged"])),
        (report("block", finding()), ("flagged", V2, ["flagged"])),
        (report("block", FIRM), ("reverted", V1, ["reverted"])),
        (report("review", INTENDED), ("flagged", V2, ["expected"])),
        (report("review", INTENDED, finding()), ("flagged", V2, ["flagged"])),
        (report("block", INTENDED, FIRM), ("reverted", V1, ["reverted"])),
    ],
)
def test_what_a_verdict_does_to_a_session_that_has_moved(moved, outcome, expected):
    moved.conclude(moved.check(), outcome)
    assert state_prompt_and_holds(moved) == expected
    assert (moved.check().verdict, moved.check().critical) == (outcome.verdict, expected[0] == "reverted")


@pytest.mark.parametrize(
    ("kind", "verdict", "reason"),
    [
        ("probe", "pass", "the reason for pass"),
        ("watch", "pass", ""),
        ("rehearse", "pass", ""),
        ("probe", "inconclusive", "inconclusive: the reason for inconclusive"),
        ("verify", "inconclusive", "inconclusive: the reason for inconclusive"),
    ],
)
def test_only_a_replay_that_passed_verifies_a_move(moved, kind, verdict, reason):
    moved.conclude(moved.queue(kind), report(verdict))
    assert (moved.move().state, moved.move().reason) == ("applied", reason)


@pytest.mark.parametrize(
    ("outcome", "detail"),
    [
        (report("review"), "the reason for review"),
        (report("review", finding(), finding("c-00000002", accepted=True)), f"It differs (cause {CAUSE})"),
    ],
)
def test_a_ticket_names_the_causes_that_are_open(moved, outcome, detail):
    moved.conclude(moved.check(), outcome)
    assert moved.move().reason == detail


# A verdict that comes too late


def test_a_verdict_that_is_delivered_twice_counts_once(moved):
    check = moved.check()
    moved.conclude(check, report("review", finding()))
    moved.conclude(check, report("pass"))
    assert (moved.check().verdict, moved.move().state) == ("review", "flagged")


def test_the_verdict_of_an_earlier_attempt_does_not_stand_for_a_retry(moved):
    first = moved.check()
    moved.conclude(first, report("review", finding()))
    moved.write(lambda tx: tx.checks.requeue_flagged(RUN, SESSION))
    moved.conclude(first, report("pass"))
    assert (moved.check().verdict, moved.move().state) == (None, "flagged")


def test_a_verdict_after_a_rollback_is_dropped(moved):
    check = moved.check()
    moved.write(roll_back, RUN, OPERATOR)
    moved.conclude(check, report("pass"))
    assert (moved.logged("checked"), moved.move().state) == ([], "reverted")


def test_a_check_runs_again_if_its_cause_was_accepted_meanwhile(flagged):
    flagged.write(decide_cause, RUN, CAUSE, Decision.ACCEPT, OPERATOR)
    suspect = replace(SUSPECT, session_id=OTHER)
    flagged.write(lambda tx: tx.suspects(RUN).put(suspect))

    flagged.conclude(flagged.check(OTHER), report("block", FIRM))

    assert (flagged.check(OTHER).verdict, flagged.prompt(OTHER)) == (None, V2)
    assert flagged.read(lambda tx: tx.suspects(RUN).get(suspect)) is None


@pytest.mark.parametrize(
    ("stored", "verdict"),
    [([], "pass"), ([SUSPECT], "pass"), ([replace(SUSPECT, confirmed=True)], None)],
    ids=["forgotten", "unconfirmed", "confirmed"],
)
def test_a_check_does_not_pass_if_its_suspect_was_confirmed_meanwhile(moved, stored, verdict):
    for suspect in stored:
        moved.write(lambda tx, one: tx.suspects(RUN).put(one), suspect)
    moved.conclude(moved.check(), report("pass"), [SUSPECT])
    assert moved.check().verdict == verdict


# A second verdict on one session


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (report("pass"), ("verified", V2, [])),
        (report("inconclusive"), ("flagged", V2, ["flagged"])),
        (report("review", INTENDED), ("flagged", V2, ["expected"])),
        (report("block", FIRM), ("reverted", V1, ["reverted"])),
    ],
)
def test_a_recheck_replaces_the_ticket_of_a_flagged_session(flagged, outcome, expected):
    flagged.conclude(flagged.reopen(), outcome)
    assert state_prompt_and_holds(flagged) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("pass", "pass", ("verified", V2, [])),
        ("pass", "inconclusive", ("flagged", V2, ["flagged"])),
        ("inconclusive", "pass", ("flagged", V2, ["flagged"])),
    ],
)
def test_a_flagged_session_is_verified_only_once_every_retried_check_has_passed(
    moved, first, second, expected
):
    moved.conclude(moved.check(), report("inconclusive"))
    moved.conclude(moved.queue("watch"), report("review", finding()))
    moved.write(decide_holds, RUN, [1], Decision.RETRY, OPERATOR)

    moved.conclude(moved.check(), report(first))
    assert moved.move().state == "flagged"

    moved.conclude(moved.check(step=1), report(second))
    assert state_prompt_and_holds(moved) == expected


def test_a_pass_does_not_clear_the_flag_of_another_check(flagged):
    flagged.conclude(flagged.queue("watch"), report("pass"))
    assert state_prompt_and_holds(flagged) == ("flagged", V2, ["flagged"])


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (report("pass"), ("verified", V2, [])),
        (report("inconclusive"), ("verified", V2, [])),
        (report("review", finding()), ("flagged", V2, ["flagged"])),
        (report("block", FIRM), ("reverted", V1, ["reverted"])),
    ],
)
def test_what_a_second_verdict_does_to_a_verified_session(moved, outcome, expected):
    moved.conclude(moved.check(), report("pass"))
    moved.conclude(moved.reopen(), outcome)
    assert state_prompt_and_holds(moved) == expected


@pytest.mark.parametrize(
    ("outcome", "holds"),
    [
        (report("pass"), []),
        (report("review", finding()), ["reverted"]),
        (report("block", FIRM), ["reverted"]),
    ],
)
def test_no_verdict_puts_back_a_session_that_a_person_rolled_back(moved, outcome, holds):
    moved.conclude(moved.check(), report("pass"))
    moved.write(lambda tx: roll_back(tx, RUN, OPERATOR, session_id=SESSION))

    moved.conclude(moved.reopen(), outcome)

    assert state_prompt_and_holds(moved) == ("reverted", V1, holds)
    assert not moved.write(lambda tx: tx.causes.pop_rollback(RUN, SESSION))


def test_a_session_that_a_cause_rolled_back_is_noted_so_that_it_can_be_put_back(moved):
    moved.conclude(moved.check(), report("block", FIRM))
    assert moved.write(lambda tx: tx.causes.pop_rollback(RUN, SESSION))


# Rehearsals


@pytest.mark.parametrize(
    ("step_now", "outcome", "holds"),
    [
        (0, report("block", FIRM), []),
        (1, report("block", FIRM), [HoldKind.REHEARSAL]),
        (1, report("pass"), []),
    ],
)
def test_a_rehearsal_touches_no_session_and_holds_the_run_if_it_fails_late(stepper, step_now, outcome, holds):
    stepper.start([{"rehearse": "100%"}, {"migrate": "100%"}]).update(step=step_now)
    stepper.conclude(stepper.check(), outcome)
    assert state_prompt_and_holds(stepper) == ("pending", V1, holds)
