"""Words what a run's watches and outside metrics found, for the CLI, the console and the reports alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from migrator.core.metric_readings import MetricResult, MetricVerdict
from migrator.core.runs import Run
from migrator.core.signals import (
    LATENCY,
    Control,
    SignalHistory,
    SignalOutcome,
    SignalResult,
    SignalSide,
    WatchResult,
)
from migrator.core.steps import Watch
from migrator.text import plural

CONTROL_NAMES = {
    Control.UNMOVED: "unmoved",
    Control.BEFORE: "time before",
    Control.OUTSIDE: "outside cohort",
    Control.NONE: "no control",
}
SIGNALS_LEGEND = (
    'Counts are sessions with a bad turn. "May hide" is the largest rise that could have gone unseen.'
)


class Standing(StrEnum):
    """How much attention a signal or a metric needs. Only a metric can pass."""

    HARM = "harm"
    WORSE = "worse"
    UNKNOWN = "unknown"
    NO_ALARM = "no_alarm"
    SHOWN = "shown"
    PASS = "pass"

    @property
    def is_concern(self) -> bool:
        return self in (Standing.HARM, Standing.WORSE)


@dataclass(frozen=True, slots=True)
class ComparisonRow:
    """One line of a comparison's table: a signal's bad sessions, its median or its 95th percentile."""

    name: str
    changed: str
    control: str
    gates: bool
    finding: str
    standing: Standing

    @property
    def cells(self) -> tuple[str, ...]:
        """Returns the text under each of `ComparisonView.headings`."""
        return self.name, self.changed, self.control, "yes" if self.gates else "no", self.finding


@dataclass(frozen=True, slots=True)
class SignalChart:
    """One line of a comparison's table over time, oldest first. A part of the period with no turn has None."""

    row: ComparisonRow
    changed: list[float | None]
    control: list[float | None]
    scale: str
    """What the highest value of both sides is, such as `40% of turns` or `4.1s`."""
    format_value: Callable[[float], str]
    evidence: float | None = None
    threshold: float | None = None

    @property
    def highest(self) -> float:
        return _highest(self.changed, self.control)


@dataclass(frozen=True, slots=True)
class ComparisonView:
    """One comparison of the sessions on the change with a control."""

    title: str
    """Names the step that began it, such as `since step 1 (migrate 25%)`."""
    result: WatchResult

    @property
    def summary(self) -> str:
        """Says how many sessions were seen, and what they are compared with."""
        summary = self.result.findings[0]
        counted = max((signal.changed.sessions for signal in self.result.signals), default=0)
        if counted > self.result.sessions > 0:
            summary += f"; the counts include {counted - self.result.sessions:,} more that it has not served"
        return summary

    @property
    def headings(self) -> tuple[str, ...]:
        return "Signal", "On the change", CONTROL_NAMES[self.result.control].capitalize(), "Gates", "Finding"

    @property
    def caveats(self) -> list[str]:
        """Says which turns were not counted."""
        uncounted = self.result.uncounted
        counts = {
            "with no end stored": uncounted.unfinished,
            "from a hook too old to report failures": uncounted.old_hook,
        }
        return [f"not counted: {plural(count, 'turn')} {why}" for why, count in counts.items() if count]

    def rows(self, *, with_p95: bool = True) -> Iterator[ComparisonRow]:
        """Yields the table, which is empty until a session has had a turn on the change."""
        if not self.result.sessions:
            return
        for signal in self.result.signals:
            if signal.gates:
                yield _count_row(signal)
            if signal.changed.median is not None:
                yield _median_row(signal)
                if with_p95:
                    yield _p95_row(signal)

    def charts(self) -> Iterator[SignalChart]:
        """Yields each signal's share of bad turns and its median over time, where there is anything to draw."""
        for signal in self.result.signals:
            history = self.result.history.get(signal.name)
            if history and signal.gates and signal.changed.turns:
                yield _bad_share_chart(signal, history)
            if history and signal.changed.median is not None:
                yield _median_chart(signal, history)


@dataclass(frozen=True, slots=True)
class MetricRow:
    """One outside metric in words. Every metric gates."""

    name: str
    text: str
    standing: Standing


