"""Tests each condition of switching the default and of the sweep after it, with all the others met."""

from dataclasses import replace

import pytest

from migrator.core.holds import HoldKind
from migrator.core.runs import RunStatus
from migrator.rollout import switch_default
from migrator.rollout.plan.cohort import find_cohort
from tests.support import desk
from tests.support.desk import V1, V2, V3
from tests.support.stepper import RUN

SWITCH = ["switch_default"]
OBSTACLES = {
    "paused": lambda stepper: stepper.update(status=RunStatus.PAUSED),
    "rolled back": lambda stepper: stepper.update(status=RunStatus.ROLLED_BACK),
    "window closed": lambda stepper: stepper.close_window(),
}


@pytest.fixture
def due(stepper):
    """A run that is about to switch, and a session that began after the run did."""
    stepper.start(SWITCH, window="1h").project.say("late")
    return stepper


def late_cohort(stepper):
    enrolled = set(stepper.read(lambda tx: tx.moves.session_ids(RUN)))
    return stepper.wait(find_cohort(stepper.context, stepper.run.migration, excluding=enrolled))


def switch(stepper, **changes):
    stepper.write(switch_default._switch, RUN, replace(late_cohort(stepper), **changes))


def switch_and_sweep(stepper):
    stepper.wait(switch_default.switch_default_and_enrol(stepper.context, stepper.run))


def default_prompt(stepper):
    return stepper.read(lambda tx: tx.instructions.get(tx.pins.default("default").digest).prompt)


def test_the_default_switches_and_only_new_sessions_are_enrolled(due):
    switch_and_sweep(due)
    assert default_prompt(due) == V2
    assert due.read(lambda tx: tx.moves.session_ids(RUN))[2:] == ["late"]
    assert [event.detail for event in due.logged("sweep")] == ["1 session began or woke meanwhile"]


@pytest.mark.parametrize("obstacle", OBSTACLES.values(), ids=OBSTACLES)
def test_the_default_stays_if_the_run_may_not_go_on(due, obstacle):
    obstacle(due)
    switch(due)
    assert default_prompt(due) == V1


@pytest.mark.parametrize("obstacle", OBSTACLES.values(), ids=OBSTACLES)
def test_no_session_is_enrolled_if_the_run_may_not_go_on(due, obstacle):
    switch(due)
    obstacle(due)
    switch_and_sweep(due)
    assert due.move("late") is None


def test_a_switch_that_is_delivered_twice_is_made_once(due):
    switch(due)
    switch(due)
    assert len(due.logged("default")) == 1


def test_a_sweep_that_is_delivered_twice_is_made_once(due):
    switch(due)
    cohort = late_cohort(due)
    due.write(switch_default._finish_sweep, RUN, 0, cohort)
    due.write(switch_default._finish_sweep, RUN, 0, cohort)
    assert len(due.logged("sweep")) == 1


def test_a_sweep_waits_for_a_switch_that_was_prevented(due):
    due.write(switch_default._finish_sweep, RUN, 0, late_cohort(due))
    assert due.move("late") is None

    switch_and_sweep(due)
    assert due.move("late").state == "pending"


def test_the_source_is_listed_once_where_the_switch_is_already_made(due, monkeypatch):
    switch(due)
    searches = []
    monkeypatch.setattr(
        switch_default,
        "find_cohort",
        lambda *given, **named: searches.append(1) or find_cohort(*given, **named),
    )
    switch_and_sweep(due)
    assert len(searches) == 1


def test_a_target_with_no_default_is_given_none(due):
    due.project.sql("DELETE FROM defaults")
    switch(due)
    assert due.project.sql("SELECT * FROM defaults") == []


def test_a_default_that_the_runbook_does_not_change_is_left(stepper):
    others = [desk.hire(number, V3) for number in range(1, 4)]
    stepper.project.ok("adopt", "--instructions", "v3.md")
    switch_and_sweep(stepper.start(SWITCH, [desk.hire(0), *others]))

    assert (default_prompt(stepper), stepper.run.prior_default_digest) == (V3, None)
    assert "does not change" in stepper.logged("default")[0].detail


def test_unhooked_turns_hold_the_switch_in_production(stepper):
    stepper.project.configure(target="production = true")
    switch(stepper.start(SWITCH, replay={"judge": "rules"}), unhooked={"s-000": 1})
    assert (default_prompt(stepper), stepper.holds()) == (V1, [HoldKind.UNHOOKED])


def test_a_session_with_no_pin_keeps_the_old_default(due):
    due.project.sql("DELETE FROM pins WHERE session_id = 'late'")
    switch(due)
    assert due.prompt("late") == V1
