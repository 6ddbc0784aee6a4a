"""Views of a run, its steps and its moves, with the totals that the CLI, the console and the reports show."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from migrator.core.assurance import Assurance, harm_ruled_out
from migrator.core.audit import Event
from migrator.core.causes import RunCause
from migrator.core.checks import Check, CheckTotals
from migrator.core.errors import ExitCode
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.instructions import Instructions
from migrator.core.metric_readings import MetricResult
from migrator.core.migration import Migration
from migrator.core.moves import IN_FORCE, UNAPPLIED, Move, MoveState
from migrator.core.reports import Report, Verdict
from migrator.core.runs import Lease, Run, RunStatus, StepRecord
from migrator.core.signals import WatchResult
from migrator.core.snapshots import Snapshot, Summary
from migrator.core.steps import Rehearse, Step, Watch
from migrator.views.assurance import describe_ruled_out, describe_screening, describe_whole_cohort
from migrator.views.cohorts import RampView
from migrator.views.labels import LabelView
from migrator.views.repeats import RepeatView
from migrator.views.signals import SignalsView

_ROLLED_BACK = "rolled back"
_VERDICT_WORDS: dict[str, str] = {Verdict.PASS: "passed", Verdict.REVIEW: "flagged", Verdict.BLOCK: "blocked"}
_WATCH_FINDINGS = re.compile(
    r"; (?:[\d,]+ sessions? on the change|no session has ended).*?(?=; not checked|$)"
)


def _count_moved(counts: dict[MoveState, int]) -> int:
    return sum(count for state, count in counts.items() if state in IN_FORCE)


def state_word(state: str) -> str:
    """Returns a move's state, a run's status or an event's kind as a person reads it. `reverted` is "rolled back"."""
    if state == MoveState.REVERTED:
        return _ROLLED_BACK
    return state.replace("_", " ")


def verdict_word(verdict: str) -> str:
    """Returns a check's verdict as a person reads it. Any other label, such as a kind of pass, is unchanged."""
    return _VERDICT_WORDS.get(verdict, verdict)


def describe_moves(counts: dict[MoveState, int], rolled_back: str = _ROLLED_BACK) -> str:
    """Returns a phrase such as "8 of 10 moved, 2 rolled back".

    Sessions that were rolled back count as moved, since they may have had turns on the new instructions.
    """
    reverted = counts.get(MoveState.REVERTED, 0)
    phrase = f"{_count_moved(counts) + reverted:,} of {sum(counts.values()):,} moved"
    if reverted:
        phrase += f", {reverted:,} {rolled_back}"
    return phrase


@dataclass(frozen=True, slots=True)
class MoveRow:
    """One line in a list of a run's sessions."""

    move: Move
    completeness: float | None
    """The completeness score of its snapshot, if it has one."""
    check: Check | None
    """The session's latest check in this run."""
    served: bool
    """Whether a real turn has had the run's instructions yet."""
    assurance: Assurance | None = None
    extracted: bool = False
    """Whether its snapshot's summary was extracted by code, and not written by the analyst."""

    @property
    def display_state(self) -> str:
        """The state to show, with `verified` told apart from `screened` and `accepted`."""
        return self.assurance or self.move.state


@dataclass(frozen=True, slots=True)
class MoveDetail:
    """Everything that a run has stored about one session."""

    row: MoveRow
    snapshot: Snapshot | None
    summary: Summary | None
    check: Check | None
    report: Report | None
    """The report of `check`. It is None until that has a verdict, even if an earlier attempt left a report."""


@dataclass(frozen=True, slots=True)
class RunHeader:
    """The facts about a run that need no totals of its moves, and so are quick to read for a run of any size."""

    run: Run
    read_at: float
    size: int
    lease: Lease | None
    driver_alive: bool
    events: list[Event]


@dataclass(frozen=True, slots=True)
class RunCharts:
    """The data for the charts and the diff that the console shows beside a `RunView`."""

    stages: dict[str, int]
    """How many sessions of the current wave have come through each stage of a move."""
    histograms: dict[int, dict[Verdict, list[int]]]
    """For each step and verdict, how many conclusive checks scored in each tenth from 0 to 1."""
    changes: list[tuple[Instructions, Instructions]]
    """Each pair of old and new instructions that the run moves sessions between."""


