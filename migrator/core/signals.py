"""What a watch found when it compared the signals of sessions on the change with those of a control."""

from enum import StrEnum
from operator import not_

from pydantic import Field

from migrator.core.values import Frozen
from migrator.text import plural

FAILED = "failed"
LATENCY = "latency"
TOKENS = "tokens"
REFUSAL = "refusal"
TOOL_ERROR = "tool_error"
BUILT_IN_SIGNALS = (FAILED, LATENCY, TOKENS, REFUSAL, TOOL_ERROR)

_NOTABLE_RATIO = 2
"""A median that is this many times the control's is pointed out, even if its signal does not gate."""
_FEWEST_NOTABLE_TURNS = 5
_LEAST_NOTABLE_RISE = 0.01
"""Turns that take a few milliseconds double by chance."""


class Control(StrEnum):
    """What the sessions on the change are compared with, from the best to the worst."""

    UNMOVED = "unmoved"
    """The cohort's sessions that the run has not reached, and new sessions that its ramp did not choose."""
    BEFORE = "before"
    """The cohort's own turns from before the run changed anything."""
    OUTSIDE = "outside"
    """The target's sessions outside the cohort."""
    NONE = "none"

    @property
    def description(self) -> str:
        """Says what the comparison is with, and why to trust it less if it is not with unmoved sessions."""
        return _CONTROL_DESCRIPTIONS[self]


_CONTROL_DESCRIPTIONS = {
    Control.UNMOVED: "compared with unmoved sessions over the same period",
    Control.BEFORE: "compared with the time before the change, for lack of unmoved sessions",
    Control.OUTSIDE: "compared with sessions outside the cohort, which may differ in other ways",
    Control.NONE: "with nothing to compare with",
}


class SignalOutcome(StrEnum):
    """What a comparison says about one signal. None of these is a pass."""

    HARM = "harm"
    """The evidence has reached its threshold, which blocks the run."""
    WORSE = "worse"
    """The change looks worse, but the evidence falls short of the threshold."""
    NO_ALARM = "no_alarm"
    """No harm was shown. `SignalResult.unseen` says how large a harm could have been missed."""
    NO_DATA = "no_data"
    """One side or both have nothing to compare."""
    SHOWN = "shown"
    """The signal does not gate."""


class SignalSide(Frozen):
    """One signal on one side of a comparison. Only the turns that have the signal count."""

    sessions: int = 0
    bad_sessions: int = 0
    turns: int = 0
    bad_turns: int = 0
    median: float | None = None
    """With `p95`, the typical value of a turn, for `latency` (in seconds) and `tokens`."""
    p95: float | None = None


class SignalResult(Frozen):
    """One signal, compared between the sessions on the change and the control."""

    name: str
    gates: bool
    """Whether harm blocks the run. Otherwise the signal is only shown, and no session counts as bad."""
    bad_if: str = ""
    """The runbook's limit in words, such as `above 10s`, if the signal has one."""
    changed: SignalSide
    control: SignalSide
    outcome: SignalOutcome
    evidence: float | None = None
    """How many times likelier the counts are if the change does harm. Harm is shown at `threshold`."""
    threshold: float | None = None
    unseen: float | None = None
    """The largest rise in the share of bad sessions that the counts leave open, where 0.1 is 10 points."""

    @property
    def median_ratio(self) -> float | None:
        """Returns the median on the change as a multiple of the control's, if both are known."""
        if self.changed.median is None or not self.control.median:
            return None
        return self.changed.median / self.control.median

    @property
    def notably_higher(self) -> bool:
        """Whether the median on the change is far enough above the control's to point out."""
        if min(self.changed.turns, self.control.turns) < _FEWEST_NOTABLE_TURNS:
            return False
        rise = (self.changed.median or 0) - (self.control.median or 0)
        return rise >= _LEAST_NOTABLE_RISE and (self.median_ratio or 0) >= _NOTABLE_RATIO

    def format_value(self, value: float) -> str:
        """Formats a median or a 95th percentile in the signal's unit."""
        if self.name != LATENCY:
            return f"{value:,.0f}"
        if value < 1:
            return f"{value * 1000:.0f}ms"
        return f"{value:,.1f}s"

    @property
    def summary(self) -> str:
        """Says in one line what was seen, and what follows from it."""
        label = f"{self.name} {self.bad_if}".strip()
        if not self.changed.sessions:
            return f"{label}: no data on the change"
        parts = []
        if self.gates:
            parts += [self._describe_counts(), self._describe_outcome()]
        if self.changed.median is not None:
            parts.append(self._describe_medians(self.changed.median))
        return f"{label}: {', '.join(parts)}"

    def _describe_counts(self) -> str:
        counts = f"{self.changed.bad_sessions:,} of {plural(self.changed.sessions, 'session')} on the change"
        if not self.control.sessions:
            return counts
        return f"{counts} against {self.control.bad_sessions:,} of {self.control.sessions:,}"

    def _describe_outcome(self) -> str:
        if self.evidence is None or self.threshold is None or self.unseen is None:
            return "not judged for lack of a control"
        if self.outcome is SignalOutcome.HARM:
            return "which shows harm"
        unseen = f"a rise of up to {self.unseen * 100:.{1 if self.unseen < 0.1 else 0}f} points"
        if self.outcome is SignalOutcome.WORSE:
            evidence = f"evidence {self.evidence:.1f} of the {self.threshold:.0f} that would block"
            return f"which looks WORSE but is not proven ({evidence}), and may be {unseen}"
        return f"no alarm, but {unseen} could have gone unseen"

    def _describe_medians(self, median: float) -> str:
        medians = f"median {self.format_value(median)}"
        if self.control.median is not None:
            medians += f" against {self.format_value(self.control.median)}"
        if self.notably_higher:
            medians += f", {self.median_ratio:.1f} times as {'slow' if self.name == LATENCY else 'many'}"
        return medians


