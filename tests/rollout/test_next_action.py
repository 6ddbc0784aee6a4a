"""What `next_action` decides, for each state of a run."""

from dataclasses import fields, replace
from unittest.mock import ANY

import pytest

from migrator.core.checks import CheckTotals
from migrator.core.holds import HoldKind
from migrator.core.instructions import PartialInstructions
from migrator.core.jobs import Job
from migrator.core.migration import Migration
from migrator.core.runbook import Runbook
from migrator.core.runs import Run, RunStatus, StepRecord
from migrator.rollout.actions import (
    BeginStep,
    BlockRun,
    CloseWindow,
    EndRun,
    ExecuteJob,
    FinishStep,
    LiftHold,
    OpenHold,
    QueueStepWork,
    SetStatus,
    StopDriving,
    SwitchDefaultAndEnrol,
    WaitForHolds,
    WaitForTime,
)
from migrator.rollout.next_action import next_action
from migrator.rollout.run_state import RunState

NOW = 1000.0
PREPARED = StepRecord(0, started_at=NOW - 10, ended_at=None, prepared=True, checkable=0, note="")
BEGUN = replace(PREPARED, prepared=False)

MIGRATE = {"migrate": "100%"}
REHEARSE = {"rehearse": 5}
WATCH = {"watch": "1m"}
APPROVE = "approve"
SWITCH = "switch_default"
CLOSED = {"window": "1s"}
NOT_YET_OPEN = {"window": {"from": "1970-01-01T01:00:00Z"}}
ALREADY_OPEN = {"window": {"from": "1970-01-01T00:00:01Z"}}
UNSAMPLED = {"replay": {"sample": "0%"}}

PASSED = CheckTotals(passed=4)
FIRM = CheckTotals(passed=2, blocked=2, critical=2)
UNCLEAR = CheckTotals(passed=2, inconclusive=2)


def state(*steps, at=0, status=RunStatus.RUNNING, keys=None, analyst=False, **changes):
    """Returns a run whose step is prepared and has nothing left to do, with these changes."""
    required = {"version": 1, "name": "n", "reason": "r", "from": "v1", "to": "v2", "steps": list(steps)}
    runbook = Runbook.model_validate(required | (keys or {}))
    migration = Migration(
        runbook=runbook,
        old=PartialInstructions(label="v1"),
        new=PartialInstructions(label="v2"),
        analyst=analyst,
    )
    unread = dict.fromkeys(field.name for field in fields(Run))
    run = replace(Run(**unread), id="r", migration=migration, status=status, started_at=0, step=at)
    flags = {field.name: False for field in fields(RunState) if field.type is bool}
    quiet = {
        "step_record": PREPARED,
        "holds": {},
        "accepted": {},
        "due_moves": [],
        "queued_checks": [],
        "queued_step": 0,
    }
    return RunState(run=run, now=NOW, **{"tally": CheckTotals(), **flags, **quiet, **changes})


def held(*steps, by, **changes):
    return state(*steps, status=RunStatus.WAITING, holds={by: None}, **changes)


def moves(together=16, concurrency=16):
    return ExecuteJob(Job("r", 0, "move", ("a",), concurrency, together))


def checks(step=0):
    return ExecuteJob(Job("r", step, "check", ("b",), 16))


def no_evidence(why):
    return OpenHold(HoldKind.INCONCLUSIVE, f"No evidence: {why}.")


def accepted(kind):
    return {kind: "ops1"}


NOTHING_CHECKED = FinishStep("nothing was checked")
NO_TURN_SERVED = no_evidence("no turn was served under the new instructions")
BLOCK = BlockRun("migrate 100%: 2 of 4 checked have a firm cause")
WINDOW_HOLD = OpenHold(HoldKind.WINDOW, "The window opens at 1970-01-01T01:00:00.000+00:00.", 3600)
NO_CANARY = {"wave_has_sessions": True, "waves_unchecked": True, "any_unapplied": True}

