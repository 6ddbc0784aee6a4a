"""What the CLI and the console show, read from the store at one moment."""

from collections import Counter
from dataclasses import dataclass

from migrator.core.assurance import Assurance, describe_ruled_out, describe_screening, harm_ruled_out
from migrator.core.causes import RunCause
from migrator.core.errors import Exit
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.instructions import Instructions
from migrator.core.moves import IN_FORCE, UNAPPLIED, Move, MoveState
from migrator.core.reports import Report
from migrator.core.runbook import Migration, Rehearse, Step, Watch
from migrator.core.runs import Check, Event, Lease, Run, RunStatus, StepRecord, Tally
from migrator.core.snapshots import Snapshot, Summary


def _moved(counts: dict[MoveState, int]) -> int:
    return sum(count for state, count in counts.items() if state in IN_FORCE)


def describe_moves(counts: dict[MoveState, int]) -> str:
    """Those that were rolled back did move, and may have been served meanwhile."""
    returned = counts.get(MoveState.REVERTED, 0)
    moved = f"{_moved(counts) + returned:,} of {sum(counts.values()):,} moved"
    return f"{moved}, {returned:,} returned" if returned else moved


@dataclass(frozen=True, slots=True)
class MoveRow:
    move: Move
    completeness: float | None
    check: Check | None
    """The session's latest in this run."""
    served: bool
    """Whether a real turn has had the run's instructions yet."""
    assurance: Assurance | None = None
    extracted: bool = False
    """Whether code wrote its snapshot's summary."""

    @property
    def state_word(self) -> str:
        """Its state, with `verified` told apart from `screened` and `accepted`."""
        return self.assurance or self.move.state


@dataclass(frozen=True, slots=True)
class MoveDetail:
    """What a run has stored about one session."""

    row: MoveRow
    snapshot: Snapshot | None
    summary: Summary | None
    check: Check | None
    report: Report | None
    """None until `check` has a verdict: an earlier attempt's report does not speak for a recheck."""


@dataclass(frozen=True, slots=True)
class RunHeader:
    """What can be known of a run without counting its moves, and so at once in a fleet of any size."""

    run: Run
    read_at: float
    size: int
    lease: Lease | None
    driver_alive: bool
    events: list[Event]


@dataclass(frozen=True, slots=True)
class RunCharts:
    """What the console draws beside a RunView."""

    stages: dict[str, int]
    """How many sessions of the current wave have come through each stage of a move."""
    histograms: dict[int, list[int]]
    """For each step, its conclusive scores in tenths."""
    changes: list[tuple[Instructions, Instructions]]


@dataclass(frozen=True, slots=True)
class StepView:
    step: Step
    record: StepRecord | None
    counts: dict[MoveState, int]
    tally: Tally
    queued: int
    """Checks that are still to run."""
    run_open: bool

    @property
    def state(self) -> str:
        if self.record is None:
            return ""
        return "done" if self.record.ended_at else "now" if self.run_open else "ended"

    @property
    def moved(self) -> int:
        return _moved(self.counts)

    @property
    def note(self) -> str:
        if self.record is None:
            return ""
        parts = [self.record.note or (str(self.tally) if self.tally.total else "")]
        if self.counts:
            parts.insert(0, describe_moves(self.counts))
        return "; ".join(filter(None, parts))

    def progress(self, now: float) -> tuple[int, int]:
        """Done and total: sessions for a wave, checks for a rehearsal, and seconds while a watch waits."""
        if total := sum(self.counts.values()):
            return total - sum(self.counts.get(state, 0) for state in UNAPPLIED) - self.queued, total
        if isinstance(self.step, Watch) and self.record and not self.record.prepared:
            return int(min(now - self.record.started_at, self.step.watch)), int(self.step.watch)
        return self.tally.total, self.tally.total + self.queued


@dataclass(frozen=True, slots=True)
class NewSessionCounts:
    """Sessions that began after the run did, and have no move in it."""

    on_old: int
    on_new: int
    reverted: int

    def describe(self, migration: Migration) -> str:
        counts = {
            f"on {migration.new.label}": self.on_new,
            "on earlier instructions": self.on_old,
            "rolled back": self.reverted,
        }
        return ", ".join(f"{count:,} {where}" for where, count in counts.items() if count)


