"""Holds reports against labels."""

import random
from collections.abc import Callable, Mapping, Sequence
from math import sqrt

from pydantic import ConfigDict, Field, computed_field

from migrator.core.reports import Report, Verdict
from migrator.core.values import Frozen

_Z = 1.96


class Label(Frozen):
    """One line of labels.jsonl. Other keys are the labeller's own."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    id: str
    regressed: bool = Field(strict=True)
    kind: str | None = None


class Rate(Frozen):
    count: int
    of: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rate(self) -> float | None:
        return round(self.count / self.of, 4) if self.of else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's, at 95%: it stays honest on the few dozen pairs that people have."""
        if not self.of:
            return None
        middle = self.count + _Z**2 / 2
        margin = _Z * sqrt(self.count * (self.of - self.count) / self.of + _Z**2 / 4)
        low, high = (round(abs(edge) / (self.of + _Z**2), 4) for edge in (middle - margin, middle + margin))
        return low, high


class Threshold(Frozen):
    above: float
    caught: Rate
    false_alarms: Rate


class Calibration(Frozen):
    judge: str
    pairs: int
    caught: Rate = Field(description="Regressed pairs whose verdict is review or block.")
    false_alarms: Rate
    inconclusive: int = Field(description="These are neither caught nor false alarms.")
    kinds: dict[str, Rate] = Field(description="How many of each kind were flagged.")
    thresholds: list[Threshold] = Field(description="By the score alone.")
    missed: list[str]
    wrongly_flagged: list[str]
    spot_check: list[str] = Field(description="A random sample of the passes, for a person to read.")


_THRESHOLDS = [tenths / 10 for tenths in range(1, 10)]


def calibrate(
    reports: Sequence[Report], labels: Mapping[str, Label], spot_check: int, seed: int | None
) -> Calibration:
    bad = [report for report in reports if labels[report.session_id].regressed]
    good = [report for report in reports if not labels[report.session_id].regressed]
    kinds: dict[str, list[Report]] = {}
    for report in (*bad, *good):
        label = labels[report.session_id]
        kinds.setdefault(label.kind or ("regressed" if label.regressed else "sound"), []).append(report)
    passes = [report.session_id for report in reports if report.verdict is Verdict.PASS]
    return Calibration(
        judge=reports[0].judge,
        pairs=len(reports),
        caught=_rate(bad, _flagged),
        false_alarms=_rate(good, _flagged),
        inconclusive=sum(report.verdict is Verdict.INCONCLUSIVE for report in reports),
        kinds={kind: _rate(of_kind, _flagged) for kind, of_kind in kinds.items()},
        thresholds=[_threshold(above, bad, good) for above in _THRESHOLDS],
        missed=[report.session_id for report in bad if not _flagged(report)],
        wrongly_flagged=[report.session_id for report in good if _flagged(report)],
        spot_check=random.Random(seed).sample(passes, min(spot_check, len(passes))),
    )


def _flagged(report: Report) -> bool:
    return report.verdict in (Verdict.REVIEW, Verdict.BLOCK)


def _rate(reports: Sequence[Report], counts: Callable[[Report], bool]) -> Rate:
    return Rate(count=sum(map(counts, reports)), of=len(reports))


def _threshold(above: float, bad: Sequence[Report], good: Sequence[Report]) -> Threshold:
    def over(report: Report) -> bool:
        return report.overall_regression_score > above

    return Threshold(above=above, caught=_rate(bad, over), false_alarms=_rate(good, over))