@dataclass(frozen=True, slots=True)
class SignalsView:
    """All that a run knows about live traffic."""

    run: Run
    watches: list[WatchResult]
    metrics: list[MetricResult]

    @property
    def comparisons(self) -> list[ComparisonView]:
        """Returns the comparisons, oldest first."""
        steps = self.run.runbook.steps
        return [
            ComparisonView(f"since step {result.step + 1} ({steps[result.step]})", result)
            for result in self.watches
        ]

    @property
    def metric_rows(self) -> list[MetricRow]:
        return list(map(_metric_row, self.metrics))

    @property
    def waiting_for(self) -> str:
        """Says what the current watch needs besides time, or returns ""."""
        if not (self.run.status.open and isinstance(self.run.current, Watch) and self.watches):
            return ""
        latest = self.watches[-1]
        return latest.waiting_for if latest.looked_in_step == self.run.step else ""

    @property
    def why_none(self) -> str:
        """Says why there is no comparison, or returns "" if there is one."""
        if self.watches:
            return ""
        steps = self.run.runbook.steps
        first = next((index for index, step in enumerate(steps) if isinstance(step, Watch)), None)
        if first is None:
            return "Not compared, since the runbook has no watch."
        if not self.run.status.open:
            return "Not compared before the run ended."
        return f"Not compared yet. That begins at step {first + 1} ({steps[first]})."

    @property
    def concerns(self) -> list[str]:
        """Lists whatever showed harm or looked worse at any point, which passed replays must not hide."""
        found = [
            f"{signal.summary} (step {result.step + 1}; control: {CONTROL_NAMES[result.control]})"
            for result in self.watches
            for signal in result.concerns
        ]
        return found + [f"metric {row.text}" for row in self.metric_rows if row.standing.is_concern]

    @property
    def concern_names(self) -> list[str]:
        """Names the signals and metrics in `concerns`, each once."""
        names = [signal.name for result in self.watches for signal in result.concerns]
        names += [row.name for row in self.metric_rows if row.standing.is_concern]
        return list(dict.fromkeys(names))

    @property
    def warning(self) -> str:
        """Returns a phrase to put beside a run's status if there are concerns, or ""."""
        if names := self.concern_names:
            return f"live traffic looked worse ({', '.join(names)})"
        return ""


def _highest(*sides: list[float | None]) -> float:
    return max((value or 0 for side in sides for value in side), default=0)


def _format_share(share: float) -> str:
    """Formats a share of turns, so that a few bad ones among many do not read as none."""
    if 0 < share < 0.01:
        return f"{100 * share:.2g}%"
    return f"{share:.0%}"


def _bad_share_chart(signal: SignalResult, history: SignalHistory) -> SignalChart:
    sides = history.changed.bad_shares, history.control.bad_shares
    scale = f"{_format_share(_highest(*sides))} of turns"
    return SignalChart(_count_row(signal), *sides, scale, _format_share, signal.evidence, signal.threshold)


def _median_chart(signal: SignalResult, history: SignalHistory) -> SignalChart:
    sides = history.changed.medians, history.control.medians
    scale = signal.format_value(_highest(*sides))
    return SignalChart(_median_row(signal), *sides, scale, signal.format_value)


def _count_row(signal: SignalResult) -> ComparisonRow:
    name = f"{signal.name} {signal.bad_if}".strip()
    return ComparisonRow(name, _counts(signal.changed), _counts(signal.control), True, *_judge(signal))


def _counts(side: SignalSide) -> str:
    if not side.sessions:
        return "no data"
    return f"{side.bad_sessions:,} of {side.sessions:,}"


def _judge(signal: SignalResult) -> tuple[str, Standing]:
    if signal.outcome is SignalOutcome.HARM:
        return "HARM", Standing.HARM
    if signal.outcome is SignalOutcome.NO_DATA or signal.unseen is None:
        return "not judged", Standing.UNKNOWN
    points = f"+{signal.unseen * 100:.{1 if signal.unseen < 0.1 else 0}f} points"
    if signal.outcome is SignalOutcome.WORSE:
        return f"WORSE, unproven; up to {points}", Standing.WORSE
    return f"no alarm; may hide {points}", Standing.NO_ALARM


def _median_row(signal: SignalResult) -> ComparisonRow:
    finding = ""
    standing = Standing.SHOWN
    if signal.notably_higher:
        finding = f"{signal.median_ratio:.1f} times as {'slow' if signal.name == LATENCY else 'many'}"
        standing = Standing.WORSE
    changed = _value(signal, signal.changed.median)
    control = _value(signal, signal.control.median)
    return ComparisonRow(f"{signal.name}, median", changed, control, False, finding, standing)


def _p95_row(signal: SignalResult) -> ComparisonRow:
    changed = _value(signal, signal.changed.p95)
    control = _value(signal, signal.control.p95)
    return ComparisonRow(f"{signal.name}, p95", changed, control, False, "", Standing.SHOWN)


def _value(signal: SignalResult, value: float | None) -> str:
    return "no data" if value is None else signal.format_value(value)


_METRIC_STANDINGS = {
    MetricVerdict.PASS: Standing.PASS,
    MetricVerdict.FAIL: Standing.HARM,
    MetricVerdict.UNCLEAR: Standing.WORSE,
    MetricVerdict.NO_EVIDENCE: Standing.UNKNOWN,
}


def _metric_row(metric: MetricResult) -> MetricRow:
    if metric.latest is None:
        return MetricRow(metric.name, metric.summary, Standing.UNKNOWN)
    failures = metric.counts.get(MetricVerdict.FAIL, 0)
    if failures and metric.latest.verdict is not MetricVerdict.FAIL:
        earlier = f"it failed {failures:,} of {plural(sum(metric.counts.values()), 'reading')}"
        return MetricRow(metric.name, f"{metric.summary}; {earlier}", Standing.WORSE)
    return MetricRow(metric.name, metric.summary, _METRIC_STANDINGS[metric.latest.verdict])