@dataclass(frozen=True, slots=True)
class RunView:
    run: Run
    read_at: float
    steps: list[StepView]
    outside_waves: dict[MoveState, int]
    holds: list[Hold]
    births: NewSessionCounts
    served: int
    failing: list[Check]
    skip_reasons: dict[str, int]
    lease: Lease | None
    driver_alive: bool
    assurance: dict[Assurance, int]
    causes: list[RunCause]
    clean: int
    """Sessions whose replay passed."""
    unsettled: int
    """Sessions whose replay is inconclusive, or has not finished."""

    @property
    def counts(self) -> dict[MoveState, int]:
        """States that no move is in are left out."""
        total = sum((Counter(step.counts) for step in self.steps), Counter(self.outside_waves))
        return {state: total[state] for state in MoveState if total[state]}

    @property
    def counts_in_words(self) -> dict[MoveState | Assurance, int]:
        """The counts to show, with `verified` told apart from `screened` and `accepted`."""
        shown: dict[MoveState | Assurance, int] = {}
        for state, count in self.counts.items():
            if state is MoveState.VERIFIED:
                shown.update((word, part) for word, part in self.assurance.items() if part)
            else:
                shown[state] = count
        return shown

    @property
    def undecided(self) -> list[RunCause]:
        return [cause for cause in self.causes if cause.decision is None]

    @property
    def _harm_found(self) -> bool:
        """A check whose ticket was accepted keeps its verdict, but is not harm once all the causes are accepted."""
        flagged = any(step.tally.review or step.tally.blocked for step in self.steps)
        all_accepted = {cause.decision for cause in self.causes} == {Decision.ACCEPT}
        still_marked = self.counts.get(MoveState.FLAGGED) or self.counts.get(MoveState.REVERTED)
        return flagged and not (all_accepted and not still_marked)

    @property
    def harm_ruled_out(self) -> float | None:
        """The share of the fleet above which harm would have shown, if the checks rule any out."""
        return None if self._harm_found else harm_ruled_out(self.clean, self.unsettled)

    @property
    def rules_out(self) -> str:
        any_accepted = bool(self.causes) or any(step.tally.accepted for step in self.steps)
        return describe_ruled_out(
            self.clean, self.unsettled, harm_found=self._harm_found, any_accepted=any_accepted
        )

    @property
    def screening(self) -> str:
        """Counts what the replays flagged that is not among the causes."""
        by_chance = sum(step.tally.by_chance for step in self.steps)
        return describe_screening(by_chance, sum(step.tally.trends for step in self.steps))

    @property
    def cohort(self) -> int:
        return sum(self.counts.values())

    @property
    def moved(self) -> int:
        return _moved(self.counts)

    @property
    def checked(self) -> int:
        """Sessions whose replay reached a verdict on at least one turn."""
        return sum(step.tally.total - step.tally.inconclusive for step in self.steps if step.tally.turns)

    @property
    def failing_unlisted(self) -> int:
        return sum(step.tally.total - step.tally.passed for step in self.steps) - len(self.failing)

    @property
    def left_behind(self) -> int:
        """Sessions that a wave was meant to move, and that are still on the old instructions."""
        return sum(
            step.counts.get(state, 0)
            for step in self.steps
            for state in (MoveState.SKIPPED, MoveState.REVERTED)
        )

    @property
    def inconclusive(self) -> int:
        return sum(step.tally.inconclusive for step in self.steps if not isinstance(step.step, Rehearse))

    @property
    def exit_code(self) -> Exit:
        """For a command that was asked to take this run to its end."""
        status = self.run.status
        if status is RunStatus.ROLLBACK_INCOMPLETE:
            return Exit.ROLLBACK_INCOMPLETE
        if status is RunStatus.ROLLED_BACK or self.run.failed_gate:
            return Exit.BLOCKED
        if status is RunStatus.COMPLETED and not self.left_behind and not self.inconclusive:
            return Exit.OK
        if any(hold.kind is HoldKind.OUTAGE for hold in self.holds):
            return Exit.UNREACHABLE
        return Exit.NEEDS_PERSON
