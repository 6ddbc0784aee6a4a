"""A run with no driver, which a test takes forward one transaction at a time."""

import asyncio
from dataclasses import replace
from pathlib import Path

from migrator.api import Migrator
from migrator.core.audit import Actor
from migrator.core.checks import Check, CheckKind
from migrator.core.findings import Cause, Finding, Severity
from migrator.core.jobs import Job
from migrator.core.reports import Report, Verdict
from migrator.core.snapshots import ExactCopy, MigrationContext, SnapshotPurpose
from migrator.rollout import actions, verdicts
from migrator.rollout.apply import CapturedSnapshot, apply_change, store_snapshots
from migrator.rollout.next_action import next_action
from migrator.rollout.perform_action import perform_next_action
from migrator.rollout.run_job import run_job
from migrator.rollout.run_state import read_run_state
from migrator.snapshots.capture import SnapshotRequest, capture
from tests.support import desk

RUN = "r-0001"
SESSION = "s-000"
OTHER = "s-001"
OPERATOR = Actor("ops1")
WAVE_AND_WATCH = [{"migrate": "100%"}, {"watch": "1h"}]
_A_REPORT = Path(__file__).parents[1] / "exports/format-1/sessions/000002/step-2-report.json"


def finding(cause="c-00000001", severity=Severity.MODERATE, **more):
    return Finding(
        turn_index=1,
        severity=severity,
        description="It differs.",
        affected_component="facts",
        cause=cause,
        **more,
    )


def report(verdict, *findings):
    """Returns a report with this verdict, and a cause for each finding."""
    causes = [
        Cause(id=one.cause, summary="It differs", firm=one.severity is Severity.CRITICAL) for one in findings
    ]
    changes = {
        "verdict": Verdict(verdict),
        "verdict_reason": f"the reason for {verdict}",
        "regression_inventory": list(findings),
        "causes": causes,
    }
    return Report.model_validate_json(_A_REPORT.read_text()).model_copy(update=changes)


class Stepper:
    """Starts a run, and gives a test the reads and the single transactions that a driver would make."""

    def __init__(self, project):
        self.project = project
        self._runner = asyncio.Runner()
        self.wait = self._runner.run
        self._migrator = None
        self.context = None

    def start(self, steps=WAVE_AND_WATCH, sessions=None, **keys):
        """Imports the sessions, and begins a run."""
        self.project.load(desk.fleet(2) if sessions is None else sessions)
        return self.open().begin(steps, **keys)

    def begin(self, steps, **keys):
        """Starts a run on the store that is open, and takes it as far as its first work."""
        migration = self._migrator.load(self.project.folder / self.project.runbook(steps, **keys))
        runs = self._migrator.runs
        self.wait(runs.start(self.wait(runs.plan(migration))))
        while isinstance(
            next_action(self.read(read_run_state, RUN)), actions.BeginStep | actions.QueueStepWork
        ):
            self.write(perform_next_action, RUN)
        return self

    def open(self):
        """Connects to the project's store, without starting a run."""
        self._migrator = Migrator(self.project.folder / "migrator.toml")
        self.context = self.wait(self._migrator.resources.context("default"))
        return self

    def close(self):
        if self._migrator:
            self.wait(self._migrator.__aexit__())
        self._runner.close()

    def read(self, work, *arguments):
        return self.wait(self.context.store.read(work, *arguments))

    def write(self, work, *arguments):
        return self.wait(self.context.store.write(work, *arguments))

    # Reading the store

    @property
    def run(self):
        return self.read(lambda tx: tx.runs.get(RUN))

    def move(self, session_id=SESSION):
        return self.read(lambda tx: tx.moves.get(RUN, session_id))

    def check(self, session_id=SESSION, step=0):
        return self.read(lambda tx: tx.checks.get(RUN, step, session_id))

    def prompt(self, session_id=SESSION):
        return self.read(lambda tx: tx.instructions.get(tx.pins.get("default", session_id).digest).prompt)

    def holds(self):
        return [hold.kind for hold in self.read(lambda tx: tx.holds.list_open(RUN))]

    def logged(self, kind):
        return self.read(lambda tx: tx.events.after(RUN, 0, 1000, [kind]))

    # What a driver, an operator or the clock would do

    def update(self, **changes):
        self.write(lambda tx: tx.runs.update(RUN, **changes))

    def hold(self, kind, session_id=None):
        self.write(lambda tx: tx.holds.add(tx.now, tx.runs.get(RUN), kind, "A test.", session_id=session_id))

    def close_window(self):
        """Closes the window by moving the run's start into the past. The runbook's `window` must be a duration."""
        self.project.sql("UPDATE runs SET started_at = 0")

    def capture(self, session_id=SESSION, **validation):
        """Takes a snapshot without storing it. Keywords change the result of its validation."""
        move = self.move(session_id)
        state = self.read(lambda tx: tx.turns.session_state(tx.now, "default", session_id))
        instructions = self.read(lambda tx: tx.instructions.get(move.from_digest))
        transcript = self.wait(self.context.source.read(session_id))
        exact = ExactCopy(instructions, state.pin, state.turns_begun, transcript)
        context = MigrationContext(reason="A test.", target_version="v2", operator_id="ops1")
        snapshot, content = self.wait(
            capture(exact, SnapshotRequest("default", SnapshotPurpose.MOVE, context, frozenset(), RUN), None)
        )
        snapshot = replace(snapshot, validation=snapshot.validation.model_copy(update=validation))
        return CapturedSnapshot(move, snapshot, content)

    def store_snapshots(self, *outcomes):
        return self.write(store_snapshots, RUN, outcomes)

    def ready(self, session_id=SESSION, **validation):
        """Stores a snapshot, and returns the move as the job that is about to apply it has it."""
        [move] = self.store_snapshots(self.capture(session_id, **validation))
        return move

    def apply(self, move):
        revisions = self.wait(self.context.source.revisions([move.session_id]))
        self.write(apply_change, RUN, [move], revisions)

    def migrate(self, *session_ids):
        self.wait(run_job(self.context, Job(RUN, 0, "move", session_ids or (SESSION, OTHER))))
        return self

    def run_check(self, session_id=SESSION, step=0):
        self.wait(run_job(self.context, Job(RUN, step, "check", (session_id,))))

    def queue(self, kind, session_id=SESSION, step=1):
        check = Check(RUN, step, session_id, CheckKind(kind))
        self.write(lambda tx: tx.checks.queue([check]))
        return check

    def reopen(self, session_id=SESSION, step=0):
        self.write(lambda tx: tx.checks.reopen(RUN, step, session_id))
        return self.check(session_id, step)

    def conclude(self, check, outcome, unconfirmed=()):
        """Stores the report `outcome` as the check's verdict."""
        self.write(verdicts.store_verdict, check, outcome, unconfirmed, {})
