"""The actions that `next_action` can tell a driver to take."""

from dataclasses import dataclass

from migrator.core.holds import HoldKind
from migrator.core.jobs import Job
from migrator.core.runs import RunStatus


@dataclass(frozen=True, slots=True)
class StopDriving:
    """Release the lease and return, because the run is paused or over."""


@dataclass(frozen=True, slots=True)
class WaitForHolds:
    """Do nothing until a hold is decided or lifts."""


@dataclass(frozen=True, slots=True)
class WaitForTime:
    """Do nothing until a watch has lasted long enough, or a deferred session is due again."""


@dataclass(frozen=True, slots=True)
class ExecuteJob:
    """Hand a batch of moves or checks to the executor."""

    job: Job


@dataclass(frozen=True, slots=True)
class LookAtSignals:
    """Compare the signals of the sessions on the change with the control's, and store the result."""


@dataclass(frozen=True, slots=True)
class ReadMetrics:
    """Take a reading of each of these outside metrics."""

    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class StartRamp:
    """Start the step's share of new sessions on the new instructions."""


@dataclass(frozen=True, slots=True)
class SwitchDefaultAndEnrol:
    """Switch the default, then enrol the sessions that began on the old one during the run."""


@dataclass(frozen=True, slots=True)
class WriteLabel:
    """Move the label in its prompt source, and finish the step."""


@dataclass(frozen=True, slots=True)
class SetStatus:
    """Record that the run is now running, or waiting on holds."""

    status: RunStatus


@dataclass(frozen=True, slots=True)
class BeginStep:
    """Record that the current step has begun."""


@dataclass(frozen=True, slots=True)
class QueueStepWork:
    """Queue the checks of a rehearsal or a watch, and let the step's work start. A wave's moves exist already."""


@dataclass(frozen=True, slots=True)
class FinishStep:
    """Record how the current step ended, and go on to the next."""

    note: str


@dataclass(frozen=True, slots=True)
class OpenHold:
    """Open a hold on the whole run."""

    kind: HoldKind
    detail: str
    lifts_at: float | None = None


@dataclass(frozen=True, slots=True)
class LiftHold:
    """Withdraw the holds of a kind whose time is up."""

    kind: HoldKind


@dataclass(frozen=True, slots=True)
class WithdrawHold:
    """Withdraw one hold, whose reason has gone."""

    hold_id: int


@dataclass(frozen=True, slots=True)
class CloseWindow:
    """Skip every session that has not moved, because the runbook's window has closed."""


@dataclass(frozen=True, slots=True)
class BlockRun:
    """Roll the run back or pause it, as the runbook's `on_block` says, because its gate has failed."""

    reason: str
    kind: HoldKind = HoldKind.BLOCK
    """The hold that a pause opens. Each gate has its own, so that overruling one leaves the others in force."""


@dataclass(frozen=True, slots=True)
class BlockForHarm:
    """Block the run, once, for each signal that shows harm in the comparison that began at `step`."""

    step: int
    reason: str


@dataclass(frozen=True, slots=True)
class EndRun:
    """End the run, and leave the sessions that have moved on the new instructions."""

    status: RunStatus
    note: str = ""
    failed_gate: bool = False


StoreAction = (
    SetStatus
    | BeginStep
    | QueueStepWork
    | FinishStep
    | OpenHold
    | LiftHold
    | WithdrawHold
    | CloseWindow
    | BlockRun
    | BlockForHarm
    | EndRun
)
"""An action that is a single transaction on the store."""
Action = (
    StopDriving
    | WaitForHolds
    | WaitForTime
    | ExecuteJob
    | LookAtSignals
    | ReadMetrics
    | StartRamp
    | SwitchDefaultAndEnrol
    | WriteLabel
    | StoreAction
)
