"""A run, its steps, checks and events, and the seam through which its work is handed out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Literal, Protocol

from migrator.core.reports import Verdict
from migrator.core.runbook import Migration, Runbook, Step
from migrator.core.values import digest_of


class RunStatus(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    COMPLETED = "completed"
    STOPPED = "stopped"
    ROLLED_BACK = "rolled_back"
    ROLLBACK_INCOMPLETE = "rollback_incomplete"

    @property
    def driven(self) -> bool:
        """Whether the run wants a driver."""
        return self in (RunStatus.RUNNING, RunStatus.WAITING)

    @property
    def open(self) -> bool:
        """Whether the run owns its target."""
        return self.driven or self is RunStatus.PAUSED


@dataclass(frozen=True, slots=True)
class Actor:
    """Who asks for something, and why."""

    name: str
    reason: str = ""
    automatic: bool = False

    def because(self, reason: str) -> "Actor":
        return replace(self, reason=reason)


DRIVER = Actor("driver", automatic=True)


@dataclass(frozen=True, slots=True)
class Lease:
    driver: str
    host: str
    pid: int
    renewed_at: float
    expires_at: float


@dataclass(frozen=True, slots=True)
class RunRecord:
    """A run without its runbook. It is all that a rollback, a pause or a stop needs."""

    id: str
    target: str
    status: RunStatus
    started_by: str
    started_at: float
    step: int
    """Index of the current step; one past the last when all are done."""
    note: str
    ended_at: float | None
    failed_gate: bool
    """Whether a gate, rather than a person, is what last paused or ended it."""
    rollback_due: float | None
    rollback_by: str | None
    prior_default_digest: str | None
    """Set when the run switches the default."""
    prior_default_run_id: str | None
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float
    allowances: int
    """How many times over the run may spend its limits. Accepting a budget hold adds one."""


@dataclass(frozen=True, slots=True)
class Run(RunRecord):
    """A run with the migration that it froze."""

    migration: Migration

    @property
    def readable(self) -> bool:
        """False if its stored runbook cannot be read, and `migration` holds a stand-in with no steps."""
        return bool(self.runbook.steps)

    @property
    def runbook(self) -> Runbook:
        return self.migration.runbook

    @property
    def current(self) -> Step | None:
        return self.runbook.steps[self.step] if self.step < len(self.runbook.steps) else None

    @property
    def window(self) -> tuple[float | None, float | None]:
        return self.runbook.window_at(self.started_at)

    def window_closed(self, now: float) -> bool:
        _, closes = self.window
        return closes is not None and now >= closes


@dataclass(frozen=True, slots=True)
class StepRecord:
    step: int
    started_at: float
    ended_at: float | None
    prepared: bool
    """Whether its moves or checks have been queued."""
    checkable: int
    """How many of the sessions that it moved have a turn to replay."""
    note: str


NEVER_RAN = "its recheck never ran"
"""The note on a recheck that was still queued when its session was rolled back or its run ended."""


class CheckKind(StrEnum):
    REHEARSE = "rehearse"
    AFTER_MOVE = "verify"
    PROBE = "probe"
    """Probes alone, for a session outside the sample."""
    WATCH = "watch"

    @property
    def reads_the_snapshot(self) -> bool:
        """The others read the live transcript."""
        return self in (CheckKind.AFTER_MOVE, CheckKind.PROBE)


@dataclass(frozen=True, slots=True)
class Check:
    """Queued while it has no verdict."""

    run_id: str
    step: int
    session_id: str
    kind: CheckKind
    attempt: int = 1
    verdict: Verdict | None = None
    score: float | None = None
    critical: bool = False
    """Whether it has a firm cause, for which its session is rolled back."""
    turns: int = 0
    note: str = ""
    removed: str = ""
    """`expired` or `erased`, once its report is gone."""

    @property
    def work(self) -> str:
        return f"step {self.step}, attempt {self.attempt}"


@dataclass(frozen=True, slots=True)
class Tally:
    """Finished checks, added up."""

    passed: int = 0
    review: int = 0
    blocked: int = 0
    inconclusive: int = 0
    critical: int = 0
    turns: int = 0
    mean: float | None = None
    """Over the checks that reached a verdict."""
    verified: int = 0
    screened: int = 0
    accepted: int = 0
    """With `verified` and `screened`, the replays that passed."""
    trends: int = 0
    """Sessions whose replay got worse over its turns, confirmed or not."""
    by_chance: int = 0
    """Suspects that were not confirmed."""
    parts: tuple["Tally", ...] = ()
    """Where a step has both: its replays, and its sessions that had only probes."""

    @classmethod
    def of(cls, parts: Sequence["Tally"]) -> "Tally":
        """Its mean is the worse of theirs, so that a passing probe cannot dilute a failing replay."""
        if len(parts) == 1:
            return parts[0]
        names = [one.name for one in fields(cls) if one.name not in ("mean", "parts")]
        counts = {name: sum(getattr(part, name) for part in parts) for name in names}
        mean = max((part.mean for part in parts if part.mean is not None), default=None)
        return cls(**counts, mean=mean, parts=tuple(parts))

    @property
    def total(self) -> int:
        return self.passed + self.review + self.blocked + self.inconclusive

    @property
    def conclusive(self) -> int:
        return self.total - self.inconclusive

    def __str__(self) -> str:
        if not self.total:
            return "nothing was checked"
        if self.parts:
            return "{}; by probes alone, {}".format(*self.parts)
        counts = {
            "verified": self.verified,
            "screened": self.screened,
            "accepted": self.accepted,
            "passed": self.passed - self.verified - self.screened - self.accepted,
            "flagged": self.review,
            "blocked": self.blocked,
            "inconclusive": self.inconclusive,
        }
        listed = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        return listed + ("" if self.mean is None else f"; mean {self.mean:.2f}")


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    at: float
    run_id: str | None
    session_id: str | None
    kind: str
    actor: str
    detail: str
    reason: str
    hash: str

    def hash_after(self, previous: str) -> str:
        words = (self.run_id, self.session_id, self.kind, self.actor, self.detail, self.reason)
        return digest_of([previous, self.seq, self.at, *words])


@dataclass(frozen=True, slots=True)
class Verification:
    checked: str
    digest: str
    """Kept elsewhere, it also shows a rewrite of the whole."""
    problems: list[str]
    unchecked: list[str] = field(default_factory=list)
    """What there was no second record of, so that an edit to it would not have shown."""


@dataclass(frozen=True, slots=True)
class Job:
    """Carries ids only, and may be delivered twice."""

    run_id: str
    step: int
    task: Literal["move", "check"]
    session_ids: tuple[str, ...]
    concurrency: int = 1
    """The most sessions to work on at once."""
    together: int = 1
    """The most sessions for one call of `advance`."""

    @property
    def lanes(self) -> int:
        return min(self.concurrency // self.together, len(self.session_ids))

    def parts(self) -> Iterator["Job"]:
        for start in range(0, len(self.session_ids), self.together):
            yield replace(self, session_ids=self.session_ids[start : start + self.together])


class JobRunner(Protocol):
    async def __call__(self, job: Job, /) -> None: ...


class Executor(Protocol):
    async def execute(self, job: Job) -> None:
        """Returns once every session of the job has been advanced."""