@dataclass(frozen=True, slots=True)
class StepView:
    """One step of a run, with how far it has come."""

    step: Step
    record: StepRecord | None
    counts: dict[MoveState, int]
    tally: CheckTotals
    queued: int
    """How many checks are still to run."""
    run_open: bool

    @property
    def state(self) -> str:
        """The word for its progress: empty before it begins, then `now`, then `done`, or `ended` if cut short."""
        if self.record is None:
            return ""
        if self.record.ended_at:
            return "done"
        return "now" if self.run_open else "ended"

    @property
    def moved(self) -> int:
        return _count_moved(self.counts)

    @property
    def note(self) -> str:
        """A line on how many sessions the step has moved, and how its checks went, as JSON and bundles word it."""
        return self._describe(rolled_back="returned")

    def _describe(self, *, rolled_back: str) -> str:
        if self.record is None:
            return ""
        parts = []
        if self.counts:
            parts.append(describe_moves(self.counts, rolled_back))
        if self.record.note:
            parts.append(self.record.note)
        elif self.tally.total:
            parts.append(str(self.tally))
        return "; ".join(parts)

    @property
    def brief_note(self) -> str:
        """The note for a person, without a watch's findings, since the signals have a table of their own."""
        return _WATCH_FINDINGS.sub("", self._describe(rolled_back=_ROLLED_BACK))

    def progress(self, now: float) -> tuple[int, int]:
        """Returns how much is done, and the total: in sessions for a wave, seconds for a waiting watch, or checks."""
        if total := sum(self.counts.values()):
            unapplied = sum(self.counts.get(state, 0) for state in UNAPPLIED)
            return total - unapplied - self.queued, total
        if isinstance(self.step, Watch) and self.record and not self.record.prepared:
            elapsed = min(now - self.record.started_at, self.step.duration)
            return int(elapsed), int(self.step.duration)
        return self.tally.total, self.tally.total + self.queued


