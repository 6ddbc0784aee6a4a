"""A run is one execution of a runbook on one target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Literal, Protocol

from migrator.core.reports import Verdict
from migrator.core.runbook import Migration, Runbook, Step
from migrator.core.values import digest_of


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
    def driven(self) -> bool:
        """Whether the run needs a driver, the process that carries out its steps."""
        return self in (RunStatus.RUNNING, RunStatus.WAITING)

    @property
    def open(self) -> bool:
        """Whether the run has not ended. A target has at most one open run."""
        return self.driven or self is RunStatus.PAUSED


@dataclass(frozen=True, slots=True)
class Actor:
    """The person or process that asks for a change, and the reason. Both go into the audit log."""

    name: str
    reason: str = ""
    automatic: bool = False

    def because(self, reason: str) -> "Actor":
        """Returns the same actor with another reason."""
        return replace(self, reason=reason)


DRIVER = Actor("driver", automatic=True)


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


NEVER_RAN = "its recheck never ran"
"""The note on a check that was queued to run again when its session was rolled back or its run ended."""


class CheckKind(StrEnum):
    """The point in a run at which a session is checked."""

    REHEARSE = "rehearse"
    """A replay before the session moves."""
    AFTER_MOVE = "verify"
    """A replay of the session's snapshot, once the session has moved."""
    PROBE = "probe"
    """The runbook's probes alone, for a moved session that is not in the replay sample."""
    WATCH = "watch"
    """A check of the real turns that the new instructions have served."""

    @property
    def reads_the_snapshot(self) -> bool:
        """Whether the check reads the session from its snapshot. The other kinds read the live transcript."""
        return self in (CheckKind.AFTER_MOVE, CheckKind.PROBE)


@dataclass(frozen=True, slots=True)
class Check:
    """One test of the new instructions on one session, in one step of a run. It is queued until it has a verdict."""

    run_id: str
    step: int
    session_id: str
    kind: CheckKind
    attempt: int = 1
    verdict: Verdict | None = None
    score: float | None = None
    critical: bool = False
    """Whether it found a firm cause, for which its session is rolled back."""
    turns: int = 0
    """How many turns it judged."""
    note: str = ""
    removed: str = ""
    """It is `expired` or `erased` once the report is gone, and empty until then."""

    @property
    def work(self) -> str:
        """Names this attempt at the check. It is hashed into the keys of stored replies, so it must not change."""
        return f"step {self.step}, attempt {self.attempt}"


@dataclass(frozen=True, slots=True)
class Tally:
    """The totals of a step's finished checks."""

    passed: int = 0
    review: int = 0
    blocked: int = 0
    inconclusive: int = 0
    critical: int = 0
    """How many checks found a firm cause."""
    turns: int = 0
    mean: float | None = None
    """The mean regression score of the checks that were not inconclusive."""
    verified: int = 0
    screened: int = 0
    accepted: int = 0
    """This, `verified` and `screened` count the replays that passed, by their `Assurance`."""
    trends: int = 0
    """How many sessions' replays got worse from turn to turn, whether or not that was confirmed."""
    by_chance: int = 0
    """How many suspects were not confirmed."""
    parts: tuple["Tally", ...] = ()
    """Separate totals for the replays and for the sessions that had only probes, if the step has both."""

    @classmethod
    def of(cls, parts: Sequence["Tally"]) -> "Tally":
        """Adds up the parts. The mean is the worst of theirs, so that passing probes cannot hide failing replays."""
        if len(parts) == 1:
            return parts[0]
        names = [column.name for column in fields(cls) if column.name not in ("mean", "parts")]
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
        text = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        if self.mean is not None:
            text += f"; mean {self.mean:.2f}"
        return text


@dataclass(frozen=True, slots=True)
class Event:
    """One record of the audit log. Its hash covers the hash of the record before it, so the log is a chain."""

    seq: int
    at: float
    run_id: str | None
    session_id: str | None
    kind: str
    actor: str
    detail: str
    """Says what happened. `verify` parses this text, so its wording must not change."""
    reason: str
    hash: str

    def hash_after(self, previous: str) -> str:
        """Returns the hash that this record must have if the record before it has the hash `previous`."""
        texts = (self.run_id, self.session_id, self.kind, self.actor, self.detail, self.reason)
        return digest_of([previous, self.seq, self.at, *texts])


@dataclass(frozen=True, slots=True)
class Verification:
    """What `migrator verify` found in a store or a bundle."""

    checked: str
    """Says how much was checked, such as "12 files"."""
    digest: str
    """A hash of the whole log or bundle. Someone who keeps it elsewhere can later detect a complete rewrite."""
    problems: list[str]
    unchecked: list[str] = field(default_factory=list)
    """Lists what has no second record to compare with, so that an edit to it would not have shown."""


@dataclass(frozen=True, slots=True)
class Job:
    """Some sessions for an executor to move or check. It contains only ids, and is safe to run twice."""

    run_id: str
    step: int
    task: Literal["move", "check"]
    session_ids: tuple[str, ...]
    concurrency: int = 1
    """The most sessions to work on at once."""
    together: int = 1
    """The most sessions to put in one part, whose sessions share their reads and commits."""

    @property
    def lanes(self) -> int:
        """Returns how many parts may run at the same time."""
        return min(self.concurrency // self.together, len(self.session_ids))

    def parts(self) -> Iterator["Job"]:
        """Splits the job into jobs of at most `together` sessions."""
        for start in range(0, len(self.session_ids), self.together):
            yield replace(self, session_ids=self.session_ids[start : start + self.together])


class JobRunner(Protocol):
    """The function that an executor calls to do the work of one part of a job."""

    async def __call__(self, job: Job, /) -> None: ...


class Executor(Protocol):
    """Runs a driver's jobs, in the same process or on Temporal workers."""

    async def execute(self, job: Job) -> None:
        """Runs the job, and returns once every session in it has been dealt with."""
