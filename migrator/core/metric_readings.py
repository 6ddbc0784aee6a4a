"""A reading is one look at an outside metric, with what it means for the run."""

from dataclasses import dataclass
from enum import StrEnum

from migrator.core.metrics import Metric


class MetricVerdict(StrEnum):
    """What a reading says about the change."""

    PASS = "pass"
    FAIL = "fail"
    UNCLEAR = "unclear"
    """The value meets neither `pass` nor `fail`."""
    NO_EVIDENCE = "no_evidence"
    """There is no usable value."""


@dataclass(frozen=True, slots=True)
class MetricAnswer:
    """What a metric's server gave: a finite number, or else the reason why there is none."""

    value: float | None = None
    problem: str = ""

    def verdict(self, metric: Metric) -> MetricVerdict:
        if self.value is None:
            return MetricVerdict.NO_EVIDENCE
        if metric.fails_if.is_met_by(self.value):
            return MetricVerdict.FAIL
        if metric.passes_if.is_met_by(self.value):
            return MetricVerdict.PASS
        return MetricVerdict.UNCLEAR


@dataclass(frozen=True, slots=True)
class MetricReading:
    """One stored reading of a metric."""

    metric: str
    step: int
    at: float
    verdict: MetricVerdict
    value: float | None
    problem: str
    """Why there is no evidence, if there is none."""
    in_a_row: int
    """How many readings in a row have had this verdict."""
    failures: int
    """How many readings in a row have failed. One with no evidence neither adds to these nor clears them."""
    after_wait: bool
    """Whether the latest watch had waited its full time. Only such a reading can end a watch."""

    def describe(self, passes_if: object, fails_if: object) -> str:
        """Returns words that follow the metric's name."""
        if self.value is None:
            return f"has no evidence: {self.problem}"
        value = f"is {self.value:.6g}"
        if self.verdict is MetricVerdict.PASS:
            return f"{value}, which passes ({passes_if})"
        if self.verdict is MetricVerdict.UNCLEAR:
            return f"{value}, which neither passes ({passes_if}) nor fails ({fails_if})"
        if self.failures > 1:
            return f"{value}, which fails ({fails_if}), {self.failures:,} times in a row"
        return f"{value}, which fails ({fails_if})"


@dataclass(frozen=True, slots=True)
class MetricResult:
    """All that a run has seen of one metric."""

    name: str
    passes_if: str
    fails_if: str
    counts: dict[MetricVerdict, int]
    """How many readings had each verdict."""
    latest: MetricReading | None

    @property
    def summary(self) -> str:
        if self.latest is None:
            return f"{self.name} has not been read"
        return f"{self.name} {self.latest.describe(self.passes_if, self.fails_if)}"
