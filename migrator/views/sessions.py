"""Views of a target, its sessions and their snapshots, and the results of the commands that change them."""

from dataclasses import dataclass, field
from pathlib import Path

from migrator.core.instructions import Instructions
from migrator.core.ramps import Ramp
from migrator.core.sessions import Activity, SessionState, Transcript
from migrator.core.snapshots import ExactCopy, Snapshot, Summary


@dataclass(frozen=True, slots=True)
class SessionRow:
    """One line in a list of a target's sessions."""

    id: str
    activity: Activity
    turns: int
    pinned: str | None
    """The digest of the instructions that it is pinned to."""
    served: str | None
    """The digest of the instructions that the hook last served it."""
    active_at: float
    unhooked: int = 0
    """How many of its turns the hook never saw."""
    problem: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SearchResult:
    """The sessions that a search has found so far, and how far it has got."""

    ids: list[str]
    searched: int
    total: int
    unreadable: list[str] = field(default_factory=list)
    """The sessions that could not be read, and so may contain the text too."""

    @property
    def is_whole(self) -> bool:
        return self.searched == self.total


@dataclass(frozen=True, slots=True)
class SessionView:
    """One session's transcript, with its state in the store and the instructions that it is pinned to."""

    transcript: Transcript
    state: SessionState
    instructions: Instructions | None
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SnapshotView:
    """A stored snapshot with its content."""

    snapshot: Snapshot
    exact: ExactCopy
    summary: Summary | None
    raw_output: str


@dataclass(frozen=True, slots=True)
class ImportResult:
    """The result of `migrator import`.

    `sessions`, `user_turns` and `tool_calls` count everything in the files, whether or not the store had it already.
    """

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
class AdoptResult:
    """The result of `migrator adopt`."""

    digest: str
    pinned: int
    """How many sessions had no pin until now."""
    replaced: str | None = None
    """The digest of the default that it corrected."""
    left_on_replaced: int = 0
    """How many sessions are still pinned to that earlier default."""
    ramps: tuple[Ramp, ...] = ()
    """The ramps that keep some new sessions from the default."""


@dataclass(frozen=True, slots=True)
class TargetView:
    """A target's default, and the instructions that its sessions are pinned to."""

    name: str
    default: str | None
    pinned: dict[str, int]
    """How many sessions are pinned to each digest, the commonest first."""
    instructions: dict[str, Instructions]
    ramps: tuple[Ramp, ...] = ()
    """The ramps that keep some new sessions from the default."""


@dataclass(frozen=True, slots=True)
class RestoreResult:
    """The result of `migrator restore`: the id of a new session, or else the file that was written."""

    session_id: str | None
    file: Path | None = None
    why: str = ""
    """Why the source could not take the session, if that is why it went to a file."""
