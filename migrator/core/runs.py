"""A run is one execution of a runbook on one target."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from migrator.core.migration import Migration
from migrator.core.runbook import Runbook
from migrator.core.steps import Step


class RunStatus(StrEnum):
    """Whether a run is still going and, if it is not, how it ended."""

    RUNNING = "running"
    WAITING = "waiting"
    """A hold keeps it from going on."""
    PAUSED = "paused"
    """A person or a gate paused it, and it goes on only after `resume`."""
    COMPLETED = "completed"
    STOPPED = "stopped"
    """It was ended early. The sessions that had moved stay on the new instructions."""
    ROLLED_BACK = "rolled_back"
    ROLLBACK_INCOMPLETE = "rollback_incomplete"
    """It was rolled back, but a session or the default could not be reverted."""

    @property
    def needs_driver(self) -> bool:
        """Whether the run needs a driver, the process that carries out its steps."""
        return self in (RunStatus.RUNNING, RunStatus.WAITING)

    @property
    def open(self) -> bool:
        """Whether the run has not ended. Besides rehearsals, a target has at most one open run."""
        return self.needs_driver or self is RunStatus.PAUSED


class RunPurpose(Enum):
    """What a command wants a run for. It decides what `last` means when the newest run is a rehearsal."""

    READ = auto()
    """It is the rehearsal."""
    PAUSE = auto()
    """It is the newest open run that is not a rehearsal, if there is one."""
    ROLL_BACK = auto()
    """It is the newest run that is not a rehearsal, if there is one."""
    DECIDE = auto()
    """It is refused while another run is open on the target, since a wrong guess could move sessions or end a run."""


@dataclass(frozen=True, slots=True)
class Lease:
    """One driver's sole right to drive a run. It expires unless the driver renews it."""

    driver: str
    host: str
    pid: int
    renewed_at: float
    expires_at: float


@dataclass(frozen=True, slots=True)
class RunRecord:
    """A run without its runbook.

    A rollback, a pause or a stop needs no more, so it works if the runbook is unreadable.
    """

    id: str
    target: str
    status: RunStatus
    started_by: str
    started_at: float
    step: int
    """The index of the current step, or one past the last when all are done."""
    note: str
    ended_at: float | None
    failed_gate: bool
    """Whether a gate, rather than a person, is what last paused or ended it."""
    rollback_due: float | None
    """The time at which a scheduled rollback happens, if `rollback_by` has asked for one."""
    rollback_by: str | None
    prior_default_digest: str | None
    """The default that the run replaced, which a rollback restores. It is None until the run switches the default."""
    prior_default_run_id: str | None
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float
    allowances: int
    """The multiple of its `limits` that the run may spend. Accepting a budget hold adds one."""

    @property
    def note_after_status(self) -> str:
        """Returns the note as it follows the status in a sentence, without repeating it: " by ann", or ": why"."""
        status = self.status.replace("_", " ")
        if self.note.startswith(f"{status} by "):
            return self.note.removeprefix(status)
        return f": {self.note}" if self.note else ""


@dataclass(frozen=True, slots=True)
class Run(RunRecord):
    """A run, with the runbook and instructions that it stored when it started."""

    migration: Migration

    @property
    def readable(self) -> bool:
        """Whether its stored runbook can be read. If not, `migration` is a placeholder with no steps."""
        return bool(self.runbook.steps)

    @property
    def runbook(self) -> Runbook:
        return self.migration.runbook

    @property
    def current(self) -> Step | None:
        """Returns the step that the run is at, or None once all are done."""
        if self.step < len(self.runbook.steps):
            return self.runbook.steps[self.step]
        return None

    @property
    def window(self) -> tuple[float | None, float | None]:
        """Returns when the run may begin, and must stop, moving sessions. None is no limit."""
        return self.runbook.window_at(self.started_at)

    def window_closed(self, now: float) -> bool:
        _, closes = self.window
        return closes is not None and now >= closes


@dataclass(frozen=True, slots=True)
class StepRecord:
    """The progress of one step that a run has begun."""

    step: int
    started_at: float
    ended_at: float | None
    prepared: bool
    """Whether its moves or checks have been queued."""
    checkable: int
    """How many of the sessions that it moved have a turn to replay."""
    note: str
