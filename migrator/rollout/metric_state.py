"""Reads what a run knows of its outside metrics since its latest watch began."""

from collections.abc import Mapping
from dataclasses import dataclass

from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.metric_readings import MetricReading
from migrator.core.metrics import Metric
from migrator.core.runs import Run, StepRecord
from migrator.core.steps import Watch
from migrator.store import Tx

_METRIC_HOLDS = (HoldKind.METRIC_FAILED, HoldKind.METRIC_UNCLEAR, HoldKind.METRIC_MISSING)


@dataclass(frozen=True, slots=True)
class MetricState:
    """The facts about one metric. Each watch starts afresh, with no reading and nothing accepted."""

    metric: Metric
    watch: StepRecord
    """The latest watch, which may have ended."""
    reading: MetricReading | None
    holds: list[Hold]
    """The holds about this metric, open and closed."""

    @property
    def after_wait(self) -> bool:
        """Whether the watch has waited its full time, so that the run would now go on."""
        return self.watch.prepared

    @property
    def retried(self) -> bool:
        """Whether a person has asked for another reading since the latest."""
        read_at = self.reading.at if self.reading else 0
        retries = [hold.closed_at or 0 for hold in self.holds if hold.decision is Decision.RETRY]
        return any(retried_at > read_at for retried_at in retries)

    def open_hold(self, kind: HoldKind) -> Hold | None:
        return next((hold for hold in self.holds if hold.kind is kind and hold.closed_at is None), None)

    def accepted(self, kind: HoldKind) -> bool:
        return any(hold.kind is kind and hold.decision is Decision.ACCEPT for hold in self.holds)


def mention(metric: Metric) -> str:
    """Returns the words by which a hold says which metric it is about. The audit log has them, so they are sealed."""
    return f"metric `{metric.name}`"


def read_metric_states(tx: Tx, run: Run) -> list[MetricState]:
    """Returns the state of each metric, or nothing if they are not being read now."""
    if not run.runbook.metrics:
        return []
    watch = _latest_watch(run, tx.steps.all(run.id))
    if watch is None:
        return []
    holds = tx.holds.of_kinds(run.id, _METRIC_HOLDS, since_step=watch.step)
    states = []
    for metric in run.runbook.metrics:
        reading = tx.metrics.latest(run.id, metric.name)
        if reading and (reading.step < watch.step or reading.at < watch.started_at):
            reading = None
        own_holds = [hold for hold in holds if _is_about(hold, metric)]
        states.append(MetricState(metric, watch, reading, own_holds))
    return states


def _is_about(hold: Hold, metric: Metric) -> bool:
    """The metric is the first name in backquotes. A server's words, which come later, could name another."""
    return hold.detail.split("`")[1:2] == [metric.name]


def _latest_watch(run: Run, records: Mapping[int, StepRecord]) -> StepRecord | None:
    """Returns the last watch that the run has reached, unless it has yet to begin."""
    reached = run.runbook.steps[: run.step + 1]
    watches = [index for index, step in enumerate(reached) if isinstance(step, Watch)]
    if not watches:
        return None
    return records.get(watches[-1])
