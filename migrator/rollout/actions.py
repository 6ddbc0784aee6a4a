"""What the planner can ask of a driver."""

from dataclasses import dataclass

from migrator.core.holds import HoldKind
from migrator.core.runs import Job, RunStatus


@dataclass(frozen=True, slots=True)
class Leave:
    """The run is paused or over."""


@dataclass(frozen=True, slots=True)
class Wait:
    """Only holds stand in the way."""


@dataclass(frozen=True, slots=True)
class Idle:
    """Only time stands in the way."""


@dataclass(frozen=True, slots=True)
class Work:
    job: Job


@dataclass(frozen=True, slots=True)
class Sweep:
    """Switch the default, then enrol the sessions that began meanwhile."""


@dataclass(frozen=True, slots=True)
class Mark:
    status: RunStatus


@dataclass(frozen=True, slots=True)
class BeginStep:
    pass


@dataclass(frozen=True, slots=True)
class Prepare:
    """Queue the step's checks."""


@dataclass(frozen=True, slots=True)
class FinishStep:
    note: str


@dataclass(frozen=True, slots=True)
class OpenHold:
    kind: HoldKind
    detail: str
    lifts_at: float | None = None


@dataclass(frozen=True, slots=True)
class LiftHold:
    kind: HoldKind


@dataclass(frozen=True, slots=True)
class CloseWindow:
    pass


@dataclass(frozen=True, slots=True)
class Block:
    """Do what `on_block` says."""

    reason: str


@dataclass(frozen=True, slots=True)
class EndRun:
    status: RunStatus
    note: str = ""
    failed_gate: bool = False


Transition = Mark | BeginStep | Prepare | FinishStep | OpenHold | LiftHold | CloseWindow | Block | EndRun
"""An action that is a single transaction on the store."""
Action = Leave | Wait | Idle | Work | Sweep | Transition