@dataclass(frozen=True, slots=True)
class NewSessionCounts:
    """Counts of the sessions that began after the run did, and have no move in it."""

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
    """The whole state of a run at one moment, as `migrator status` shows it."""

    run: Run
    read_at: float
    steps: list[StepView]
    outside_waves: dict[MoveState, int]
    """The counts of the moves that no wave of the runbook covers."""
    holds: list[Hold]
    new_sessions: NewSessionCounts
    served: int
    """How many sessions have had a real turn on the run's instructions."""
    failing: list[Check]
    """The worst few of the checks that did not pass."""
    skip_reasons: dict[str, int]
    lease: Lease | None
    driver_alive: bool
    assurance: dict[Assurance, int]
    causes: list[RunCause]
    clean: int
    """How many sessions passed their replay."""
    unsettled: int
    """How many sessions have a replay that is inconclusive or has not finished."""
    watches: list[WatchResult] = field(default_factory=list)
    metrics: list[MetricResult] = field(default_factory=list)
    ramp: RampView | None = None
    label: LabelView | None = None
    repeat: RepeatView | None = None
    """What became of an earlier run's causes, if this one rehearses its failed sessions again."""

    @property
    def signals(self) -> SignalsView:
        return SignalsView(self.run, self.watches, self.metrics)

    @property
    def counts(self) -> dict[MoveState, int]:
        """How many moves are in each state. States that no move is in are left out."""
        total = sum((Counter(step.counts) for step in self.steps), Counter(self.outside_waves))
        return {state: total[state] for state in MoveState if total[state]}

    @property
    def display_counts(self) -> dict[MoveState | Assurance, int]:
        """The counts to show, with `verified` told apart from `screened` and `accepted`."""
        shown: dict[MoveState | Assurance, int] = {}
        for state, count in self.counts.items():
            if state is MoveState.VERIFIED:
                shown.update((word, part) for word, part in self.assurance.items() if part)
            else:
                shown[state] = count
        return shown

    @property
    def undecided_causes(self) -> list[RunCause]:
        return [cause for cause in self.causes if cause.decision is None]

    @property
    def unaccepted_causes(self) -> list[RunCause]:
        return [cause for cause in self.causes if cause.decision is not Decision.ACCEPT]

    @property
    def holds_besides_causes(self) -> list[Hold]:
        """The open holds, without the tickets that deciding a cause will close."""
        covered = {session_id for cause in self.undecided_causes for session_id in cause.session_ids}
        return [hold for hold in self.holds if not (hold.kind.follows_a_check and hold.session_id in covered)]

    def urgent_sessions(self) -> Iterator[str]:
        """Yields the sessions to look at: the examples of the worst cause first, and those with a ticket last."""
        for cause in self.unaccepted_causes:
            yield from (example.session_id for example in cause.examples)
        yield from (hold.session_id for hold in self.holds if hold.session_id)

    @property
    def changes_anything(self) -> bool:
        """Whether any of the change is in force: for a session, for new sessions, or through a label."""
        for_new_sessions = self.run.prior_default_digest or self.ramp
        if for_new_sessions and self.run.status is not RunStatus.ROLLED_BACK:
            return True
        return bool(self.moved or self.new_sessions.on_new or (self.label and self.label.move.state.in_force))

    @property
    def ever_changed_anything(self) -> bool:
        """Whether any session could have been served the change, now or before a rollback."""
        for_new_sessions = self.run.prior_default_digest or self.ramp
        return bool(self.changes_anything or for_new_sessions or self.counts.get(MoveState.REVERTED))

    @property
    def harm_found(self) -> bool:
        """Whether a check flagged a session for something that has not been accepted.

        A flagged check keeps its verdict for good. It stops counting as harm once all the causes are accepted, and
        no session is left flagged or rolled back.
        """
        flagged = any(step.tally.review or step.tally.blocked for step in self.steps)
        all_accepted = {cause.decision for cause in self.causes} == {Decision.ACCEPT}
        still_marked = self.counts.get(MoveState.FLAGGED) or self.counts.get(MoveState.REVERTED)
        resolved = all_accepted and not still_marked
        return flagged and not resolved

    @property
    def harm_ruled_out(self) -> float | None:
        """The share of sessions above which the checks would have shown harm, or None if they rule nothing out."""
        if self.harm_found or self.repeat:
            return None
        return harm_ruled_out(self.clean, self.unsettled)

    @property
    def every_session_passed(self) -> bool:
        """Whether the clean sessions are the whole cohort, and so not a sample of it."""
        # A watch also checks sessions that began on the change, and `clean` would count those too.
        began_on_the_change = self.new_sessions.on_new or self.new_sessions.reverted
        if self.harm_found or self.unsettled or began_on_the_change:
            return False
        return 0 < self.cohort == self.clean

    @property
    def rules_out(self) -> str:
        """A sentence on how much harm the checks rule out."""
        if self.repeat:
            return "Nothing about other sessions, since only those that had failed were rehearsed."
        any_accepted = bool(self.causes) or any(step.tally.accepted for step in self.steps)
        if self.harm_ruled_out is None and self.every_session_passed:
            return describe_whole_cohort(self.clean, any_accepted=any_accepted)
        return describe_ruled_out(
            self.clean, self.unsettled, harm_found=self.harm_found, any_accepted=any_accepted
        )

    @property
    def screening(self) -> str:
        """A sentence that counts what the replays flagged but did not become a cause."""
        by_chance = sum(step.tally.by_chance for step in self.steps)
        return describe_screening(by_chance, sum(step.tally.trends for step in self.steps))

    @property
    def cohort(self) -> int:
        """How many sessions are enrolled in the run."""
        return sum(self.counts.values())

    @property
    def moved(self) -> int:
        return _count_moved(self.counts)

    @property
    def checked(self) -> int:
        """How many sessions have a replay that reached a verdict on at least one turn."""
        return sum(step.tally.total - step.tally.inconclusive for step in self.steps if step.tally.turns)

    @property
    def failing_unlisted(self) -> int:
        """How many more checks did not pass than `failing` lists."""
        return sum(step.tally.total - step.tally.passed for step in self.steps) - len(self.failing)

    @property
    def left_behind(self) -> int:
        """How many sessions a wave was meant to move that are still on the old instructions."""
        return sum(
            step.counts.get(state, 0)
            for step in self.steps
            for state in (MoveState.SKIPPED, MoveState.REVERTED)
        )

    @property
    def inconclusive(self) -> int:
        """How many checks were inconclusive, not counting rehearsals."""
        return sum(step.tally.inconclusive for step in self.steps if not isinstance(step.step, Rehearse))

    @property
    def exit_code(self) -> ExitCode:
        """The exit code for a command that was asked to take this run to its end."""
        status = self.run.status
        if status is RunStatus.ROLLBACK_INCOMPLETE:
            return ExitCode.ROLLBACK_INCOMPLETE
        if status is RunStatus.ROLLED_BACK or self.run.failed_gate:
            return ExitCode.BLOCKED
        if status is RunStatus.COMPLETED and not self.left_behind and not self.inconclusive:
            return ExitCode.OK
        if any(hold.kind is HoldKind.OUTAGE for hold in self.holds):
            return ExitCode.UNREACHABLE
        return ExitCode.NEEDS_PERSON
