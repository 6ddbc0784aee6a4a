"""What is shown of a target, its sessions and their snapshots."""

from dataclasses import dataclass
from pathlib import Path

from migrator.core.instructions import Instructions
from migrator.core.sessions import Activity, SessionState, Transcript
from migrator.core.snapshots import ExactCopy, Snapshot, Summary


@dataclass(frozen=True, slots=True)
class SessionRow:
    id: str
    activity: Activity
    turns: int
    pinned: str | None
    served: str | None
    active_at: float
    unhooked: int = 0
    problem: str = ""


@dataclass(frozen=True, slots=True)
class SessionView:
    transcript: Transcript
    standing: SessionState
    instructions: Instructions | None


@dataclass(frozen=True, slots=True)
class SnapshotView:
    snapshot: Snapshot
    exact: ExactCopy
    summary: Summary | None
    raw_output: str


@dataclass(frozen=True, slots=True)
class Imported:
    """The first three count all that the files hold, whether or not the store had it already."""

    sessions: int
    user_turns: int
    tool_calls: int
    added: int
    extended: int
    warnings: list[str]
    skipped: int = 0
    default: str | None = None
    """The digest of the target's default afterwards, if it has one."""


@dataclass(frozen=True, slots=True)
class Adopted:
    """What `adopt` did."""

    digest: str
    pinned: int
    """Sessions that had no pin until now."""
    replaced: str | None = None
    """The digest of the default that it corrected."""
    left_on_replaced: int = 0


@dataclass(frozen=True, slots=True)
class TargetView:
    name: str
    default: str | None
    pinned: dict[str, int]
    """Sessions on each digest, most first."""
    instructions: dict[str, Instructions]


@dataclass(frozen=True, slots=True)
class Restored:
    session_id: str | None
    file: Path | None = None
    why: str = ""
    """Why it went to a file."""