class SideHistory(Frozen):
    """One side of a signal in each equal part of a comparison's period. A part with no turn has None."""

    bad_shares: list[float | None] = []
    """The share of turns that were bad, if the signal gates."""
    medians: list[float | None] = []
    """The median of a turn, for `latency` and `tokens`."""


class SignalHistory(Frozen):
    """One signal over time, on both sides of a comparison."""

    changed: SideHistory = SideHistory()
    control: SideHistory = SideHistory()


class UncountedTurns(Frozen):
    """The turns of sessions on the change that say nothing about its health."""

    unfinished: int = 0
    """Their lease ran out with no end stored. The app may have died, or the end may be in a spool."""
    old_hook: int = 0
    """Their hook is too old to say whether they failed. They still count for the other signals."""


class WatchResult(Frozen):
    """The latest look at one comparison. A run starts a new comparison with each wave, ramp or switch."""

    step: int
    """The index of the step that began the comparison."""
    since: float
    looked_at: float
    looked_in_step: int
    """The index of the step that the run was at."""
    watched: bool
    """Whether a `watch` step waits on this comparison. Otherwise it lasts only as long as other steps do."""
    control: Control
    """The control. If moved and new sessions have different ones, this is the worse."""
    sessions: int
    """How many sessions have ended a turn on the change."""
    signals: list[SignalResult]
    """`failed` first, then the others that gate, then those that are only shown."""
    uncounted: UncountedTurns = UncountedTurns()
    waiting_for: str = ""
    """What the current `watch` step still needs, such as `180 more sessions on the change`, or ""."""
    history: dict[str, SignalHistory] = Field(default={}, exclude_if=not_)
    """Each signal from `since` to `looked_at`, by name. Looks by earlier releases have none."""

    @property
    def harmed(self) -> list[SignalResult]:
        """Returns the signals that show harm."""
        return [signal for signal in self.signals if signal.outcome is SignalOutcome.HARM]

    @property
    def concerns(self) -> list[SignalResult]:
        """Returns the signals that show harm or look worse, which no report of the run should leave out."""
        concerning = (SignalOutcome.HARM, SignalOutcome.WORSE)
        return [signal for signal in self.signals if signal.outcome in concerning or signal.notably_higher]

    @property
    def findings(self) -> list[str]:
        """Says what the comparison found: a line on the control, one for each signal, and one on old hooks."""
        if not self.sessions:
            lines = ["no session has ended a turn on the change"]
        else:
            lines = [f"{plural(self.sessions, 'session')} on the change, {self.control.description}"]
            lines += [signal.summary for signal in self.signals if signal.gates or signal.changed.sessions]
        if self.uncounted.old_hook:
            turns = plural(self.uncounted.old_hook, "turn")
            lines.append(f"not counted as healthy: {turns} from a hook too old to report failures")
        return lines

    @property
    def lines(self) -> list[str]:
        """Returns the findings, and a line on the turns that have no end, if there are any."""
        if not self.uncounted.unfinished:
            return self.findings
        return [
            *self.findings,
            f"not counted: {plural(self.uncounted.unfinished, 'turn')} with no end stored",
        ]