CASES = {
    # The run as a whole
    **{
        status: (state(MIGRATE, status=status, due_moves=["a"]), StopDriving())
        for status in RunStatus
        if not status.needs_driver
    },
    "a hold makes it wait": (state(MIGRATE, holds={HoldKind.FLAGGED: None}), SetStatus(RunStatus.WAITING)),
    "no hold lets it run": (state(MIGRATE, status=RunStatus.WAITING), SetStatus(RunStatus.RUNNING)),
    "a hold's time is up": (state(MIGRATE, holds={HoldKind.OUTAGE: NOW}), LiftHold(HoldKind.OUTAGE)),
    "a hold's time is not up": (
        state(MIGRATE, holds={HoldKind.OUTAGE: NOW + 1}),
        SetStatus(RunStatus.WAITING),
    ),
    "all steps are done": (state(MIGRATE, at=1), EndRun(RunStatus.COMPLETED)),
    "all are done but a hold is open": (held(MIGRATE, at=1, by=HoldKind.SNAPSHOT), WaitForHolds()),
    "all are done but a check is reopened": (state(MIGRATE, at=1, queued_checks=["b"]), checks()),
    "all are done but a session is put back": (
        state(MIGRATE, at=1, any_to_move_again=True, wave_unfinished=True),
        WaitForTime(),
    ),
    # Opening a step
    "a step has not begun": (state(MIGRATE, step_record=None), BeginStep()),
    "a step has begun": (state(MIGRATE, step_record=BEGUN, due_moves=["a"]), QueueStepWork()),
    "a ticket keeps a step shut": (held(MIGRATE, step_record=BEGUN, by=HoldKind.SNAPSHOT), WaitForHolds()),
    "a reopened check comes first": (
        state(MIGRATE, MIGRATE, at=1, step_record=BEGUN, queued_checks=["b"]),
        checks(),
    ),
    "a watch is not over": (state(WATCH, step_record=BEGUN), WaitForTime()),
    "a watch is over": (state(WATCH, step_record=replace(BEGUN, started_at=NOW - 60)), QueueStepWork()),
    "a switch": (state(SWITCH, step_record=BEGUN), SwitchDefaultAndEnrol()),
    "a switch that nothing has tried": (
        state(SWITCH, step_record=BEGUN, waves_moved_nothing=True),
        OpenHold(
            HoldKind.APPROVAL, "No session is on the new instructions. Switch the default all the same?"
        ),
    ),
    "an untried switch is approved": (
        state(SWITCH, step_record=BEGUN, waves_moved_nothing=True, accepted=accepted(HoldKind.APPROVAL)),
        SwitchDefaultAndEnrol(),
    ),
    # Approval
    "an approval is asked for": (state(APPROVE), OpenHold(HoldKind.APPROVAL, "Approve to go on.")),
    "an approval has its own words": (state({"approve": "Sure?"}), OpenHold(HoldKind.APPROVAL, "Sure?")),
    "an approval is awaited": (held(APPROVE, by=HoldKind.APPROVAL), WaitForHolds()),
    "an approval is given": (state(APPROVE, accepted=accepted(HoldKind.APPROVAL)), FinishStep("by ops1")),
    "a reopened check comes before an approval": (state(APPROVE, queued_checks=["b"]), checks()),
    # The window
    "a wave is early": (state(MIGRATE, step_record=BEGUN, keys=NOT_YET_OPEN), WINDOW_HOLD),
    "a switch is early": (state(SWITCH, step_record=BEGUN, keys=NOT_YET_OPEN), WINDOW_HOLD),
    "a rehearsal is never early": (state(REHEARSE, step_record=BEGUN, keys=NOT_YET_OPEN), QueueStepWork()),
    "the window has opened": (state(MIGRATE, step_record=BEGUN, keys=ALREADY_OPEN), QueueStepWork()),
    "it closes in a wave": (state(MIGRATE, keys=CLOSED, any_unapplied=True, due_moves=["a"]), CloseWindow()),
    "it closes on a session that is put back": (
        state(MIGRATE, at=1, keys=CLOSED, any_unapplied=True, any_to_move_again=True),
        CloseWindow(),
    ),
    "it closes after the last step": (
        state(MIGRATE, at=1, keys=CLOSED, any_unapplied=True, step_record=None),
        EndRun(RunStatus.COMPLETED),
    ),
    "it closes before a switch": (
        state(SWITCH, keys=CLOSED, step_record=BEGUN),
        EndRun(RunStatus.STOPPED, "the window closed before step 1, switch default"),
    ),
    "what has moved is still checked": (state(MIGRATE, SWITCH, keys=CLOSED, queued_checks=["b"]), checks()),
    "what has moved is still watched": (state(WATCH, SWITCH, keys=CLOSED, step_record=None), BeginStep()),
    "no later step needs the window": (state(APPROVE, keys=CLOSED, step_record=None), BeginStep()),
    # Work
    "moves come before checks": (state(MIGRATE, due_moves=["a"], queued_checks=["b"]), moves()),
    "moves with an analyst go alone": (state(MIGRATE, due_moves=["a"], analyst=True), moves(together=1)),
    "at most 32 moves share a commit": (
        state(MIGRATE, due_moves=["a"], keys={"limits": {"concurrency": 100}}),
        moves(together=32, concurrency=100),
    ),
    "a ticket on a snapshot stops no other move": (
        state(MIGRATE, due_moves=["a"], holds={HoldKind.SNAPSHOT: None}),
        moves(),
    ),
    "a flag stops moves": (
        held(MIGRATE, due_moves=["a"], wave_unfinished=True, by=HoldKind.FLAGGED),
        WaitForHolds(),
    ),
    "a flag stops no check": (
        state(MIGRATE, due_moves=["a"], queued_checks=["b"], holds={HoldKind.FLAGGED: None}),
        checks(),
    ),
    "an outage stops checks too": (held(MIGRATE, queued_checks=["b"], by=HoldKind.OUTAGE), WaitForHolds()),
    "a busy session is waited for": (state(MIGRATE, wave_unfinished=True), WaitForTime()),
    # The gate
    "a wave passes": (state(MIGRATE, tally=PASSED), FinishStep("4 passed")),
    "a wave is blocked before more moves": (state(MIGRATE, tally=FIRM, due_moves=["a"]), BLOCK),
    "a block outranks a ticket": (state(MIGRATE, tally=FIRM, holds={HoldKind.REVERTED: None}), BLOCK),
    "the gate waits for its checks": (state(MIGRATE, tally=FIRM, queued_checks=["b"]), checks()),
    "a block is raised once": (held(MIGRATE, tally=FIRM, by=HoldKind.BLOCK), WaitForHolds()),
    "a block is accepted": (
        state(MIGRATE, tally=FIRM, accepted=accepted(HoldKind.BLOCK)),
        FinishStep(str(FIRM)),
    ),
    "too many are inconclusive": (
        state(MIGRATE, tally=UNCLEAR),
        OpenHold(HoldKind.INCONCLUSIVE, f"Too many checks were inconclusive ({UNCLEAR})."),
    ),
    "it is too early to say so": (
        state(MIGRATE, tally=UNCLEAR, wave_unfinished=True, due_moves=["a"]),
        moves(),
    ),
    "the inconclusive are accepted": (
        state(MIGRATE, tally=UNCLEAR, accepted=accepted(HoldKind.INCONCLUSIVE)),
        FinishStep(str(UNCLEAR)),
    ),
    "a rehearsal holds and never blocks": (
        state(REHEARSE, tally=FIRM),
        OpenHold(HoldKind.REHEARSAL, ANY),
    ),
    "a rehearsal holds for a flag": (
        state(REHEARSE, tally=CheckTotals(review=1)),
        OpenHold(HoldKind.REHEARSAL, ANY),
    ),
    "a rehearsal is accepted": (
        state(REHEARSE, tally=FIRM, accepted=accepted(HoldKind.REHEARSAL)),
        FinishStep(str(FIRM)),
    ),
    "a rehearsal passes": (state(REHEARSE, tally=PASSED), FinishStep("4 passed")),
    # No evidence
    "nothing to rehearse": (state(REHEARSE), no_evidence("no session has a turn to replay")),
    "a lack of evidence is accepted": (
        state(REHEARSE, accepted=accepted(HoldKind.INCONCLUSIVE)),
        NOTHING_CHECKED,
    ),
    "a watch checked nothing": (state(WATCH, any_served=True), NO_TURN_SERVED),
    "a watch with no sample saw no turn": (state(WATCH, keys=UNSAMPLED), NO_TURN_SERVED),
    "a watch with no sample saw a turn": (state(WATCH, keys=UNSAMPLED, any_served=True), NOTHING_CHECKED),
    "nothing that moved was checked": (
        state(MIGRATE, all_unchecked=True),
        no_evidence("none of the sessions that moved has a reply to compare"),
    ),
    "no canary": (
        state(MIGRATE, **NO_CANARY),
        no_evidence("no session of this wave was checked, and the next would go without a canary"),
    ),
    **{
        f"no canary is needed without {name}": (state(MIGRATE, **NO_CANARY | {name: False}), NOTHING_CHECKED)
        for name in NO_CANARY
    },
    "the runbook asks for no evidence": (
        state(MIGRATE, keys=UNSAMPLED, all_unchecked=True, **NO_CANARY),
        NOTHING_CHECKED,
    ),
    "an empty sweep": (state(SWITCH), FinishStep("no session began meanwhile")),
    "a sweep with sessions": (state(SWITCH, wave_has_sessions=True, tally=PASSED), FinishStep("4 passed")),
}


@pytest.mark.parametrize(("run_state", "action"), CASES.values(), ids=CASES)
def test_the_next_action(run_state, action):
    assert next_action(run_state) == action
